"""`kd.project`: one definition of the audit, for notebooks, the command and CI."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdrift_nb.api import settings
from kdrift_nb.api.settings import PROJECT_VARIABLE, Settings
from kdrift_nb.api.source_entries import of_applications, path_from
from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.collection.collect import collect
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import runtime
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, as_path, make_folder
from kdrift_nb.rules.fail_on import FailOn
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.archive import DEMO_LOG, demo, demos_before, load
from kdrift_nb.snapshot.provenance import provenance_of, remember
from kdrift_nb.snapshot.snapshot import Snapshot
from kdrift_nb.sources.base import Source
from kdrift_nb.sources.inventory import InventorySource

if TYPE_CHECKING:
    import pandas as pd

    from kdrift_nb.api.audit import Audit
    from kdrift_nb.api.fleet import Fleet


FILE_NAME = "kdrift.yaml"
_SNAPSHOTS = "snapshots"


class NothingToAudit(KdriftError):
    """There is no project file, and no variable or argument stands for one."""


class Project:
    """What to audit, where, and under which rules. `kd.project` makes one.

    >>> import kdrift_nb as kd
    >>> kd.project(demo="deployed").audit().status
    'in-sync'
    """

    def __init__(self, folder: Path, chosen: Settings) -> None:
        self._folder = folder
        self._settings = chosen

    @property
    def folder(self) -> Path:
        """The folder of the project file. With no file, it is the working folder.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed").folder.is_dir()
        True
        """
        return self._folder

    @property
    def sources(self) -> list[Source]:
        """For `kd.collect` and `kd.fleet`. There are none where a snapshot or the demo stands for them.

        >>> import kdrift_nb as kd
        >>> len(kd.project(manifests="deploy/", helm="shop").sources)
        2
        """
        return list(self._settings.sources)

    @property
    def has_applications(self) -> bool:
        """Whether one of its sources is `argocd` or `flux`. Only such a project takes a revision.

        >>> import kdrift_nb as kd
        >>> kd.project(argocd="shop").has_applications, kd.project(manifests="deploy/").has_applications
        (True, False)
        """
        return any(map(of_applications, self._settings.sources))

    @property
    def rules(self) -> Rules:
        """The rules file, as it is now.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed").rules.ignore
        ()
        """
        return sum(map(Rules.from_file, self._settings.rules), Rules())

    @property
    def fail_on(self) -> tuple[str, ...]:
        """For `audit.check`.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed", fail_on="replace,delete").fail_on
        ('replace', 'delete')
        """
        return tuple(condition.value for condition in self._settings.fail_on or [FailOn.DRIFT])

    @property
    def baseline(self) -> Path | None:
        """For `audit.check`: the file of an earlier snapshot.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed", baseline="last.kdrift").baseline.name
        'last.kdrift'
        """
        return self._settings.baseline

    def log(self) -> "pd.DataFrame | None":
        """Reads the project's audit logs, for `snapshot.audit(log=...)`. The demo's stage "inventory" comes with one.

        >>> import kdrift_nb as kd
        >>> "night-shift" in kd.project(demo="inventory").log()["user"].values
        True
        """
        from kdrift_nb.results.audit_log import audit_log

        files = self._settings.audit_log or ([DEMO_LOG] if self._settings.demo == "inventory" else [])
        return audit_log(*files) if files else None

    def collect(self, *more: Source, **options: Any) -> Snapshot:
        """Collects the sources and `more`, or opens what stands for them. `options` go to `kd.collect`, and win.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed").collect().context
        'sandbox'
        """
        chosen = self._settings
        if chosen.sources:
            snapshot = collect(*chosen.sources, *more, **chosen.options_with(options))
        else:
            snapshot = self._open(options.get("context", chosen.options.get("context")))
            for source in more:  # A snapshot's own inventory is all that can stand for a further source.
                if not (isinstance(source, InventorySource) and snapshot.contents.inventory):
                    raise KdriftError(
                        f"A cluster is needed for {source.label}, but the project audits {self._subject()}."
                    )
        own = provenance_of(snapshot)._replace(
            rules_file=rules_file_of(self), log_files=chosen.audit_log, folder=self.folder
        )
        return remember(snapshot, own)

    def audit(self, *more: Source, **options: Any) -> "Audit":
        """Collects, and judges under the project's rules and with its audit log.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="hotfixed").audit().status
        'drifted'
        """
        rules = self.rules  # A mistake in these shows before the wait for the cluster.
        return self.collect(*more, **options).audit(rules, log=self.log())

    def history(self, **options: Any) -> list["Audit"]:
        """Collects, saves that in the folder `snapshots`, and audits each one there of that cluster, oldest first.

        >>> import kdrift_nb as kd
        >>> [audit.status for audit in kd.project(demo="hotfixed").history()]
        ['in-sync', 'drifted']
        """
        rules, snapshot, folder = self.rules, self.collect(**options), self.folder / _SNAPSHOTS
        if self._settings.demo:
            snapshots = [*demos_before(self._settings.demo), snapshot]
        else:
            if self._settings.sources:
                keep(snapshot, folder)
            snapshots = _of_the_same_cluster(snapshot, folder)
        return [one.audit(rules) for one in snapshots]

    def fleet(self, contexts: Iterable[str] = (), *, out: FilePath, **options: Any) -> "Fleet":
        """`kd.fleet` with the project's sources, rules and options. With no `contexts`, it has the project's one.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="hotfixed").fleet(out="audits").clusters["status"].to_dict()
        {'sandbox': 'drifted'}
        """
        from kdrift_nb.api.fleet import fleet, fleet_of_one

        names = texts(contexts, "contexts")
        if not self._settings.sources:
            if names:
                raise KdriftError(f"Contexts are named, but the project audits {self._subject()}.")
            return fleet_of_one(self.collect(), out, self.rules)
        options = self._settings.options_with(options)
        own = options.pop("context", None)
        names = names or (own or choose_context(options.get("kubeconfig"), None).name,)
        return fleet(*self._settings.sources, contexts=names, out=out, rules=self.rules, **options)

    def _open(self, context: str | None) -> Snapshot:
        stage: Any = self._settings.demo
        snapshot = load(self._settings.snapshot) if self._settings.snapshot else demo(stage)
        if context and (stage or context != snapshot.context):
            raise KdriftError(f"The context {context!r} is named, but the project audits {self._subject()}.")
        return snapshot

    def _subject(self) -> str:
        chosen = self._settings
        if chosen.demo:
            return f"the recorded demo ({chosen.demo}), and no cluster of yours"
        if chosen.snapshot:
            return f"the snapshot {chosen.snapshot.name}"
        context = chosen.options.get("context")
        where = f"context {context}" if context else "the kubeconfig's current context"
        return f"{', '.join(source.label for source in chosen.sources)} in {where}"

    def __repr__(self) -> str:
        rules = ", ".join(path.name for path in self._settings.rules) or "no rules file"
        return f"The project audits {self._subject()}, with {rules}."


def project(path: FilePath | None = None, *, or_demo: str | None = None, **overrides: Any) -> Project:
    """Reads `path`, or the file in KDRIFT_PROJECT, or the nearest kdrift.yaml upward.

    KDRIFT_CONTEXT and the other variables of docs/project.md override the file, and `overrides` override both. These
    are the file's keys, or a source's name with its first argument, and `namespace` for such sources. `or_demo` is the
    stage of the demo to use where there is no file and nothing is named.

    >>> import kdrift_nb as kd
    >>> from pathlib import Path
    >>> _ = Path("kdrift.yaml").write_text("demo: hotfixed")
    >>> kd.project()
    The project audits the recorded demo (hotfixed), and no cluster of yours, with no rules file.
    """
    started_in = runtime.starting_folder()
    file = _find_file(path, started_in)
    chosen = settings.from_file(file) if file else Settings()
    chosen = chosen.overridden_by(settings.from_environment(started_in))
    from_arguments = settings.from_arguments(overrides, started_in)
    chosen = chosen.overridden_by(from_arguments)
    if not chosen.names_a_subject:
        if file:
            raise KdriftError(f"{file} names nothing to audit. Give it sources, a snapshot or a demo.")
        if not or_demo or "context" in chosen.options:
            raise NothingToAudit(
                f"Nothing to audit: there is no {FILE_NAME} in {Path.cwd()} or above it. "
                "`kdrift-nb init` writes one, and KDRIFT_SNAPSHOT names a saved snapshot."
            )
        chosen = replace(chosen, demo=or_demo)
    chosen = chosen.with_revision_used(keep_own=bool(from_arguments.sources))
    return Project(file.parent if file else Path.cwd(), chosen)


def rules_file_of(project: Project) -> Path | None:
    """The one to which decisions are added."""
    return project._settings.rules[-1] if project._settings.rules else None


def nearest_file(folders: Iterable[Path]) -> Path | None:
    """The first project file in or above any of these folders."""
    for folder in (above for start in folders for above in (start, *start.parents)):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
        if (folder / "kdrift.yml").is_file():  # Passing over it could lead to another project's file.
            raise KdriftError(f"Rename {folder / 'kdrift.yml'} to {FILE_NAME}.")
    return None


def _find_file(path: FilePath | None, started_in: Path) -> Path | None:
    if path is not None:
        named = as_path(path).absolute()
    elif variable := os.environ.get(PROJECT_VARIABLE):
        named = path_from(started_in, variable)
    else:
        return nearest_file([Path.cwd(), started_in])
    return named / FILE_NAME if named.is_dir() else named


def keep(snapshot: Snapshot, folder: Path) -> None:
    snapshot.save(make_folder(folder) / f"{snapshot.taken_at:%Y%m%dT%H%M%S.%fZ}.kdrift")


def _of_the_same_cluster(snapshot: Snapshot, folder: Path) -> list[Snapshot]:
    """This snapshot and those in the folder, oldest first. A file's name does not tell its time."""
    saved = (load(file) for file in folder.glob("*.kdrift"))
    by_time = {one.taken_at: one for one in saved if _is_same_cluster(one, snapshot)}
    by_time[snapshot.taken_at] = snapshot
    return [by_time[time] for time in sorted(by_time)]


def _is_same_cluster(one: Snapshot, other: Snapshot) -> bool:
    """A context's name can outlive its cluster, and two people can have two names for one cluster."""
    uids = one.contents.cluster.uid, other.contents.cluster.uid
    return uids[0] == uids[1] if all(uids) else one.context == other.context
