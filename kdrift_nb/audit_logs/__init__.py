"""The API server's audit logs: reading them, and naming who wrote a difference."""
