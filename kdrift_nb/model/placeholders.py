"""The declared values that an audit cannot know. A dry-run has the live value in their place."""

from kdrift_nb.model.markers import UNKNOWN, digest_marker

ENCRYPTED = digest_marker("string", "encrypted")  # As a digest, it makes its field secret on every side.
PLACEHOLDERS = (UNKNOWN, ENCRYPTED)
