"""What one source's applications share while they are loaded: the clusters, the clones, and what a merge leaves."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.argocd import IN_CLUSTER
from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.jq_paths import parse_selections, with_selected_of
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.records import Intent, Manager, Record
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.redaction import secret_objects
from kdrift_nb.sources.base import Desired, Reader, optional_text
from kdrift_nb.sources.gitops.addresses import Address, AllowedUrls, Fetch, prefixes_in
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.charts import Capabilities, Charts
from kdrift_nb.sources.gitops.fetching import Downloads, Fetcher
from kdrift_nb.sources.gitops.rendering import Renders
from kdrift_nb.sources.gitops.repositories import Repositories, Wanted
from kdrift_nb.sources.helm.values import merged

Compare = Callable[[Json, Json], list[str]]  # From an object before and after, the paths that differ and matter.
LOCAL = frozenset({IN_CLUSTER, "in-cluster"})  # What an application calls the cluster that it is in.


class Scope(NamedTuple):
    """The arguments that say what is audited, and what may be fetched for it."""

    prefixes: tuple[Address, ...] | None
    exclude: tuple[str, ...]
    hub: str | None
    destination: str | None

    @classmethod
    def of(cls, fetch: Fetch, exclude: Any, hub: str | None, destination: str | None) -> Self:
        if "" in (hub, destination):  # As from a variable that is not set.
            raise KdriftError("hub or destination is empty.")
        names = optional_text(hub, "hub"), optional_text(destination, "destination")
        return cls(prefixes_in(fetch), texts(exclude, "exclude"), *names)


class Site:
    """One cluster. Each question is asked of it once."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.live = LiveObjects(reader)
        self.get = Once(reader.get)
        self.all = Once(self._all)
        self.capabilities = Once(lambda: Capabilities(reader.server_version, reader.api_versions()))
        self._schema = Once(lambda gvk: reader.schemas([gvk])[gvk])

    def applications(self, gvk: Gvk, namespace: str) -> list[Application]:
        return [Application.of(gvk, body) for body in self.all(gvk, namespace, "")]

    def has_setting(self, gvk: Gvk, *path: str) -> bool:
        """Whether the kind's schema has this field of `spec`. That tells a controller's version, with no permission."""
        node = self._schema(gvk)
        for step in ("spec", *path):
            if isinstance(node, str) or step not in node.fields:
                return False
            node = node.fields[step]
        return True

    def _all(self, gvk: Gvk, namespace: str, selector: str) -> list[Json]:
        """An empty namespace means all. There are none of a kind that is not served."""
        served = self.reader.resolved(Ref(gvk, "", ""))
        return self.reader.objects(served.gvk, namespace, selector=selector) if served else []


class Moment:
    """The objects that tell the controllers what to deploy, as they are today."""

    def __init__(self, hub: Site, downloads: Downloads) -> None:
        self.hub = hub
        self.downloads = downloads

    def get(self, ref: Ref) -> Json | None:
        return self.hub.get(ref)

    def all(self, gvk: Gvk, namespace: str, selector: str = "") -> list[Json]:
        """After a merge it may have others too, whose labels the selector does not fit."""
        return self.hub.all(gvk, namespace, selector)


class Written(NamedTuple):
    """What a previewed commit does to one object."""

    by: Ref  # The application.
    desired: Desired
    is_encrypted_anew: bool = False

    @property
    def is_change(self) -> bool:
        return self.is_encrypted_anew or self.desired.body is None or self.desired.body != self.desired.previous


class Outlook(Moment):
    """The same objects after the merge: the commit's output stands in front of the cluster."""

    def __init__(self, hub: Site, downloads: Downloads) -> None:
        super().__init__(hub, downloads)
        self.publish({})

    def publish(self, written: dict[str, Written]) -> None:
        self.written = written
        self._after = Once(self._after_merge)
        self._by_kind: dict[str, list[Ref]] = defaultdict(list)
        for one in written.values():
            self._by_kind[one.desired.ref.gvk.group_kind].append(one.desired.ref)

    def get(self, ref: Ref) -> Json | None:
        return self._after(str(ref)) if str(ref) in self.written else self.hub.get(ref)

    def all(self, gvk: Gvk, namespace: str, selector: str = "") -> list[Json]:
        found = {body["metadata"]["name"]: body for body in self.hub.all(gvk, namespace, selector)}
        after = {ref.name: self.get(ref) for ref in self.written_of(gvk, namespace)}
        return list(filter(None, (found | after).values()))

    def written_of(self, gvk: Gvk, namespace: str) -> list[Ref]:
        return [ref for ref in self._by_kind.get(gvk.group_kind, ()) if ref.namespace == namespace]

    def alters(self, ref: Ref, compare: Compare) -> bool:
        if str(ref) not in self.written:
            return False
        before, after = self.hub.get(ref), self.get(ref)
        return bool(compare(before, after)) if before and after else before is not after

    def _after_merge(self, key: str) -> Json | None:
        _, desired, is_encrypted_anew = self.written[key]
        ref, deployer, live = desired.ref, deployer_named(desired.deploy.tool), None
        with contextlib.suppress(Unreadable):  # What compares it with today's says so.
            live = self.hub.get(ref)
        if desired.body is None:
            return live if live and deployer.keeps_when_dropped(live) else None
        body = desired.body | {"metadata": desired.body["metadata"] | {"namespace": ref.namespace}}
        if ref.gvk.is_secret:
            body = secret_objects.as_stored(secret_objects.folded(body))
            if live and not is_encrypted_anew:
                known = {key: dig(live, "data", key) for key, value in members(body.get("data")) if value == ENCRYPTED}
                body = merged(body, {"data": {key: value for key, value in known.items() if value is not None}})
        if not live:
            return body | {"status": {}}
        record = Record(
            ref, desired.location, deploy=desired.deploy, declared=body, previous=desired.previous, live=live
        )
        return (
            live
            if desired.intent is Intent.EXISTS or deployer.reason_to_pass_over(record)
            else _applied(record, deployer)
        )


