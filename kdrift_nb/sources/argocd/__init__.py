"""Argo CD's Applications as a source."""
