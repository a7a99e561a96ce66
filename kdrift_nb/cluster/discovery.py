"""Which kinds the server serves, at which URLs, and with which schemas."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import CRD, Gvk
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import SchemaSource
from kdrift_nb.schema.openapi import KindSchema, Schemas, reachable

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")  # No group or version can have any other.
_Found = TypeVar("_Found")


class Served(NamedTuple):
    """A kind that the server serves."""

    gvk: Gvk
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]
    is_scalable: bool = False  # It has the scale subresource.

    def url(self, namespace: str = "", name: str = "") -> str:
        """The path of one object, or of the collection if `name` is empty."""
        path = self.gvk.url
        if self.namespaced and namespace:
            path += f"/namespaces/{quote(namespace, safe='')}"
        path += f"/{self.plural}"
        if name:
            path += f"/{quote(name, safe=':')}"
        return path


class Discovery:
    """Asks for each group version once, and only when it is needed.

    /apis may be out of date: behind a load balancer, it can come from a server that has just started. So a group or
    version that it does not list is asked for directly, and only a 404 shows that it is absent.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kinds: dict[str, dict[str, Served] | Unreadable] = {}
        self._groups: dict[str, list[str] | Unreadable] = {}
        answer = transport.get("/apis")
        if not answer.ok or "groups" not in answer.body:
            raise KdriftError(f"Cannot list the server's API groups at /apis: {answer}. Check the user and the URL.")
        self.versions = {"": ["v1"]}  # The versions of each group, with the preferred one first.
        for group in answer.body["groups"]:
            self.versions[group["name"]] = _versions_of(group)

    def kinds_in(self, group: str, version: str) -> dict[str, Served]:
        """The kinds of a group version by name."""
        if not self._is_listed(group, version) and not (_NAME.fullmatch(group) and _NAME.fullmatch(version)):
            return {}
        url = Gvk(group, version, "").url
        return _fetched_once(self._kinds, url, lambda: self._fetch(group, version, url))

    def _is_listed(self, group: str, version: str) -> bool:
        return version in self.versions.get(group, ())

    def _fetch(self, group: str, version: str, url: str) -> dict[str, Served]:
        answer = self._transport.get(url)
        if answer.status == 404 and not self._is_listed(group, version):
            return {}
        if not answer.ok or "resources" not in answer.body:
            raise Unreadable(f"Cannot discover the kinds at {url}: {answer}.")
        kinds, resources = {}, answer.body["resources"] or ()
        names = {resource["name"] for resource in resources}
        for resource in resources:
            if "/" in resource["name"]:  # It is a subresource, such as deployments/scale.
                continue
            kinds[resource["kind"]] = Served(
                gvk=Gvk(group, version, resource["kind"]),
                plural=resource["name"],
                namespaced=resource["namespaced"],
                verbs=tuple(resource.get("verbs") or ()),
                is_scalable=f"{resource['name']}/scale" in names,
            )
        return kinds

    def preferred_kinds(self, group: str) -> list[Served]:
        """Each kind of a group, in the most preferred version that has it."""
        found: dict[str, Served] = {}
        for version in self.versions[group]:
            found = self.kinds_in(group, version) | found
        return list(found.values())

    def find(self, gvk: Gvk) -> Served | None:
        return self.kinds_in(gvk.group, gvk.version).get(gvk.kind)

    def find_in_any_version(self, gvk: Gvk) -> Served | None:
        """Finds the kind in any version of its group, and in any capitalisation."""
        listed = self.versions.get(gvk.group, [])
        return self._find_in(listed, gvk) or self._find_in(self._current_versions(gvk.group), gvk)

    def _find_in(self, versions: list[str], gvk: Gvk) -> Served | None:
        for version in versions:
            for served in self.kinds_in(gvk.group, version).values():
                if served.gvk.group_kind == gvk.group_kind:
                    return served
        return None

    def _current_versions(self, group: str) -> list[str]:
        """The versions that the group itself lists."""
        if not _NAME.fullmatch(group):
            return []
        return _fetched_once(self._groups, group, lambda: self._fetch_versions(group))

    def _fetch_versions(self, group: str) -> list[str]:
        answer = self._transport.get(f"/apis/{group}")
        if answer.status == 404:
            return []
        if not answer.ok or not answer.body.get("versions"):
            raise Unreadable(f"Cannot discover the versions at /apis/{group}: {answer}.")
        return _versions_of(answer.body)


def _versions_of(group: Json) -> list[str]:
    """The versions of an APIGroup, with the preferred one first."""
    preferred = group.get("preferredVersion") or group["versions"][0]
    others = [entry["version"] for entry in group["versions"] if entry["version"] != preferred["version"]]
    return [preferred["version"], *others]


