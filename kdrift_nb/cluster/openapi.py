"""Fetches the schemas of the kinds in use."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import CRD, Gvk
from kdrift_nb.model.values import Json, dig
from kdrift_nb.model.vocabulary import SchemaSource
from kdrift_nb.schema.schemas import KindSchema, Schemas, reachable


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