def _applied(record: Record, deployer: Deployer) -> Json:
    """The declared object, with what the apply leaves: the fields of other managers, and those that it is told to."""
    live = record.live or {}
    found: Json = {}
    for manager in map(Manager.of, dig(live, "metadata", "managedFields") or ()):
        if not (manager.subresource or deployer.writes_as(manager.name) or deployer.takes_over(manager, record)):
            found = merged(found, _held(live, manager.fields, record.previous))
    found = merged(found, record.declared or {})
    if not deployer.writes_computed_fields(record.deploy):
        for text in record.deploy.computed_selections or ():
            for selection in parse_selections(text) or ():
                found = with_selected_of(live, found, selection)
    return found | {"status": live.get("status") or {}}


def _held(value: Json, fields: Json, previous: Any) -> Json:
    """What a fieldsV1 tree names, less what the source declared before. A list counts as one value."""
    found = {}
    for name, below in fields.items():
        if (key := name.removeprefix("f:")) not in value:
            continue
        if isinstance(value[key], dict) and below:
            if part := _held(value[key], below, dig(previous, key)):
                found[key] = part
        elif dig(previous, key) is None:
            found[key] = value[key]
    return found


class Workspace:
    def __init__(self, reader: Reader, hub: Reader, folder: Path, wanted: Wanted, scope: Scope) -> None:
        """The applications are in `hub`. That is the audited cluster too, unless the user has named another."""
        self.folder = folder
        self.scope = scope
        self.audited = Site(reader)
        self.hub = self.audited if hub.server == reader.server else Site(hub)
        self.repositories = Repositories(wanted, folder)
        self.fetcher = Fetcher(AllowedUrls(scope.prefixes), folder, reader)
        self.renders = Renders()
        self.charts = Charts(self.renders)
        self.today = Moment(self.hub, Downloads(self.fetcher, is_deployed=True))
        self.merged = Outlook(self.hub, Downloads(self.fetcher, is_deployed=False))
        self._names_of_hub = LOCAL | {hub.server.rstrip("/")}
        self._names_here = (
            self._names_of_hub if self.hub is self.audited else {reader.context, reader.server.rstrip("/")}
        )
        if scope.destination:
            self._names_here = {scope.destination.rstrip("/")}

    @property
    def chooses_by_destination(self) -> bool:
        return bool(self.scope.hub or self.scope.destination)

    def is_here(self, destinations: set[str]) -> bool:
        """Whether one of these names is the audited cluster's."""
        return not destinations.isdisjoint(self._names_here)

    def site_of(self, destinations: set[str]) -> Site | None:
        if self.is_here(destinations):
            return self.audited
        return None if destinations.isdisjoint(self._names_of_hub) else self.hub


class LiveObjects:
    """Lists each kind in each namespace once, for all applications."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._listed = Once(self._list)
        self.marked = Once(self._marked)

    def placed(self, ref: Ref) -> Ref:
        """With no namespace if its kind has none. Its text is then its resource key."""
        return self._reader.resolved(ref) or ref

    def lacks_namespace(self, ref: Ref) -> bool:
        """Whether it names none, although its kind has namespaces."""
        served = self._reader.resolved(ref._replace(namespace="any"))
        return not ref.namespace and served is not None and bool(served.namespace)

    def metadata(self, ref: Ref) -> Json | None:
        """None if the object is absent. Raises Unreadable."""
        if not (served := self._reader.resolved(ref)):
            return None
        if (listed := self._listed(served.gvk, served.namespace)) is not None:
            return listed.get(served.name)
        found = self._reader.get(served)
        return found["metadata"] if found else None

    def _marked(self, deployer: Deployer, gvk: Gvk, namespace: str) -> dict[str, list[tuple[Ref, Json]]]:
        """The objects that a deployer has marked, by what their marks name. None are found that cannot be listed."""
        found = defaultdict(list)
        for name, metadata in (self._listed(gvk, namespace) or {}).items():
            ref = Ref(gvk, metadata.get("namespace") or "", name)
            if mark := deployer.mark_on(ref, metadata):
                found[str(mark)].append((ref, metadata))
        return found

    def _list(self, gvk: Gvk, namespace: str) -> dict[str, Json] | None:
        try:
            found = self._reader.objects(gvk, namespace, metadata_only=True)
        except Unreadable:
            return None
        return {item["metadata"]["name"]: item["metadata"] for item in found}
