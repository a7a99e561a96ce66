"""Bounds on input, so that a runaway file is refused before it fills the memory."""

FILE_BYTES = 256 * 2**20
SNAPSHOT_BYTES = 4 * 2**30
LOG_ENTRY_CHARACTERS = 64 * 2**20  # A logged response can hold a whole list of objects.
DEPTH = 200
EXPANDED_NODES = 10_000_000
