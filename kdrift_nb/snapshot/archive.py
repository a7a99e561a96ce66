"""Snapshots on disk: a zip of three UTF-8 JSON members. docs/security.md describes them."""

import io
import zipfile
import zlib
from datetime import UTC, datetime
from importlib import resources
from typing import Literal

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_path, written_atomically
from kdrift_nb.io.garbage_collection import garbage_collection_paused
from kdrift_nb.model.records import Notice
from kdrift_nb.model.vocabulary import Code, SchemaSource
from kdrift_nb.schema.convert import Schemas
from kdrift_nb.snapshot.codec import decode
from kdrift_nb.snapshot.snapshot import Snapshot

FORMAT = 1
_HEADER, _SCHEMAS, _RECORDS = "snapshot.json", "schemas.json", "resources.jsonl"
MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def save(snapshot: Snapshot, path: FilePath) -> None:
    header = {
        "format": FORMAT,
        "context": snapshot.context,
        "server_version": snapshot.server_version,
        "taken_at": snapshot.taken_at.isoformat(),
        "digest_key_id": snapshot._key_id,
        "resources": len(snapshot._lines),
        "warnings": [list(notice) for notice in snapshot._notices],
    }
    schemas = {"kinds": snapshot._schemas.kinds, "definitions": snapshot._schemas.definitions}
    with written_atomically(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive:
        archive.writestr(_HEADER, orjson.dumps(header, option=orjson.OPT_INDENT_2))
        archive.writestr(_SCHEMAS, orjson.dumps(schemas))
        with archive.open(_RECORDS, "w", force_zip64=True) as member:
            for line in snapshot._lines:
                member.write(line + b"\n")


def load(path: FilePath) -> Snapshot:
    """Opens what `Snapshot.save` wrote. It needs no cluster, and runs nothing from the file."""
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise KdriftError(f"Cannot read the snapshot {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _read(archive, path)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        problem = "is cut off, damaged, or not a kdrift-nb snapshot"
    except MISSHAPEN:
        problem = "is damaged: its content is not what Snapshot.save writes"
    raise KdriftError(f"{path} {problem}. Copy it again in binary mode, or collect a new one.")


def _read(archive: zipfile.ZipFile, path: FilePath) -> Snapshot:
    members = archive.infolist()
    if _HEADER not in archive.namelist() or any(m.compress_type not in (0, zipfile.ZIP_DEFLATED) for m in members):
        raise KdriftError(f"{path} is a zip file, but not a kdrift-nb snapshot. Snapshot.save writes those.")
    if sum(member.file_size for member in members) > limits.SNAPSHOT_BYTES:
        raise KdriftError(f"{path} unpacks to more than the limit of {limits.SNAPSHOT_BYTES >> 30} GiB.")
    header = orjson.loads(archive.read(_HEADER))
    if header["format"] > FORMAT:
        raise KdriftError(
            f"{path} has snapshot format {header['format']}, which is newer than this kdrift-nb reads ({FORMAT}). "
            "Upgrade kdrift-nb."
        )
    schemas = orjson.loads(archive.read(_SCHEMAS))
    for kind in schemas["kinds"].values():
        kind.update(source=SchemaSource(kind["source"]), reason=str(kind["reason"]))
    lines = []
    with io.BufferedReader(archive.open(_RECORDS), 2**20) as member, garbage_collection_paused():  # type: ignore[type-var]
        for line in member:
            decode(line)
            lines.append(line.rstrip(b"\n"))
    if len(lines) != header["resources"] or header["format"] != FORMAT:
        raise ValueError
    return Snapshot(
        str(header["context"]),
        str(header["server_version"]),
        datetime.fromisoformat(header["taken_at"]).astimezone(UTC),
        tuple(lines),
        Schemas(schemas["kinds"], dict(schemas["definitions"])),
        tuple(Notice(r and str(r), p and str(p), Code(code), str(words)) for r, p, code, words in header["warnings"]),
        str(header["digest_key_id"]),
    )


def demo(stage: Literal["deployed", "hotfixed", "drifted"] = "drifted") -> Snapshot:
    """A snapshot recorded from the sandbox's shop: as it was deployed, after a hotfix, or after a whole bad week."""
    if stage not in ("deployed", "hotfixed", "drifted"):
        raise KdriftError(f"The demo's stage is 'deployed', 'hotfixed' or 'drifted', not {stage!r}.")
    with resources.as_file(resources.files(__package__) / "demo" / f"{stage}.kdrift") as path:
        return load(path)
