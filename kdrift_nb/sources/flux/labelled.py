"""The objects that have a Kustomization's labels. Once its inventory has forgotten one, nothing else tells of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kdrift_nb.deployers.flux import NAME_LABEL, Flux
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader
from kdrift_nb.sources.gitops.application import Application

_FLUX = Flux()


class Labelled(NamedTuple):
    by_mark: dict[str, list[Ref]]
    unlisted: list[str]  # The kinds and groups that could not be listed in every namespace.

    def problems(self, kustomizations: list[Application]) -> Iterator[Loaded]:
        """A Kustomization that prunes leaves only what it was told to keep. Any other leaves all that Git drops."""
        if not self.unlisted:
            return
        reason = f"these cannot be listed in every namespace: {listed(self.unlisted)}."
        yield Loaded.warning(
            Code.NOT_COMPARED, f"Objects that a Kustomization has left behind may be overlooked, as {reason}"
        )
        if names := [one.location.name for one in kustomizations if not one.spec.get("prune")]:
            yield Loaded.source_error(
                "objects left behind by Flux",
                f"With prune off in {listed(names, 3)}, only labels tell of the objects that Git has dropped, and "
                f"{reason} Let the auditor list them.",
            )


def find_labelled(reader: Reader, namespaces: Sequence[str]) -> Labelled:
    """In the whole cluster, or in these namespaces for a user who may not list that."""
    kinds, unlisted = [], []
    for group in reader.groups():
        try:
            kinds += [gvk for gvk in reader.kinds(group) if gvk.kind != "Event"]
        except Unreadable:
            unlisted.append(group)
    by_mark = defaultdict(list)
    for gvk, (items, is_complete) in zip(
        kinds, reader.in_parallel(lambda gvk: _list(reader, gvk, namespaces), kinds), strict=True
    ):
        if not is_complete:
            unlisted.append(gvk.group_kind)
        for metadata in (item["metadata"] for item in items):
            ref = Ref(gvk, metadata.get("namespace") or "", metadata["name"])
            # Controllers copy labels to the objects that they make.
            was_applied = any(
                _FLUX.writes_as(str(entry.get("manager"))) for entry in metadata.get("managedFields") or ()
            )
            if was_applied and (mark := _FLUX.mark_on(ref, metadata)):
                by_mark[mark].append(ref)
    return Labelled(by_mark, sorted(unlisted))


def _list(reader: Reader, gvk: Gvk, namespaces: Sequence[str]) -> tuple[list[Json], bool]:
    """The objects, and whether they are all that there are."""
    try:
        return reader.objects(gvk, "", selector=NAME_LABEL, metadata_only=True), True
    except Unreadable:
        pass
    found = []
    for namespace in namespaces:
        try:
            found += reader.objects(gvk, namespace, selector=NAME_LABEL, metadata_only=True)
        except Unreadable:
            continue
    return found, False
