"""Reads from a cluster, and sends it dry-runs. Nothing here can send a write."""