def _fetched_once(known: dict[str, _Found | Unreadable], key: str, fetch: Callable[[], _Found]) -> _Found:
    """A failure is remembered too, and raised again with no new request."""
    if key not in known:
        try:
            known[key] = fetch()
        except Unreadable as error:
            known[key] = error
    found = known[key]
    if isinstance(found, Unreadable):
        raise Unreadable(str(found))
    return found


class _FetchedSchema(NamedTuple):
    kind: KindSchema
    definitions: dict[str, Json]  # Of the whole document that the kind is in.


def fetch_schemas(transport: Transport, kinds: Iterable[Served], mode: str) -> tuple[Schemas, dict[Gvk, str]]:
    """The schemas, and why a kind's could not be read. A failure never switches the source."""
    source = _source(transport, mode)
    found: dict[str, KindSchema] = {}
    definitions: dict[str, Json] = {}
    failures = {}
    for served in sorted(kinds):
        try:
            kind, document = source.fetch(served)
        except Unreadable as error:
            failures[served.gvk] = f"Cannot read the schema: {error}"
            kind, document = _no_schema(str(error))
        found[str(served.gvk)] = kind
        definitions = reachable(kind.root, document) | definitions
    return Schemas(found, definitions), failures


def _source(transport: Transport, mode: str) -> "_V3 | _Legacy":
    if mode == "legacy":
        return _Legacy(transport, 'schema="legacy" was asked for')
    index = transport.get("/openapi/v3")
    if index.status == 404 and mode == "auto":
        return _Legacy(transport, "The server has no OpenAPI v3 (404)")
    if index.ok and "paths" in index.body:
        return _V3(transport, index.body["paths"])
    raise KdriftError(f'Cannot read OpenAPI v3 at /openapi/v3: {index}. schema="legacy" does without it.')


def _no_schema(reason: str) -> _FetchedSchema:
    return _FetchedSchema(KindSchema(SchemaSource.NONE, reason), {})


def _root(definitions: dict[str, Json], gvk: Gvk) -> str | None:
    wanted = {"group": gvk.group, "version": gvk.version, "kind": gvk.kind}
    for name, definition in definitions.items():
        if wanted in definition.get("x-kubernetes-group-version-kind", ()):
            return name
    return None


def _document(transport: Transport, url: str) -> Json | Unreadable:
    try:
        answer = transport.get(url)
    except Unreadable as error:
        return error
    return answer.body if answer.ok or answer.status == 404 else Unreadable(f"GET {url}: {answer}.")


class _V3:
    def __init__(self, transport: Transport, index: Json) -> None:
        self.transport = transport
        self.index = index
        self.url = ""
        self.document: Json | Unreadable = {}  # Kinds come in order, so one at a time is enough.

    def fetch(self, served: Served) -> _FetchedSchema:
        url = served.gvk.url
        if url != self.url:
            self.url = url
            self.document = _document(self.transport, f"/openapi/v3{url}") if url[1:] in self.index else {}
        if isinstance(self.document, Unreadable):
            raise self.document
        definitions = dig(self.document, "components", "schemas") or {}
        if root := _root(definitions, served.gvk):
            reason = "The server describes this kind in OpenAPI v3."
            return _FetchedSchema(KindSchema(SchemaSource.OPENAPI_V3, reason, root), definitions)
        return _no_schema("The server's OpenAPI v3 does not describe this kind.")


class _Legacy:
    def __init__(self, transport: Transport, why: str) -> None:
        self.transport = transport
        self.why = why

    @cached_property
    def v2(self) -> Json | Unreadable:
        document = _document(self.transport, "/openapi/v2")
        return document if isinstance(document, Unreadable) else {"definitions": document.get("definitions")}

    def fetch(self, served: Served) -> _FetchedSchema:
        gvk, detail = served.gvk, "this kind has no CRD"
        if "." in gvk.group:  # A CRD's group has a dot.
            answer = self.transport.get(f"{CRD.url}/customresourcedefinitions/{served.plural}.{gvk.group}")
            for version in dig(answer.body, "spec", "versions") or ():
                if version["name"] == gvk.version and (schema := dig(version, "schema", "openAPIV3Schema")):
                    root = f"crd.{gvk.group}.{gvk.version}.{gvk.kind}"
                    return _FetchedSchema(
                        KindSchema(SchemaSource.CRD, f"{self.why}, so the CRD is used.", root), {root: schema}
                    )
            if answer.status == 403:
                detail = "reading CRDs is forbidden"
            elif not answer.ok and answer.status != 404:
                raise Unreadable(f"GET of the CRD: {answer}.")
        if isinstance(self.v2, Unreadable):
            raise self.v2
        definitions = self.v2["definitions"] or {}
        if name := _root(definitions, gvk):
            return _FetchedSchema(KindSchema(SchemaSource.OPENAPI_V2, f"{self.why}, and {detail}.", name), definitions)
        return _no_schema(f"{self.why}, {detail}, and OpenAPI v2 does not describe it.")
