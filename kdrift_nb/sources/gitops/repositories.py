"""The `repo` and `revision` arguments: which clone holds a repository, and which of its commits is audited."""

import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.io.once import Once
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.gitops.export import Export
from kdrift_nb.sources.gitops.git import Clone, is_commit_id

Repo = FilePath | Mapping[str, FilePath]
Revision = str | Mapping[str, str]
_Value = TypeVar("_Value")
_ANY = ""  # The key of a value that was given with no URL.


class NotInClone(KdriftError):
    """No clone of the repository was given."""


class NotRenderable(KdriftError):
    """No clone would help: it takes a plugin, jsonnet, or something that is not in Git."""


def repository_name(url: str) -> str:
    """`host/path`, which is the same for a repository's HTTPS and SSH URLs, and holds no credential."""
    scheme, _, rest = url.strip().rpartition("://")
    authority, slash, path = rest.partition("/")
    host = authority.rpartition("@")[2]
    host = re.sub(r":[0-9]*$", "", host) if scheme else host.replace(":", "/")
    return re.sub("/+", "/", f"{host}{slash}{path}").rstrip("/").removesuffix(".git").lower()


class Wanted(NamedTuple):
    """The arguments, each by repository name."""

    clones: dict[str, Path]
    revisions: dict[str, str]

    @classmethod
    def of(cls, repo: Repo | None, revision: Revision | None) -> Self:
        wanted = cls(_by_repository(repo, "repo", as_path), _by_repository(revision, "revision", _git_ref))
        if wanted.revisions and not wanted.clones:
            raise KdriftError("A revision is read from a clone. Give repo (--git-repo) too.")
        return wanted


def _by_repository(given: Any, what: str, checked: Callable[[Any], _Value]) -> dict[str, _Value]:
    if not isinstance(given, Mapping):
        return {} if given is None else {_ANY: checked(given)}
    if not all(isinstance(url, str) and url.strip() for url in given):
        raise KdriftError(f"The keys of {what} are the URLs of repositories.")
    return {repository_name(url): checked(value) for url, value in given.items()}


def _git_ref(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or not value.strip().isprintable():
        raise KdriftError(f'A revision is a Git ref as text, such as "HEAD" or "main", not {value!r}.')
    return value.strip()


class Repositories:
    """Exports each commit once, into `folder`, for all the applications that need it."""

    def __init__(self, wanted: Wanted, folder: Path) -> None:
        self._wanted = wanted
        self._folder = folder
        self._remotes = {key: self._remotes_of(path) for key, path in wanted.clones.items()}
        self._commit_of = Once(Clone.commit_of)
        self._export = Once(self._exported)
        self._asked: set[str] = set()  # The repositories that applications deploy from.
        self._found: set[str] = set()  # Those of them that have a clone.

    @property
    def has_clones(self) -> bool:
        return bool(self._wanted.clones)

    @property
    def has_revisions(self) -> bool:
        return bool(self._wanted.revisions)

    @staticmethod
    def _remotes_of(folder: Path) -> set[str]:
        if not folder.is_dir():
            raise KdriftError(f"repo: {folder} is not a folder. Name a local clone: kdrift-nb fetches nothing.")
        return set(map(repository_name, Clone(folder).remote_urls()))

    def previewed(self, url: str, synced: str) -> str | None:
        """The Git ref that was asked for, if this repository has a clone."""
        revisions = self._wanted.revisions
        revision = revisions.get(repository_name(url)) or revisions.get(_ANY)
        return revision if revision and self._clone(url, synced) else None

    def export(self, url: str, synced: str, revision: str | None = None) -> Export:
        """Of `revision`, or else of the commit that was synced."""
        clone, name = self._clone(url, synced), repository_name(url)
        if not clone:
            raise NotInClone(f"Give a clone of {name} as repo (--git-repo).")
        if not revision and not is_commit_id(synced):
            raise KdriftError(f"No commit of {name} has been synced. Give a revision to compare with.")
        commit = self._commit_of(clone, revision or synced)
        if not commit:
            what = f"revision {revision!r}" if revision else f"commit {synced[:12]}, which was last synced"
            raise KdriftError(f"The clone of {name} that is given as repo has no {what}. Fetch it there.")
        return self._export(clone, commit)

    def _clone(self, url: str, synced: str) -> Clone | None:
        name, clones = repository_name(url), self._wanted.clones
        self._asked.add(name)
        folder = clones.get(name) or (clones[_ANY] if self._is_the_only_clones(name, synced) else None)
        if folder:
            self._found.add(name)
        return Clone(folder) if folder else None

    def _is_the_only_clones(self, name: str, synced: str) -> bool:
        """A clone of a mirror or a fork has another URL, and the commit all the same."""
        if _ANY not in self._remotes:
            return False
        if name in self._remotes[_ANY] or not self._remotes[_ANY]:
            return True
        return is_commit_id(synced) and self._commit_of(Clone(self._wanted.clones[_ANY]), synced) is not None

    def _exported(self, clone: Clone, commit: str) -> Export:
        return Export.of(clone, commit, Path(tempfile.mkdtemp(dir=self._folder)))

    def unused(self, label: str) -> Loaded:
        """An argument that no application needed. If that goes for every clone, the audit is not the one asked for."""
        if self._wanted.clones and self._asked and not self._found:
            deployed = ", ".join(sorted(self._asked))
            return Loaded.source_error(
                f"repo of {label}",
                f"No clone that is given as repo is of a repository that they deploy from: {deployed}. "
                "If one is, give it with its URL.",
            )
        messages = [
            f"{what}: none of {label} deploys from a clone of {name}."
            for what, given in (("repo", self._wanted.clones), ("revision", self._wanted.revisions))
            for name in sorted(given.keys() - self._found - {_ANY})
        ]
        return Loaded.joined(Loaded.warning(Code.UNUSED_RULE, message) for message in messages)
