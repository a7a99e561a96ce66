"""`Snapshot`, the ways to open one, and the one answer to what counts as a snapshot in an argument."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.records import Notice
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot import archive
from kdrift_nb.snapshot.contents import Collected

if TYPE_CHECKING:
    from kdrift_nb.api.audit import Audit
    from kdrift_nb.results.result import Result

SnapshotLike: TypeAlias = "Snapshot | Audit | FilePath"
Stage = Literal["deployed", "hotfixed", "drifted", "terraform", "inventory"]

_DEMO_FOLDER = Path(archive.__file__).parent / "demo"
DEMO_LOG = _DEMO_FOLDER / "audit.log.gz"  # The sandbox's, up to the stage "inventory".
_EARLIER_STAGES: dict[str, list[Stage]] = {"hotfixed": ["deployed"], "drifted": ["deployed", "hotfixed"]}


class NewestResult:
    """The last result of a snapshot or of its second looks, while somebody holds it. The next audit builds on it."""

    def __init__(self) -> None:
        self.get: Callable[[], Result | None] = lambda: None

    def set(self, result: "Result") -> None:
        self.get = weakref.ref(result)


@dataclass(frozen=True, repr=False)
class Provenance:
    """How a snapshot was made in this process. It is neither saved nor pickled, since sources can hold secrets."""

    again: Callable[[Collected], Collected] | None = None  # Takes a second look in the same way.
    rules_file: Path | None = None  # The project's.
    rules: Rules | None = None  # As the project read them for its audit.
    read_rules: Callable[[], Rules] | None = None
    log_files: tuple[Path, ...] = ()  # The project's audit logs.
    folder: Path = Path()  # Where the names of the source files start.
    notices: tuple[Notice, ...] = ()  # What the project has to say in each audit's warnings.
    newest: NewestResult = field(default_factory=NewestResult)


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot(Collected):
    """What one collection saw, with its secrets hidden. `collect` and `load` make one. Auditing it needs no cluster.

    >>> import kdrift_nb as kd
    >>> kd.demo().context
    'sandbox'
    """

    provenance: Provenance = field(default_factory=Provenance)  # Not public.

    def audit(self, rules: Rules | None = None, *, log: Any = None) -> "Audit":
        """Judges every resource.

        Parameters
        ----------
        rules : the differences that are accepted.
        log : the frame that `kd.audit_log` gives. With it, the audit names who wrote each difference.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit(kd.Rules(computed_fields=["spec.replicas"])).status
        'drifted'
        """
        from kdrift_nb.api.audit import Audit

        return Audit(self, rules, log=log)

    def save(self, path: FilePath) -> None:
        """Writes the file `path` for `load`, atomically. Only its owner can read it.

        >>> import kdrift_nb as kd
        >>> kd.demo().save("shop.kdrift")
        >>> kd.load("shop.kdrift").context
        'sandbox'
        """
        archive.write(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.context, self.server_version, self.taken_at, self.contents)

    def __repr__(self) -> str:
        return (
            f"Snapshot of {self.context!r} (Kubernetes {self.server_version}), {len(self.contents.lines):,} resources, "
            f"taken {self.taken_at:%Y-%m-%d %H:%M:%S} UTC. Call .audit() for the verdict."
        )

    def _repr_html_(self) -> str:
        from kdrift_nb.render.html import plain

        return plain(repr(self))


def with_provenance(collected: Collected, provenance: Provenance) -> Snapshot:
    return Snapshot(collected.context, collected.server_version, collected.taken_at, collected.contents, provenance)


def load(path: FilePath) -> Snapshot:
    """Opens the file `path`, which `Snapshot.save` wrote in this release or an earlier one. It runs nothing from it.

    >>> import kdrift_nb as kd
    >>> kd.demo().save("shop.kdrift")
    >>> kd.load("shop.kdrift").audit().status
    'drifted'
    """
    return with_provenance(archive.read(path), Provenance())


def demo(stage: Stage = "drifted") -> Snapshot:
    """A snapshot recorded from the sandbox's shop.

    Parameters
    ----------
    stage : "deployed" is the shop as it was deployed, "hotfixed" after a hotfix, and "drifted" after a week of edits.
        "inventory" is the drifted shop with an inventory of its cluster. "terraform" is another part, from a plan.

    >>> import kdrift_nb as kd
    >>> kd.demo("deployed").audit().status
    'in-sync'
    """
    if stage not in get_args(Stage):
        raise KdriftError(f"The demo's stages are {', '.join(map(repr, get_args(Stage)))}, not {stage!r}.")
    return load(_DEMO_FOLDER / f"{stage}.kdrift")


def demos_before(stage: str) -> list[Snapshot]:
    """The earlier snapshots of the same part of the shop."""
    return list(map(demo, _EARLIER_STAGES.get(stage, [])))


def as_snapshot(given: Any, what: str) -> Snapshot:
    """Every argument that takes a snapshot also takes an audit or a file. `what` names the argument in errors."""
    if isinstance(given, str | os.PathLike):
        return load(given)
    snapshot = getattr(given, "snapshot", given)  # An audit has one.
    if not isinstance(snapshot, Snapshot):
        raise KdriftError(f"{what} is a snapshot, an audit or a file's path, not a {type(given).__name__}.")
    return snapshot
