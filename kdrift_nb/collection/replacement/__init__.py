"""After a refused dry-run: whether a replacement would help, and what it would destroy."""
