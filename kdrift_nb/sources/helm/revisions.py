"""The revisions that Helm stores for a release, in Secrets or ConfigMaps."""

import base64
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io import limits
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Location, SourceKind
from kdrift_nb.model.values import Json, dig, of_type
from kdrift_nb.sources.base import Reader, objects_in

SECRETS, CONFIGMAPS = Gvk("", "v1", "Secret"), Gvk("", "v1", "ConfigMap")
_STORED_NAME = re.compile(r"sh\.helm\.release\.v1\.(.+)\.v([0-9]+)")


def release_key(namespace: str, name: str, driver: Gvk = SECRETS) -> Ref:
    """The key of a release's own row in the frames."""
    return Ref(driver, namespace, f"sh.helm.release.v1.{name}")


@dataclass(frozen=True, order=True)
class Revision:
    namespace: str
    name: str
    number: int
    status: str
    driver: Gvk
    encoded: str = field(repr=False)
    writers: tuple[str, ...] = ()  # The field managers of the object that it is stored in.

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> Location:
        return Location(SourceKind.RELEASE, f"{self.namespace}/{self.name}", revision=self.number)

    @property
    def is_pending(self) -> bool:
        """Helm is deploying it, or was interrupted while it did."""
        return self.status.startswith("pending")

    @property
    def ref(self) -> Ref:
        """The object that it is stored in."""
        return release_key(self.namespace, f"{self.name}.v{self.number}", self.driver)

    def open(self) -> Json:
        """The release as Helm stored it. Its `manifest` is text, and its `config` and `chart` are maps."""
        try:
            data = base64.b64decode(base64.b64decode(self.encoded) if self.driver == SECRETS else self.encoded)
            if data.startswith(b"\x1f\x8b"):
                data = zlib.decompressobj(wbits=31).decompress(data, limits.FILE_BYTES + 1)
            if len(data) > limits.FILE_BYTES:
                limit = f"the limit of {limits.FILE_BYTES >> 20} MiB"
                raise KdriftError(f"The record of {self} unpacks to more than {limit}.")
            return decode_release(data)
        except (ValueError, TypeError, zlib.error):
            where = f"{self.driver.kind} {self.ref.name}"
            raise KdriftError(f"The record of {self} ({where}) is damaged: it is not Helm's gzipped JSON.") from None


def decode_release(data: bytes) -> Json:
    """Raises ValueError or TypeError for what is no release."""
    release: Json = of_type(dict, orjson.loads(data))
    orjson.dumps(release)  # This refuses what is nested too deep to walk.
    of_type(str, release.get("name"))
    return release | {
        "manifest": of_type(str, release.get("manifest", "")),
        "namespace": of_type(str, release.get("namespace", "")),
        "config": of_type(dict, release.get("config") or {}),
        "chart": of_type(dict, release.get("chart") or {}),
    }


def objects_of(release: Json, location: Location) -> list[Json]:
    name = f"The manifest of {location}"
    return [body for body, _ in objects_in(parse_documents(release["manifest"].encode(), name), name)]


class History(NamedTuple):
    """The stored revisions of one release, oldest first."""

    revisions: list[Revision]

    @property
    def newest(self) -> Revision:
        return self.revisions[-1]

    @property
    def is_installed(self) -> bool:
        return self.newest.status != "uninstalled"

    @property
    def current(self) -> Revision:
        """The newest deployed revision. Without one, the newest says best what is in the cluster."""
        deployed = [revision for revision in self.revisions if revision.status == "deployed"]
        return deployed[-1] if deployed else self.newest


class Releases(NamedTuple):
    histories: list[History]
    failures: dict[Gvk, Unreadable]  # The storage kinds that could not be listed.

    @property
    def installed(self) -> list[History]:
        return [history for history in self.histories if history.is_installed]

    @property
    def failure_text(self) -> str:
        return " ".join(map(str, self.failures.values()))


def find_releases(reader: Reader, namespace: str, name: str | None, *, opens_all: bool = False) -> Releases:
    """A search for many releases leaves superseded revisions out, since they are large, unless `opens_all` is set."""
    found: dict[tuple[str, str], list[Revision]] = defaultdict(list)
    failures = {}
    for driver in (SECRETS, CONFIGMAPS):
        if name and namespace and found:
            break
        try:
            if name or opens_all:
                stored = _stored(reader, driver, namespace, f",name={name}" if name else "")
            else:
                stored = _without_superseded(reader, driver, namespace)
        except Unreadable as error:
            failures[driver] = error
            continue
        for revision in stored:
            found[revision.namespace, revision.name].append(revision)
    return Releases([History(sorted(found[key])) for key in sorted(found)], failures)


def _stored(reader: Reader, driver: Gvk, namespace: str, selector: str, metadata_only: bool = False) -> list[Revision]:
    items = reader.objects(driver, namespace, selector=f"owner=helm{selector}", metadata_only=metadata_only)
    return list(filter(None, (_revision(driver, item) for item in items)))


def _without_superseded(reader: Reader, driver: Gvk, namespace: str) -> list[Revision]:
    """But for the releases that have no other revision, as after somebody deleted the newest record."""
    stored = _stored(reader, driver, namespace, ",status!=superseded")
    superseded = _stored(reader, driver, namespace, ",status=superseded", metadata_only=True)
    overlooked = {(one.namespace, one.name) for one in superseded} - {(one.namespace, one.name) for one in stored}
    for release_namespace, name in overlooked:
        stored += _stored(reader, driver, release_namespace, f",name={name}")
    return stored


def _revision(driver: Gvk, stored: Json) -> Revision | None:
    metadata = stored["metadata"]
    found = _STORED_NAME.fullmatch(metadata["name"])
    if not found:
        return None
    status, encoded = metadata["labels"].get("status", "unknown"), dig(stored, "data", "release") or ""
    writers = tuple(str(entry.get("manager")) for entry in metadata.get("managedFields") or ())
    return Revision(metadata["namespace"], found[1], int(found[2]), status, driver, encoded, writers)
