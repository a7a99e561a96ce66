"""Fetches charts, OCI artifacts and remote bases with helm, flux and git, under the user's own logins.

The cache has a folder for each digest, which gets its name only once it is whole. So audits can share it with no lock.
"""

import contextlib
import gzip
import hashlib
import os
import re
import tarfile
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urljoin

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import files, limits, programs
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.values import Json, dig
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Reader
from kdrift_nb.sources.gitops.addresses import EXCLUDE_IT, Address, AllowedUrls, NotFetched, without_credentials
from kdrift_nb.sources.gitops.chart_repositories import (
    CHART,
    INDEX_FILE,
    REPOSITORY,
    Entry,
    Index,
    highest_version,
    index_in,
    is_exact,
    users_repositories,
    with_only,
)
from kdrift_nb.sources.gitops.git import OUTSIDE_A_HOOK, Clone, Export, files_below, is_commit_id
from kdrift_nb.sources.helm.program import INSTALL_HELM, any_program

_WEB = ("https", "http")
_OF_GIT = (*_WEB, "ssh", "git")
_DIGEST = re.compile(r"sha256:([0-9a-f]{64})")
_TIMEOUTS = 4  # A fetch is several requests, so it may take this many times what the user gives one.
_TOO_LARGE = f"is larger than the limit of {limits.FETCHED_BYTES >> 20} MiB or {limits.FETCHED_FILES:,} files"
_ADVICE = "Check the URL, the network and your own login. " + EXCLUDE_IT


class RemoteChart(NamedTuple):
    repository: str  # The URL of an index, or an oci:// path to which the name is added.
    name: str
    version: str  # Exact, a range, or in a registry a digest.
    is_insecure: bool = False  # The registry speaks plain HTTP.

    @property
    def is_in_registry(self) -> bool:
        return self.repository.startswith("oci://")

    @property
    def url(self) -> str:
        return f"{self.repository.rstrip('/')}/{self.name}" if self.is_in_registry and self.name else self.repository


class Downloads(NamedTuple):
    """What a render may fetch. All that a deployed commit names is in use, and a previewed one adds nothing to that."""

    fetcher: "Fetcher"
    is_deployed: bool

    def chart(self, chart: RemoteChart) -> Export:
        """Its root is the chart's folder, and its commit is the digest."""
        if self.is_deployed:
            self.fetcher.note(chart)
        self._check(chart.url, ("oci",) if chart.is_in_registry else _WEB)
        return self.fetcher.chart(chart)

    def artifact(self, url: str, reference: str, *, is_insecure: bool = False) -> Export:
        """`reference` is a tag, a digest or a range."""
        self._check(url, ("oci",), is_insecure=is_insecure)
        return self.fetcher.artifact(url, reference, is_insecure)

    def commit(self, url: str, ref: str) -> Export:
        self._check(url, _OF_GIT)
        return self.fetcher.commit(url, ref)

    def file(self, url: str) -> bytes:
        self._check(url, _WEB)
        return self.fetcher.file(url)

    def _check(self, url: str, schemes: Sequence[str], *, is_insecure: bool = False) -> None:
        if self.is_deployed:
            self.fetcher.allowed.note(Address.of(url), is_insecure=is_insecure)
        self.fetcher.allowed.check(Address.of(url), schemes)


