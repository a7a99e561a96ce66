"""What the user accepts, and the rules file."""
