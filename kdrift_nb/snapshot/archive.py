"""Snapshots on disk: a zip of UTF-8 JSON members. docs/security.md describes them."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import BinaryIO

import msgspec

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_path, check_may_write, written_atomically
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model import markers
from kdrift_nb.model.inventory_items import Inventory, InventoryItem
from kdrift_nb.model.records import Notice, Stored
from kdrift_nb.model.values import Json
from kdrift_nb.schema.openapi import KindSchema, Schemas
from kdrift_nb.snapshot import codec, migrations
from kdrift_nb.snapshot.contents import ClusterIdentity, Collected, Contents, Receipt

FORMAT = 5
_HEADER = "snapshot.json"
_SCHEMAS = "schemas.json"
_RECORDS = "resources.jsonl"
_INVENTORY = "inventory.jsonl"
_RECEIPTS = "dry-runs.json"
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
# What decoding raises on JSON of the wrong shape.
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


class _Format(Stored, frozen=True):
    format: int


class _Header(_Format, frozen=True):
    context: str
    server_version: str
    taken_at: datetime
    digest_key_id: str
    resources: int  # How many lines their member has.
    warnings: tuple[Notice, ...]
    cluster: ClusterIdentity = ClusterIdentity()
    marker_prefix: str | None = None  # Format 1 has no markers.
    inventory: int | None = None  # How many lines its member has, if there is an inventory.
    inventory_namespaces: tuple[str, ...] | None = None
    plurals: dict[str, str] = msgspec.field(default_factory=dict)


class _StoredSchemas(Stored, frozen=True):
    kinds: dict[str, KindSchema]
    definitions: dict[str, Json]


_StoredReceipts = list[tuple[int, str, bool, bool, bool]]  # A record's position, and the fields of its `Receipt`.


def check_snapshot_path(path: FilePath) -> None:
    """Raises unless a snapshot may be saved there."""
    check_may_write(path, "a snapshot", ".kdrift", _is_snapshot)


def _is_snapshot(file: BinaryIO) -> bool:
    """One that is cut off has lost its list of members, and still starts with the name of the first."""
    start = file.read(64)
    try:
        with zipfile.ZipFile(file) as archive:
            return _HEADER in archive.namelist()
    except _BROKEN_ZIP:
        return start.startswith(b"PK") and _HEADER.encode() in start


def write(snapshot: Collected, path: FilePath) -> None:
    check_snapshot_path(path)
    prefix = snapshot.contents.unused_marker_prefix()
    # The lines are rewritten one at a time, so that they are never in memory twice.
    lines = (line.replace(markers.PREFIX.encode(), prefix.encode()) for line in snapshot.contents.lines)
    contents = replace(snapshot.contents, lines=()).with_marker_prefix(markers.PREFIX, prefix)
    header = _Header(
        format=FORMAT,
        context=snapshot.context,
        server_version=snapshot.server_version,
        taken_at=snapshot.taken_at,
        digest_key_id=contents.digest_key_id,
        resources=len(snapshot.contents.lines),
        warnings=contents.notices,
        cluster=contents.cluster,
        marker_prefix=prefix,
        inventory=None if contents.inventory is None else len(contents.inventory.items),
        inventory_namespaces=contents.inventory and contents.inventory.namespaces,
        plurals=dict(sorted(contents.plurals.items())),
    )
    receipts: _StoredReceipts = [(position, *receipt) for position, receipt in contents.receipts.items()]
    with (
        written_atomically(path, private=True) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive,
    ):
        archive.writestr(_HEADER, msgspec.json.format(msgspec.json.encode(header)))
        archive.writestr(
            _SCHEMAS, msgspec.json.encode(_StoredSchemas(contents.schemas.kinds, contents.schemas.definitions))
        )
        _write_lines(archive, _RECORDS, lines)
        archive.writestr(_RECEIPTS, msgspec.json.encode(receipts))
        if contents.inventory is not None:
            _write_lines(archive, _INVENTORY, map(msgspec.json.encode, contents.inventory.items))


def _write_lines(archive: zipfile.ZipFile, name: str, lines: Iterable[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        for line in lines:
            member.write(line + b"\n")


def read(path: FilePath) -> Collected:
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise KdriftError(f"Cannot read the snapshot {path}: {error.strerror}.") from None
    try:
        with file, zipfile.ZipFile(file) as archive, garbage_collection_paused():
            return _decode(archive, path)
    except _BROKEN_ZIP:
        problem = "is cut off, damaged, or not a kdrift-nb snapshot"
    except _MISSHAPEN:
        problem = "is damaged: its content is not what Snapshot.save writes"
    raise KdriftError(f"{path} {problem}. Copy it again in binary mode, or collect a new one.")


def _decode(archive: zipfile.ZipFile, path: FilePath) -> Collected:
    header = _read_header(archive, path)
    schemas = msgspec.json.decode(archive.read(_SCHEMAS), type=_StoredSchemas)
    contents = Contents(
        lines=_read_lines(archive, _RECORDS, header.resources),
        schemas=Schemas(schemas.kinds, schemas.definitions),
        notices=header.warnings,
        digest_key_id=header.digest_key_id,
        cluster=header.cluster,
        inventory=_read_inventory(archive, header),
        plurals=header.plurals,
        receipts=_read_receipts(archive) if header.format >= 4 else {},
    )
    contents = _in_current_format(contents, header)
    _check(contents)
    return Collected(header.context, header.server_version, header.taken_at.astimezone(UTC), contents)


def _in_current_format(contents: Contents, header: _Header) -> Contents:
    """With this process's markers too."""
    if header.format == 1:
        reader = migrations.Format1()
        schemas = Schemas(contents.schemas.kinds, reader.definitions(contents.schemas.definitions))
        return replace(contents, lines=tuple(map(codec.encode, map(reader.record, contents.lines))), schemas=schemas)
    if not header.marker_prefix:
        raise ValueError("the markers have no prefix")
    contents = contents.with_marker_prefix(header.marker_prefix, markers.PREFIX)
    if header.format < 5:
        return replace(contents, lines=tuple(map(codec.encode, map(migrations.record_before_format_5, contents.lines))))
    return contents