class Fetcher:
    """Fetches each thing once. `Downloads` has checked its URL."""

    def __init__(self, allowed: AllowedUrls, folder: Path, reader: Reader) -> None:
        self.allowed = allowed
        self._folder = folder
        self._reader = reader
        self._cache = files.real_path(files.cache_folder() / "fetched")
        self._deployed: set[tuple[Address, str, str]] = set()  # Charts, by repository, name and version.
        self._lock = threading.Lock()
        self._begun = self._ended = 0
        self.users_repositories = Once(users_repositories)
        self.artifact = Once(self._artifact)
        self.commit = Once(self._commit)
        self.file = Once(self._file)
        self._index = Once(self._read_index)
        self._version = Once(lambda url, name, wanted: highest_version(self._index(url).get(name, ()), wanted))
        self._archive = Once(self._pull_archive)
        self._from_registry = Once(self._pull_from_registry)
        self._export = Once(lambda digest: Export.of_folder(self._cache / digest, f"sha256:{digest}"))

    def note(self, chart: RemoteChart) -> None:
        """That the cluster uses this repository, and has this chart deployed if that is named."""
        with contextlib.suppress(NotFetched):
            address = Address.of(chart.repository)
            self.allowed.note(address, is_insecure=chart.is_insecure)
            self._deployed.add((address, chart.name, chart.version.removeprefix("v")))

    def chart(self, chart: RemoteChart) -> Export:
        """A version may be published again, so only one that is deployed is taken from the cache by its name."""
        key = (Address.of(chart.repository), chart.name, chart.version.removeprefix("v"))
        name = self._cache / f"name-{hashlib.sha256(repr(key).encode()).hexdigest()}"
        digest = chart.version.removeprefix("sha256:")
        if key in self._deployed and name.is_file():
            digest = name.read_text(encoding="ascii")
        if not self._has(digest):
            digest = self._from_registry(chart) if chart.is_in_registry else self._from_index(chart)
            if is_exact(chart.version):
                with files.written_atomically(name, private=True) as file:
                    file.write(digest.encode())
        return self._export(digest)

    def _from_index(self, chart: RemoteChart) -> str:
        url, address = chart.repository, Address.of(chart.repository)
        if not (version := self._version(url, chart.name, chart.version or "*")):
            raise NotFetched(f"{address} has no chart {chart.name} of version {chart.version}. Check both.")
        index = self._index(url)

        def link_of(entry: Entry) -> str:
            return urljoin(f"{url.partition('?')[0].rstrip('/')}/", entry.link)

        def is_beside_a_known_one() -> bool:
            """An index often links to another host, which is in use if a deployed chart came from there."""
            deployed = (
                Address.of(link_of(entry)).origin
                for name, entries in index.items()
                for number, entry in entries.items()
                if (address, name, number.removeprefix("v")) in self._deployed
            )
            return link.origin == address.origin or link.origin in deployed

        entry = index[chart.name][version]
        link = Address.of(link_of(entry))
        self.allowed.check(link, (*_WEB, "oci"), is_beside_a_known_one)
        return entry.digest if self._has(entry.digest) else self._archive(url, version, link_of(entry))

    def _read_index(self, url: str) -> Index:
        """Parsing a large index takes seconds, so the cache keeps what is needed of it."""
        with self._staging() as folder:
            self._helm(url, folder, "repo", "update", *with_only(self._login(url), folder))
            if not (folder / INDEX_FILE).is_file():  # Older versions of helm exit with 0 then.
                raise NotFetched(f"Fetching the index of {Address.of(url)} failed. {_ADVICE}")
            data = (folder / INDEX_FILE).read_bytes()
            if not self._has(digest := hashlib.sha256(data).hexdigest()):
                index = index_in(data, f"The index of {Address.of(url)}")
                (folder / "kept").mkdir()
                (folder / "kept/index.json").write_bytes(orjson.dumps(index, default=tuple))
                self._keep(folder / "kept", digest)
        kept = orjson.loads((self._cache / digest / "index.json").read_bytes())
        return {name: {version: Entry(*entry) for version, entry in entries.items()} for name, entries in kept.items()}

    def _login(self, url: str) -> Json:
        same = (one for one in self.users_repositories() if str(dig(one, "url")).rstrip("/") == url.rstrip("/"))
        return next(same, {"url": url})

    def _pull_archive(self, url: str, version: str, link: str) -> str:
        """helm gets an index with this one link, so it can follow no other."""
        with self._staging() as folder:
            flags = [f"--version={version}", *with_only(self._login(url), folder, {version: link})]
            archive, _ = self._pull(link, folder, *flags, f"{REPOSITORY}/{CHART}")
            return self._keep_chart(archive, hashlib.sha256(archive.read_bytes()).hexdigest(), link)

    def _pull_from_registry(self, chart: RemoteChart) -> str:
        is_digest = _DIGEST.fullmatch(chart.version)
        arguments = [f"{chart.url}@{chart.version}"] if is_digest else [f"--version={chart.version or '*'}", chart.url]

        def pull(*flags: str) -> str:
            with self._staging() as folder:
                archive, said = self._pull(chart.url, folder, *flags, *arguments, version=chart.version)
                return self._keep_chart(archive, _digest_in(said, chart.url), chart.url)

        address = Address.of(chart.url)
        if chart.is_insecure and self.allowed.allows_plain_http(address):
            return pull("--plain-http")
        if address.is_loopback:  # flux and docker take plain HTTP there too.
            with contextlib.suppress(NotFetched):
                return pull()
            return pull("--plain-http")
        return pull()

    def _artifact(self, url: str, reference: str, is_insecure: bool) -> Export:
        is_plain = is_insecure and self.allowed.allows_plain_http(Address.of(url))
        flux = partial(self._run, url, install="Put flux on PATH.", version=reference)
        flags = ["--insecure-registry"] if is_plain else []
        with self._staging() as folder:
            if not re.fullmatch(r"\w[\w.-]*|sha256:\w+", reference) or reference.endswith(".x"):
                rows, _ = flux(folder, ["flux", "list", "artifacts", *flags, url])
                tags = re.findall(r"(?m)^\S+:([\w.-]+)\s+sha256:", rows.decode(errors="replace"))
                if not (tag := highest_version(tags, reference)):
                    raise NotFetched(f"{Address.of(url)} has no tag in the range {reference}. Check both.")
                reference = tag
            # A chart has its folder at the top as an artifact, and not as a chart. So the two are kept apart.
            if not self._has(_as_artifact(digest := reference.removeprefix("sha256:"))):
                (output := folder / "kept").mkdir()
                named = f"{url}{'@' if _DIGEST.fullmatch(reference) else ':'}{reference}"
                _, said = flux(folder, ["flux", "pull", "artifact", *flags, f"--output={output}", named])
                for link in [path for path in output.rglob("*") if path.is_symlink()]:
                    link.unlink()
                self._keep(output, _as_artifact(digest := _digest_in(said, url)))
        return Export.of_folder(self._cache / _as_artifact(digest), f"sha256:{digest}")

    def _commit(self, url: str, ref: str) -> Export:
        if not (is_commit_id(commit := ref) and self._has(commit)):
            with self._staging() as folder:
                git = partial(self._run, url, folder, install="Put git on PATH.", version=ref)
                git(["git", "init", "--quiet", "--bare", "--template=", "kept"])
                git(
                    [
                        "git",
                        "--git-dir=kept",
                        "fetch",
                        "--quiet",
                        "--depth=1",
                        "--no-tags",
                        "--",
                        url,
                        f"{ref}:refs/kept",
                    ]
                )
                commit = Clone(folder / "kept").commit_of("refs/kept") or ""
                self._keep(folder / "kept", commit)
        clone = Clone(self._cache / commit)
        sizes = [entry.size for entry in clone.entries(commit)]
        _check_size(sizes, url)
        return Export.of(clone, commit, Path(tempfile.mkdtemp(dir=self._folder))).whole()._replace(origins={})

    def _file(self, url: str) -> bytes:
        with self._staging() as folder:  # helm saves whatever a URL gives, and with no repository it sends no login.
            return self._pull(url, folder, f"--repository-config={folder / 'none'}", url)[0].read_bytes()

    def _pull(self, url: str, folder: Path, *arguments: str, version: str = "") -> tuple[Path, str]:
        """The file, and what helm said."""
        (into := folder / "pulled").mkdir()
        said = self._helm(url, folder, "pull", f"--destination={into}", *arguments, version=version)
        return files_below(into)[0], said

    def _helm(self, url: str, folder: Path, *arguments: str, version: str = "") -> str:
        output, said = self._run(url, folder, [any_program(), *arguments], install=INSTALL_HELM, version=version)
        return output.decode(errors="replace") + said

    def _run(self, url: str, folder: Path, command: list[str], *, install: str, version: str) -> tuple[bytes, str]:
        """The program's output and its stderr. It works in `folder`, which is watched."""
        address = Address.of(url)
        said: list[str] = []
        passwords = [dig(one, "password") for one in self.users_repositories()] if install == INSTALL_HELM else []

        def guard(memory: int) -> None:
            if memory > limits.FETCH_MEMORY_BYTES:
                raise KdriftError(f"{address} {_TOO_LARGE}.")
            _check_size(_sizes_below(folder), url)

        own = {"HELM_NO_PLUGINS": "1", "HELM_DEBUG": None, "HELM_CONTENT_CACHE": str(folder), "KUBECONFIG": os.devnull}
        try:
            with self._counted():
                output = programs.run(
                    command,
                    what=f"Fetching {address} {version}".strip(),
                    install=install,
                    env=OUTSIDE_A_HOOK | own | {"GIT_TERMINAL_PROMPT": "0"},
                    folder=folder,
                    scrub=lambda text: scrub_message(without_credentials(text.replace(str(folder), ".")), passwords),
                    watch=said.append,
                    seconds=_TIMEOUTS * self._reader.timeout,
                    guard=guard,
                    quotes_output=True,
                )
            guard(0)
        except KdriftError as error:
            raise NotFetched(f"{error}\n{_ADVICE}") from None
        return output, "".join(said)

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        def add(begun: int, ended: int) -> None:
            with self._lock:
                self._begun, self._ended = self._begun + begun, self._ended + ended
                self._reader.draw("Fetching", self._ended, self._begun)

        add(1, 0)
        try:
            yield
        finally:
            add(0, 1)

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Path]:
        """A folder in the cache, so that a part of it can be kept by renaming that."""
        try:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            staging = tempfile.TemporaryDirectory(prefix="partial-", dir=self._cache)
        except OSError as error:
            raise NotFetched(f"Cannot write in kdrift-nb's cache: {error.strerror}. Set XDG_CACHE_HOME.") from None
        with staging as name:
            yield Path(name)

    def _has(self, digest: str) -> bool:
        return is_commit_id(digest) and (self._cache / digest).is_dir()

    def _keep(self, folder: Path, digest: str) -> None:
        try:
            folder.rename(self._cache / digest)
        except OSError:
            if not self._has(digest):  # Else another audit was first.
                raise

    def _keep_chart(self, archive: Path, digest: str, url: str) -> str:
        unpack(archive, archive.parent / "kept", str(Address.of(url)), lambda path: path.parts[1:])
        self._keep(archive.parent / "kept", digest)
        return digest


