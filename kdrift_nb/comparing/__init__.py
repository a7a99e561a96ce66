"""`kd.compare`: live against live."""
