"""The patches that a deployer sends when it does not apply on the server, and what they do to an object."""
