"""Helm releases, as they are deployed or as an upgrade would leave them."""
