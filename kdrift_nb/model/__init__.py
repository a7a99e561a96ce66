"""The types that every package shares: keys, paths, values, vocabulary and records. Immutable and pure."""
