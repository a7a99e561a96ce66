"""Reads and writes the user's files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise KdriftError(f"Expected the path of a file or folder, but this is of type {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def read_bytes(path: FilePath) -> bytes:
    try:
        with as_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # A pipe has none.
            data = b"" if size > limits.FILE_BYTES else file.read((size or limits.FILE_BYTES) + 1)
    except OSError as error:
        raise KdriftError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if max(size, len(data)) > limits.FILE_BYTES:
        raise KdriftError(f"{path} is larger than the limit of {limits.FILE_BYTES >> 20} MiB. Split it.")
    return data


@contextlib.contextmanager
def written_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole, and that its owner alone can read."""
    target = Path(os.path.realpath(as_path(path)))
    try:
        if target.exists() and not target.is_file():
            raise KdriftError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".kdrift-")
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot write {path}: {error.strerror or error}.") from None
