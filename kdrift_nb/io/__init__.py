"""Files, YAML as kubectl reads it, arguments, other programs and the progress bar."""
