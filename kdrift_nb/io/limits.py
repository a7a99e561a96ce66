"""Bounds on input, so that a runaway file is refused before it fills the memory."""

FILE_BYTES = 256 * 2**20
SNAPSHOT_BYTES = 4 * 2**30
LOG_ENTRY_CHARACTERS = 64 * 2**20  # A logged response can hold a whole list of objects.
FETCHED_BYTES = 256 * 2**20  # Of one chart, index, artifact or remote base, both as it is sent and unpacked.
FETCHED_FILES = 100_000
FETCH_MEMORY_BYTES = 2 * 2**30  # helm holds a whole answer before it writes any of it.
DEPTH = 200
EXPANDED_NODES = 10_000_000
