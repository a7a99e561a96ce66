"""The `repo` and `revision` arguments: which clone holds a repository, and which of its commits is audited."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.values import listed
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.gitops.chart_repositories import highest_version, is_exact
from kdrift_nb.sources.gitops.git import Clone, Export, is_commit_id

Repo = FilePath | Mapping[str, FilePath]
Revision = str | Mapping[str, str]
_Value = TypeVar("_Value")
_ANY = ""  # The key of a value that was given with no URL.
_USUAL_BRANCHES = ("main", "master")
_RANGE = re.compile(r"[*^~<>=| ]|\.[xX]\b")
_PIN = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+.*|[0-9a-f]{7,64}")  # A version or a commit, which the clone may lack.


class NotInClone(KdriftError):
    """No clone of the repository was given."""


class LacksCommit(KdriftError):
    """The clone does not have the commit that is deployed."""

    def __init__(self, repository: str, commit: str, *, is_shallow: bool) -> None:
        advice = (
            "The clone is shallow: run `git fetch --unshallow` there, or check it out with `fetch-depth: 0`."
            if is_shallow
            else "Fetch it there."
        )
        super().__init__(
            f"The clone of {repository} that is given as repo has no commit {commit[:12]}, which was last synced. "
            + advice
        )
        self.repository = repository


class NotRenderable(KdriftError):
    """No clone would help: it takes a plugin, jsonnet or a bucket."""


def repository_name(url: str) -> str:
    """`host/path`, which is the same for a repository's HTTPS and SSH URLs, and holds no credential."""
    scheme, _, rest = url.strip().rpartition("://")
    authority, slash, path = rest.partition("/")
    host = authority.rpartition("@")[2]
    host = re.sub(r":[0-9]*$", "", host) if scheme else host.replace(":", "/")
    return re.sub("/+", "/", f"{host}{slash}{path}").rstrip("/").removesuffix(".git").lower()