def unpack(
    archive: Path, folder: Path, name: str, place: Callable[[PurePosixPath], Sequence[str]] = lambda path: path.parts
) -> None:
    """Only its plain files. `place` gives the steps of each below `folder`."""
    count = size = 0
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tarfile.open(archive, "r:gz") as members:
            for member in members:
                count, size = count + 1, size + member.size
                if count > limits.FETCHED_FILES or size > limits.FETCHED_BYTES:
                    raise NotFetched(f"{name} {_TOO_LARGE} when it is unpacked. {EXCLUDE_IT}")
                path = PurePosixPath(member.name)
                if path.is_absolute() or ".." in path.parts:
                    raise NotFetched(f"{name} has a path that leads out of the archive. {EXCLUDE_IT}")
                if member.isfile() and (steps := place(path)) and (content := members.extractfile(member)):
                    folder.joinpath(*steps[:-1]).mkdir(parents=True, exist_ok=True)
                    folder.joinpath(*steps).write_bytes(content.read())
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
        raise NotFetched(f"{name} is not a whole .tgz archive. Check the URL.") from None


def _sizes_below(folder: Path) -> list[int]:
    sizes = []
    for file in files_below(folder):
        with contextlib.suppress(OSError):  # The program may have removed it meanwhile.
            sizes.append(file.lstat().st_size)
    return sizes


def _check_size(sizes: list[int], url: str) -> None:
    if sum(sizes) > limits.FETCHED_BYTES or len(sizes) > limits.FETCHED_FILES:
        raise NotFetched(f"{Address.of(url)} {_TOO_LARGE}.")


def _digest_in(said: str, url: str) -> str:
    if not (found := _DIGEST.findall(said)):
        raise NotFetched(f"Fetching {Address.of(url)} gave no digest. Use a newer helm or flux.")
    return str(found[-1])


def _as_artifact(digest: str) -> str:
    return hashlib.sha256(f"artifact {digest}".encode()).hexdigest()
