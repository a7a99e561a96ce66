"""Carvel's kapp. Its update is taken to do what a three-way patch from its own copy of the object does."""

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.schema.node import Node

_ORIGINAL = "kapp.k14s.io/original"


class Kapp(Deployer):
    tool = title = "kapp"
    manager_pattern = r"kapp(\.exe)?"
    mark_labels = ("kapp.k14s.io/app", "kapp.k14s.io/association")
    mark_annotations = (
        _ORIGINAL,
        "kapp.k14s.io/identity",
        "kapp.k14s.io/original-diff",
        "kapp.k14s.io/original-diff-full",
        "kapp.k14s.io/original-diff-md5",
    )
    marks_selectors = True
    copy_annotation = _ORIGINAL

    def refuses_unknown_fields(self, node: Node, *, server_side: bool) -> bool:
        return False
