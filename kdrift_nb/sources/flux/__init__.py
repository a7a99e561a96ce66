"""Flux's Kustomizations and HelmReleases as a source."""
