"""Tanka, which runs kubectl apply."""

from kdrift_nb.deployers.base import Deployer


class Tanka(Deployer):
    tool = "tanka"
    title = "Tanka"
    manager_pattern = "tanka"
    mark_labels = ("tanka.dev/environment",)