def _read_receipts(archive: zipfile.ZipFile) -> dict[int, Receipt]:
    stored = msgspec.json.decode(archive.read(_RECEIPTS), type=_StoredReceipts)
    return {row[0]: Receipt(*row[1:]) for row in stored}


def _read_inventory(archive: zipfile.ZipFile, header: _Header) -> Inventory | None:
    if header.inventory is None:
        return None
    decode = migrations.item_before_format_5 if header.format < 5 else msgspec.json.Decoder(InventoryItem).decode
    items = tuple(map(decode, _read_lines(archive, _INVENTORY, header.inventory)))
    if header.inventory_namespaces is None or any(str(one.ref) >= str(other.ref) for one, other in pairwise(items)):
        raise ValueError("the inventory has no namespaces, or is not in order of key")
    return Inventory(items, header.inventory_namespaces)


def _read_header(archive: zipfile.ZipFile, path: FilePath) -> _Header:
    entries = archive.infolist()
    is_plain_zip = all(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries)
    if _HEADER not in archive.namelist() or not is_plain_zip:
        raise KdriftError(f"{path} is a zip file, but not a kdrift-nb snapshot. Snapshot.save writes those.")
    if sum(entry.file_size for entry in entries) > limits.SNAPSHOT_BYTES:
        raise KdriftError(f"{path} unpacks to more than the limit of {limits.SNAPSHOT_BYTES >> 30} GiB.")
    text = archive.read(_HEADER)
    if (version := msgspec.json.decode(text, type=_Format).format) > FORMAT:
        raise KdriftError(
            f"{path} has snapshot format {version}, which is newer than this kdrift-nb reads ({FORMAT}). "
            "Upgrade kdrift-nb."
        )
    return msgspec.json.decode(text, type=_Header)


def _read_lines(archive: zipfile.ZipFile, name: str, count: int) -> tuple[bytes, ...]:
    with io.BufferedReader(archive.open(name), 2**20) as member:  # type: ignore[type-var]
        lines = tuple(line.rstrip(b"\n") for line in member)
    if len(lines) != count:
        raise ValueError("a record is missing")
    return lines


def _check(contents: Contents) -> None:
    """Decodes everything once, so that a damaged file fails here. A later failure is then a bug, and shows as one."""
    if not all(0 <= position < len(contents.lines) for position in contents.receipts):
        raise ValueError("a dry-run's receipt is for no record")
    previous_key = None
    for record in contents.records():
        codec.check(record)
        contents.schemas.root(record.ref.gvk)
        key = str(record.ref)
        if previous_key is not None and key <= previous_key:
            raise ValueError("the records are not in order of key")
        previous_key = key
