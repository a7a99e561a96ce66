"""Finds secrets and puts keyed digests in their place. Pure."""
