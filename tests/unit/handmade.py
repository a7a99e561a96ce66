"""Records made by hand, for the rules that need no server's answer. They use the demo's schemas."""

import dataclasses
from functools import cache

import kdrift_nb as kd
from kdrift_nb.model.records import LiveMetadata, Location, Manager, Record, SourceKind
from kdrift_nb.snapshot.codec import encode
from kdrift_nb.sources.base import ref_of


@cache
def _demo():
    return kd.demo()


def node_of(body):
    return _demo().contents.schemas.root(ref_of(body).gvk)


def owning(name, *paths, is_apply=False, subresource="", time="2026-01-01T00:00:00Z"):
    """A field manager that owns these paths, each a tuple of map keys."""
    tree = {}
    for path in paths:
        below = tree
        for key in path:
            below = below.setdefault(key if key.startswith(("k:", "v:")) else f"f:{key}", {})
    return Manager(name, is_apply, subresource, time, None, tree)


def record_of(declared, live, *managers, last_applied=None, **more):
    location = Location(SourceKind.FILE, "app.yaml", 1)
    metadata = LiveMetadata(managers, last_applied)
    return Record(ref_of(declared, "shop"), location, declared=declared, live=live, metadata=metadata, **more)


def snapshot_of(*records, **contents):
    lines = tuple(encode(record) for record in sorted(records, key=lambda record: str(record.ref)))
    return dataclasses.replace(
        _demo(), contents=dataclasses.replace(_demo().contents, **{"lines": lines, "receipts": {}} | contents)
    )
