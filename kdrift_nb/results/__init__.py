"""The immutable result of an audit: its frames, and the one gate."""
