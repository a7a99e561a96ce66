"""Reads and writes the user's files."""

import contextlib
import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import limits

FilePath = str | os.PathLike[str]

STDIN = Path("<stdin>")  # What the command makes of a path of "-".

_LOCK = ".kdrift-lock"
_OWNER_ONLY = 0o600
_EVERYONE = 0o666  # The system takes the umask away from this.


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise KdriftError(f"Expected the path of a file or folder, but this is of type {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def read_bytes(path: FilePath) -> bytes:
    """Reads a file or a pipe, up to the size limit."""
    if path == STDIN:
        data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
        _check_size(path, len(data))
        return data
    try:
        with as_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_size(path, size)
            # A pipe reports a size of 0. Reading one byte more than the limit shows whether it is too long.
            data = file.read((size or limits.FILE_BYTES) + 1)
    except OSError as error:
        raise KdriftError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    _check_size(path, len(data))
    return data


def encoding_of(data: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes and kubectl reads. A byte order mark is no part of the text."""
    return json.detect_encoding(data)


def as_text(data: bytes, name: str) -> str:
    """The one place where a user's bytes become text. `name` is what the error calls them."""
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise KdriftError(f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _check_size(path: FilePath, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise KdriftError(f"{path} is larger than the limit of {limits.FILE_BYTES // 2**20} MiB. Split it.")


def make_folder(path: FilePath) -> Path:
    folder = as_path(path).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot make the folder {path}: {error.strerror}.") from None
    return folder


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kdrift-nb"


class TextOutput(NamedTuple):
    """A kind of report that can be written to a file, and how one that was written earlier is told."""

    what: str
    start: bytes  # A pattern that the first bytes of such a file match.
    ending: str | None = None  # Of a file's name, where no input has it.

    def check_path(self, path: FilePath) -> None:
        check_may_write(path, self.what, self.ending, lambda file: bool(re.match(self.start, file.read(2048))))

    def give(self, text: str, path: FilePath | None) -> str | None:
        """Writes the text to the path. With no path, returns the text."""
        if path is None:
            return text
        self.check_path(path)
        with written_atomically(path) as file:
            file.write(text.encode(errors="backslashreplace"))
        return None


def check_may_write(path: FilePath, what: str, ending: str | None, is_one: Callable[[BinaryIO], bool]) -> None:
    """An output replaces only an empty file or an output of its own kind, so that a slip destroys no input.

    `what` names the kind. A file is of that kind if its name has the `ending`, or `is_one` says so of its content.
    """
    target = real_path(as_path(path))
    try:
        if not target.exists():
            target.parent.stat()  # It raises if the folder is absent.
            return
        if not target.is_file():
            raise _not_a_file(path)
        with target.open("rb") as file:
            if target.suffix == ending or not file.peek(1) or is_one(file):
                return
    except OSError as error:
        raise KdriftError(f"Cannot write {path}: {error.strerror or error}.") from None
    raise KdriftError(f"Cannot write {path}: it is not {what}, and would be lost. Name another file, or remove it.")


def _not_a_file(path: FilePath) -> KdriftError:
    return KdriftError(f"Cannot write {path}: it is a folder or a device. Name a file.")


@contextlib.contextmanager
def written_atomically(path: FilePath, *, private: bool = False) -> Iterator[BinaryIO]:
    """Gives a file that replaces `path` only once it is complete.

    Only its owner can read a `private` file. Any other keeps the mode of the file that it replaces, and a new one
    gets the umask's default.
    """
    target = real_path(as_path(path))
    temporary = target.parent / f".kdrift-{secrets.token_hex(8)}"
    try:
        replaces = target.exists()
        if replaces and not target.is_file():
            raise _not_a_file(path)
        # The file that is replaced may have a strict mode, so its replacement starts with one too.
        mode = _OWNER_ONLY if private or replaces else _EVERYONE
        try:
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if replaces and not private:
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise KdriftError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lets one thread or process at a time change the files in a folder.

    The lock is on a file that is there only meanwhile. A lock on the folder itself would not reach the other machines
    of a network file system. Where there is no lock to be had, as on Windows, the caller goes on without.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            while not _hold(folder / _LOCK, stack):
                stack.close()
        yield


def _hold(path: Path, stack: contextlib.ExitStack) -> bool:
    """Waits for the lock. It is False if the holder before has removed the file, whose lock then keeps nobody out."""
    if sys.platform != "win32":
        import fcntl

        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, _EVERYONE)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not os.path.samestat(os.fstat(descriptor), path.stat()):
                return False
        except FileNotFoundError:
            return False
        except OSError:  # The file system has no locks.
            pass
        stack.callback(_remove, path)  # Before the descriptor is closed.
    return True


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
