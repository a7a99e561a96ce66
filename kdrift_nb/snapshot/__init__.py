"""What one collection saw, in memory and on disk."""
