"""Snapshots on disk: a zip of UTF-8 JSON members. docs/security.md describes them."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.files import FilePath, as_path, check_may_write, written_atomically
from kdrift_nb.io.runtime import garbage_collection_paused
from kdrift_nb.model import markers
from kdrift_nb.model.inventory_items import Inventory
from kdrift_nb.model.records import Notice
from kdrift_nb.model.values import Json, of_type
from kdrift_nb.model.vocabulary import Code, SchemaSource
from kdrift_nb.schema.openapi import KindSchema, Schemas
from kdrift_nb.snapshot import codec, format_1
from kdrift_nb.snapshot.codec import decode_item, encode_item
from kdrift_nb.snapshot.contents import ClusterIdentity, Contents, Receipt
from kdrift_nb.snapshot.snapshot import Snapshot

FORMAT = 5
Stage = Literal["deployed", "hotfixed", "drifted", "terraform", "inventory"]
DEMO_LOG = Path(__file__).parent / "demo" / "audit.log.gz"  # The sandbox's, up to the stage "inventory".
_HEADER = "snapshot.json"
_SCHEMAS = "schemas.json"
_RECORDS = "resources.jsonl"
_INVENTORY = "inventory.jsonl"
_RECEIPTS = "dry-runs.json"
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
# What decoding raises on JSON of the wrong shape.
_MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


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


def save(snapshot: Snapshot, path: FilePath) -> None:
    check_snapshot_path(path)
    prefix = snapshot.contents.unused_marker_prefix()
    # The lines are rewritten one at a time, so that they are never in memory twice.
    lines = (line.replace(markers.PREFIX.encode(), prefix.encode()) for line in snapshot.contents.lines)
    contents = replace(snapshot.contents, lines=()).with_marker_prefix(markers.PREFIX, prefix)
    header = {
        "format": FORMAT,
        "context": snapshot.context,
        "server_version": snapshot.server_version,
        "taken_at": snapshot.taken_at.isoformat(),
        "cluster": contents.cluster._asdict(),
        "digest_key_id": contents.digest_key_id,
        "marker_prefix": prefix,
        "resources": len(snapshot.contents.lines),
        "inventory": None if contents.inventory is None else len(contents.inventory.items),
        "inventory_namespaces": contents.inventory and contents.inventory.namespaces,
        "plurals": dict(sorted(contents.plurals.items())),
        "warnings": [list(notice) for notice in contents.notices],
    }
    kinds = {gvk: kind._asdict() for gvk, kind in contents.schemas.kinds.items()}
    with (
        written_atomically(path, private=True) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=4) as archive,
    ):
        archive.writestr(_HEADER, orjson.dumps(header, option=orjson.OPT_INDENT_2))
        archive.writestr(_SCHEMAS, orjson.dumps({"kinds": kinds, "definitions": contents.schemas.definitions}))
        _write_lines(archive, _RECORDS, lines)
        archive.writestr(_RECEIPTS, orjson.dumps([[position, *one] for position, one in contents.receipts.items()]))
        if contents.inventory is not None:
            _write_lines(archive, _INVENTORY, map(encode_item, contents.inventory.items))


def _write_lines(archive: zipfile.ZipFile, name: str, lines: Iterable[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        for line in lines:
            member.write(line + b"\n")


def load(path: FilePath) -> Snapshot:
    """Opens what `Snapshot.save` wrote, in this release or an earlier one. It runs nothing from the file.

    >>> import kdrift_nb as kd
    >>> kd.demo().save("shop.kdrift")
    >>> kd.load("shop.kdrift").audit().status
    'drifted'
    """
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


def _decode(archive: zipfile.ZipFile, path: FilePath) -> Snapshot:
    header = _read_header(archive, path)
    schemas = orjson.loads(archive.read(_SCHEMAS))
    kinds = {gvk: _kind_schema(**kind) for gvk, kind in schemas["kinds"].items()}
    notices = tuple(_notice(*notice) for notice in header["warnings"])
    key_id = of_type(str, header["digest_key_id"])
    lines = _read_lines(archive, _RECORDS, header["resources"])

    if header["format"] == 1:
        migration = format_1.Migration()
        lines = tuple(codec.encode(migration.record(line)) for line in lines)
        contents = Contents(lines, Schemas(kinds, migration.definitions(schemas["definitions"])), notices, key_id)
    else:
        cluster = ClusterIdentity(**header["cluster"])
        stored = Contents(lines, Schemas(kinds, dict(schemas["definitions"])), notices, key_id, cluster)
        contents = stored.with_marker_prefix(header["marker_prefix"], markers.PREFIX)
    if header["format"] >= 3:  # No release of an earlier format took an inventory.
        plurals = {kind: of_type(str, plural) for kind, plural in header["plurals"].items()}
        contents = replace(contents, inventory=_read_inventory(archive, header), plurals=plurals)
    if header["format"] >= 4:
        receipts = {
            of_type(int, position): _receipt(*rest) for position, *rest in orjson.loads(archive.read(_RECEIPTS))
        }
        contents = replace(contents, receipts=receipts)
    _check(contents)
    taken_at = datetime.fromisoformat(header["taken_at"]).astimezone(UTC)
    return Snapshot(of_type(str, header["context"]), of_type(str, header["server_version"]), taken_at, contents)


def _receipt(fingerprint: Any, *flags: Any) -> Receipt:
    return Receipt(of_type(str, fingerprint), *(of_type(bool, flag) for flag in flags))


def _read_inventory(archive: zipfile.ZipFile, header: Json) -> Inventory | None:
    if header["inventory"] is None:
        return None
    items = tuple(map(decode_item, _read_lines(archive, _INVENTORY, header["inventory"])))
    if any(str(one.ref) >= str(other.ref) for one, other in pairwise(items)):
        raise ValueError("the inventory is not in order of key")
    return Inventory(items, tuple(of_type(str, namespace) for namespace in header["inventory_namespaces"]))


def _read_header(archive: zipfile.ZipFile, path: FilePath) -> Json:
    entries = archive.infolist()
    is_plain_zip = all(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries)
    if _HEADER not in archive.namelist() or not is_plain_zip:
        raise KdriftError(f"{path} is a zip file, but not a kdrift-nb snapshot. Snapshot.save writes those.")
    if sum(entry.file_size for entry in entries) > limits.SNAPSHOT_BYTES:
        raise KdriftError(f"{path} unpacks to more than the limit of {limits.SNAPSHOT_BYTES >> 30} GiB.")
    header: Json = orjson.loads(archive.read(_HEADER))
    if header["format"] > FORMAT:
        raise KdriftError(
            f"{path} has snapshot format {header['format']}, which is newer than this kdrift-nb reads ({FORMAT}). "
            "Upgrade kdrift-nb."
        )
    return header


def _read_lines(archive: zipfile.ZipFile, name: str, count: int) -> tuple[bytes, ...]:
    with io.BufferedReader(archive.open(name), 2**20) as member:  # type: ignore[type-var]
        lines = tuple(line.rstrip(b"\n") for line in member)
    if len(lines) != count:
        raise ValueError("a record is missing")
    return lines


def _kind_schema(source: str, reason: str, root: str | None) -> KindSchema:
    return KindSchema(SchemaSource(source), of_type(str, reason), of_type(str | None, root))


def _notice(resource: str | None, path: str | None, code: str, message: str) -> Notice:
    return Notice(of_type(str | None, resource), of_type(str | None, path), Code(code), of_type(str, message))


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


def demo(stage: Stage = "drifted") -> Snapshot:
    """A snapshot recorded from the sandbox's shop: as it was deployed, after a hotfix, or after a week of edits.

    "terraform" is a snapshot of another part of the shop, from a Terraform plan. "inventory" is the drifted shop
    with an inventory of its cluster.

    >>> import kdrift_nb as kd
    >>> kd.demo("deployed").audit().status
    'in-sync'
    """
    if stage not in get_args(Stage):
        raise KdriftError(f"The demo's stages are {', '.join(map(repr, get_args(Stage)))}, not {stage!r}.")
    with resources.as_file(resources.files(__package__) / "demo" / f"{stage}.kdrift") as path:
        return load(path)


def demos_before(stage: str) -> list[Snapshot]:
    """The earlier snapshots of the same part of the shop."""
    earlier: dict[str, list[Any]] = {"hotfixed": ["deployed"], "drifted": ["deployed", "hotfixed"]}
    return [demo(one) for one in earlier.get(stage, [])]
