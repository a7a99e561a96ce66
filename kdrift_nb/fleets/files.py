"""One context's files under `out`, which other runs may be writing too. docs/fleet.md has the layout."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import locked, written_atomically

FRAMES = ("resources", "fields", "drift", "replacements", "warnings", "schemas")
_NAME_BYTES = 255 - len("context=")  # File systems allow 255 bytes in a name.
_DIGEST_CHARACTERS = 16


def file_name(context: str) -> str:
    """The context's name, percent-encoded as far as it fits. Only one that is cut does not decode to the context."""
    encoded = quote(context, safe="")
    if len(encoded) <= _NAME_BYTES:
        return encoded
    # A letter outside ASCII takes a third of the room as it is.
    pieces = [character if character.isalpha() else quote(character, safe="") for character in context]
    if len("".join(pieces).encode()) <= _NAME_BYTES:
        return "".join(pieces)
    ending = "-" + hashlib.sha256(context.encode()).hexdigest()[:_DIGEST_CHARACTERS]
    start = ""
    for piece in pieces:
        if len((start + piece + ending).encode()) > _NAME_BYTES:
            break
        start += piece
    return start + ending


class ContextFiles:
    def __init__(self, out: Path, context: str) -> None:
        name = file_name(context)
        self._out = out
        self.snapshot = out / "snapshots" / f"{name}.kdrift"
        self._partitions = {frame: out / frame / f"context={name}" for frame in FRAMES}

    def replace(self, snapshot: bytes, parquet_by_frame: Mapping[str, bytes]) -> None:
        with locked(self._out):  # So that a context's files are all of one run.
            _write(self.snapshot, snapshot, private=True)
            for frame, partition in self._partitions.items():
                _write(partition / "part.0.parquet", parquet_by_frame[frame], private=False)

    def remove(self) -> list[Path]:
        """Removes what it can, and returns what is still there."""
        with locked(self._out):
            with contextlib.suppress(OSError):
                self.snapshot.unlink()
            for partition in self._partitions.values():
                shutil.rmtree(partition, ignore_errors=True)
            return [path for path in (self.snapshot, *self._partitions.values()) if os.path.lexists(path)]


def _write(path: Path, data: bytes, *, private: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot make the folder {path.parent}: {error.strerror}.") from None
    with written_atomically(path, private=private) as file:
        file.write(data)