class Followed(NamedTuple):
    """A Git repository that an application reads."""

    url: str
    synced: str  # The commit that the application has now. Empty if that is not known.
    target: str  # The branch, tag, commit or range of versions that it asks for.
    is_pinned: bool = False  # Its settings say that the target is no branch.

    def asks_as(self, other: "Followed") -> bool:
        return (repository_name(self.url), self.target) == (repository_name(other.url), other.target)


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

    def at(self, revision: Revision) -> Self:
        return self._replace(revisions=_by_repository(revision, "revision", _git_ref))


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
        self._previewed: set[str] = set()  # Those of them that were read at a revision.
        self._files = Once(_files_of)
        self._refs = Once(Clone.refs)
        self._merged_into = Once(self._most_followed)
        self.followers: Callable[[], Iterable[Followed]] = tuple  # What the cluster's applications follow.

    @property
    def has_clones(self) -> bool:
        return bool(self._wanted.clones)

    @property
    def has_revisions(self) -> bool:
        return bool(self._wanted.revisions)

    @staticmethod
    def _remotes_of(folder: Path) -> set[str]:
        if not folder.is_dir():
            raise KdriftError(f"repo: {folder} is not a folder. Name a local clone.")
        return set(map(repository_name, Clone(folder).remote_urls()))

    def revision_for(self, today: Followed | None, after: Followed, *, is_named: bool) -> str | None:
        """The Git ref that an application has after the merge. None if it stays at the commit that it has."""
        name, stays = repository_name(after.url), today is not None and after.asks_as(today)
        if not (clone := self._clone(after.url, after.synced)):
            return None if stays else after.target  # Its export then asks for the clone.
        if revision := self._wanted.revisions.get(name) or self._wanted.revisions.get(_ANY):
            branch, merged_into = self._branch(clone, after), self._merged_into(clone, name)
            if (is_named and stays) or (branch and (branch in merged_into or not merged_into)):
                self._previewed.add(name)
                return revision
        return None if stays else self.ref_of(after)

    def ref_of(self, followed: Followed) -> str:
        """What the target is called in the clone."""
        if not (clone := self._clone(followed.url, followed.synced)):
            return followed.target
        refs, target = self._refs(clone), self._branch(clone, followed) or followed.target
        for name in (f"refs/tags/{target}", f"refs/remotes/origin/{target}"):
            if name in refs:
                return name
        if _RANGE.search(target) or is_exact(target):
            tags = [name.removeprefix("refs/tags/") for name in refs if name.startswith("refs/tags/")]
            return highest_version(tags, target) or target
        return target

    def _branch(self, clone: Clone, followed: Followed) -> str | None:
        """None for a tag, a commit or a range of versions."""
        refs, target = self._refs(clone), followed.target.removeprefix("refs/heads/")

        def has_branch(name: str) -> bool:
            return f"refs/remotes/origin/{name}" in refs or f"refs/heads/{name}" in refs

        if target == "HEAD":
            default = refs.get("refs/remotes/origin/HEAD", "").removeprefix("refs/remotes/origin/")
            return default or next(filter(has_branch, _USUAL_BRANCHES), target)
        if followed.is_pinned or target.startswith("refs/tags/") or f"refs/tags/{target}" in refs:
            return None
        return target if has_branch(target) or not (_RANGE.search(target) or _PIN.fullmatch(target)) else None

    def _most_followed(self, clone: Clone, name: str) -> set[str]:
        """The branch that a revision stands for. Of several with as many followers, all count but for a usual one."""
        own = [one for one in self.followers() if repository_name(one.url) == name and self._branch(clone, one)]
        if len({self._branch(clone, one) for one in own}) > 1:
            own = [one for one in own if is_commit_id(one.synced) and self._commit_of(clone, one.synced)] or own
        counts = Counter(str(self._branch(clone, one)) for one in own)
        most = {branch for branch, count in counts.items() if count == max(counts.values())}
        return most.intersection(_USUAL_BRANCHES) or most

    def note(self, url: str, synced: str) -> None:
        """That an application deploys from this repository, even if nothing of it is rendered."""
        self._clone(url, synced)

    def has(self, url: str, commit: str) -> bool:
        clone = self._clone(url, commit)
        return bool(clone and is_commit_id(commit) and self._commit_of(clone, commit))

    def export(self, url: str, synced: str, revision: str | None = None) -> Export:
        """Of `revision`, or else of the commit that was synced."""
        return self._export(*self._commit(url, synced, revision))

    def files(self, url: str, synced: str, revision: str | None = None) -> dict[str, str]:
        """Each file's id by its path."""
        return self._files(*self._commit(url, synced, revision))

    def changes_any(self, paths: Sequence[str], url: str, synced: str, revision: str | None) -> bool:
        """Whether `revision` differs from the synced commit in one of these files or folders."""
        (clone, before), (_, after) = self._commit(url, synced, None), self._commit(url, synced, revision)
        return clone.differs_at(paths, before, after)

    def newest(self, url: str, synced: str, revisions: list[str]) -> str:
        """The newest commit among those of these that the clone has, or else `synced`."""
        clone = self._clone(url, synced)
        commits = {clone and self._commit_of(clone, revision) for revision in revisions}
        known = sorted(commit for commit in commits if commit)
        return clone.newest(known) if clone and known else synced

    def _commit(self, url: str, synced: str, revision: str | None) -> tuple[Clone, str]:
        clone, name = self._clone(url, synced), repository_name(url)
        if not clone:
            raise NotInClone(f"Give a clone of {name} as repo (--git-repo).")
        if not revision and not is_commit_id(synced):
            advice = "" if self.has_revisions else " Give a revision to compare with."
            raise KdriftError(f"No commit of {name} has been synced.{advice}")
        if commit := self._commit_of(clone, revision or synced):
            return clone, commit
        if not revision:
            raise LacksCommit(name, synced, is_shallow=clone.is_shallow())
        raise KdriftError(f"The clone of {name} that is given as repo has no revision {revision!r}. Fetch it there.")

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
        if name in self._remotes[_ANY] or name in self._found or not self._remotes[_ANY]:
            return True
        return is_commit_id(synced) and self._commit_of(Clone(self._wanted.clones[_ANY]), synced) is not None

    def _exported(self, clone: Clone, commit: str) -> Export:
        return Export.of(clone, commit, Path(tempfile.mkdtemp(dir=self._folder)))

    def unused(self, label: str) -> Loaded:
        """With an argument that no application needs, the audit is not the one that was asked for.

        The command gives its clones and revisions to each of its sources, so it is enough that one source needs them.
        """
        clones, revisions = self._wanted
        used = (self._repo(name) for name in clones if name in self._found or (name == _ANY and self._found))
        read = (self._revision(name) for name in revisions if name in self._previewed or name == _ANY)
        done = Loaded(done=[*used, *(read if self._previewed else ())])
        return Loaded.joined([done, *(one for one in self._errors(label) if one.unchecked[0].unless not in done.done)])

    def _errors(self, label: str) -> Iterator[Loaded]:
        """One for each argument, as if it were unused."""
        clones, revisions = self._wanted
        deployed = f"They deploy from {listed(sorted(self._asked))}." if self._asked else "They name no Git repository."
        lacks_every_clone = not self._found and (bool(self._asked) or _ANY not in clones)
        for name in clones:
            if name != _ANY:
                message = f"repo names {name}, and none of the {label} deploys from it. {deployed} Check the URL."
                yield Loaded.source_error(f"repo {name}", message, self._repo(name))
            elif self._asked:
                message = (
                    f"The clone that is given as repo is of no repository that the {label} deploy from. {deployed} "
                    "If it is of one of these, give it with its URL."
                )
                yield Loaded.source_error(f"repo of {label}", message, self._repo(name))
        for name, revision in revisions.items():
            if name != _ANY:
                message = (
                    f"The revision {revision!r} was not previewed: none of the {label} deploys from a clone of {name}. "
                    f"{deployed} Check the URL, and that repo has its clone."
                )
                yield Loaded.source_error(f"revision of {name}", message, self._revision(name))
            elif not lacks_every_clone:  # Else the error about repo says it.
                message = (
                    f"The revision {revision!r} was not previewed: none of the {label} follows a branch of the clone. "
                    "Audit the applications that do, name one, or give no revision."
                )
                yield Loaded.source_error(f"revision of {label}", message, self._revision(name))

    def _repo(self, name: str) -> str:
        return f"repo {name}={self._wanted.clones[name].resolve()}"

    def _revision(self, name: str) -> str:
        folders = sorted(str(folder.resolve()) for folder in self._wanted.clones.values())
        return f"revision {name or folders}={self._wanted.revisions[name]}"


def _files_of(clone: Clone, commit: str) -> dict[str, str]:
    return {entry.path: entry.object_id for entry in clone.entries(commit)}
