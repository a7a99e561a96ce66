"""Files, YAML as kubectl reads it, other programs and the progress bar."""
