"""Helm's release records, in Secrets or ConfigMaps."""

import base64
import zlib
from dataclasses import dataclass, field

import orjson

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io import limits
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Reader, objects_in

SECRETS, CONFIGMAPS = Gvk("", "v1", "Secret"), Gvk("", "v1", "ConfigMap")


@dataclass(frozen=True, order=True)
class Revision:
    namespace: str
    name: str
    number: int
    status: str
    driver: Gvk
    encoded: str = field(repr=False)

    def __str__(self) -> str:
        return f"release {self.namespace}/{self.name}, revision {self.number}"

    @property
    def record_name(self) -> str:
        return f"sh.helm.release.v1.{self.name}.v{self.number}"

    def open(self) -> Json:
        """Has a `manifest` that is text, and a `config` and a `chart` that are maps."""
        try:
            data = base64.b64decode(base64.b64decode(self.encoded) if self.driver == SECRETS else self.encoded)
            if data.startswith(b"\x1f\x8b"):
                data = zlib.decompressobj(wbits=31).decompress(data, limits.FILE_BYTES + 1)
            if len(data) > limits.FILE_BYTES:
                raise KdriftError(
                    f"The record of {self} unpacks to more than the limit of {limits.FILE_BYTES >> 20} MiB."
                )
            release = orjson.loads(data)
            orjson.dumps(release)  # Refuses what is nested too deep to walk.
            maps = {key: dict(release.get(key) or {}) for key in ("config", "chart")}
            return dict(release) | maps | {"manifest": release.get("manifest", "") + "", "name": release["name"]}
        except (ValueError, TypeError, KeyError, AttributeError, zlib.error):
            where = f"{self.driver.kind} {self.record_name}"
            raise KdriftError(f"The record of {self} ({where}) is damaged: it is not Helm's gzipped JSON.") from None


def objects_of(release: Json, name: str) -> list[Json]:
    name = f"The manifest of {name}"
    return [body for body, _ in objects_in(parse_documents(release["manifest"].encode(), name), name)]


def histories(reader: Reader, namespace: str, name: str | None) -> tuple[list[list[Revision]], dict[Gvk, Unreadable]]:
    """Each release's revisions that are not superseded, oldest first; and the kinds that could not be listed."""
    found: dict[tuple[str, str], list[Revision]] = {}
    failures = {}
    selector = "owner=helm,status!=superseded" + (f",name={name}" if name else "")
    for driver in (SECRETS, CONFIGMAPS):
        if name and namespace and found:
            break
        try:
            records = reader.objects(driver, namespace, selector=selector)
        except Unreadable as error:
            failures[driver] = error
            continue
        for record in records:
            metadata = record["metadata"]
            release, _, number = metadata["name"].removeprefix("sh.helm.release.v1.").rpartition(".v")
            if metadata["name"].startswith("sh.helm.release.v1.") and number.isdecimal():
                status, encoded = metadata["labels"].get("status", "unknown"), dig(record, "data", "release") or ""
                revision = Revision(metadata["namespace"], release, int(number), status, driver, encoded)
                found.setdefault((revision.namespace, release), []).append(revision)
    return [sorted(found[key]) for key in sorted(found)], failures
