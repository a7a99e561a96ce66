"""`kd.project`: one definition of the audit, for notebooks, the command and CI."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdrift_nb.api.collect import collect
from kdrift_nb.api.settings import (
    HIDDEN,
    PROJECT_VARIABLE,
    Settings,
    combined,
    from_arguments,
    from_environment,
    from_file,
    from_options,
)
from kdrift_nb.api.snapshot import DEMO_LOG, Snapshot, as_snapshot, demo, demos_before, load, with_provenance
from kdrift_nb.api.source_entries import of_applications, path_from
from kdrift_nb.cluster.contexts import choose_context
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import runtime
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath, as_path, make_folder
from kdrift_nb.model.markers import PLACEHOLDERS, is_digest
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import Notice
from kdrift_nb.model.values import scalars
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.gather import marked_values
from kdrift_nb.rules.fail_on import FailOn
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.contents import is_same_cluster
from kdrift_nb.sources.base import Source
from kdrift_nb.sources.inventory import InventorySource

if TYPE_CHECKING:
    import pandas as pd

    from kdrift_nb.api.audit import Audit
    from kdrift_nb.api.fleet import Fleet


FILE_NAME = "kdrift.yaml"
_SNAPSHOTS = "snapshots"


class NothingToAudit(KdriftError):
    """Neither a project file, nor a variable or an argument, names sources, a snapshot or the demo."""


class Project:
    """What to audit, where, and under which rules. `kd.project` makes one.

    >>> import kdrift_nb as kd
    >>> kd.project(demo="deployed").audit().status
    'in-sync'
    """

    def __init__(self, file: Path | None, origins: Sequence[Settings]) -> None:
        self._folder = file.parent if file else Path.cwd()
        self._origins = origins
        self._settings = combined(origins)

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
    def context(self) -> str | None:
        """The kubeconfig context that it names. None stands for the current one.

        >>> import kdrift_nb as kd
        >>> kd.project(manifests="deploy/", context="prod").context
        'prod'
        """
        return self._settings.context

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
        return rules_of(self._settings)

    @property
    def rules_file(self) -> Path | None:
        """The rules file to which `kdrift-nb accept` and the explorer add: the last one that the project names.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed", rules=["shared.yaml", "own.yaml"]).rules_file.name
        'own.yaml'
        """
        return self._settings.rules[-1] if self._settings.rules else None

    @property
    def fail_on(self) -> tuple[str, ...]:
        """For `audit.check`.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed", fail_on="replace,delete").fail_on
        ('replace', 'delete')
        """
        return tuple(condition.value for condition in self._settings.fail_on or [FailOn.DRIFT])

    @property
    def baseline(self) -> Path | Snapshot | None:
        """For `audit.check`: an earlier snapshot, or its file.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed", baseline="last.kdrift").baseline.name
        'last.kdrift'
        """
        return self._settings.baseline

    def gate(self) -> dict[str, Any]:
        """The project's `fail_on` and its opened `baseline`, as arguments for `audit.check` and the reports.

        The baseline of the file or of the variable is opened only for the condition `new`, so a first run can save it.

        >>> import kdrift_nb as kd
        >>> project = kd.project(demo="hotfixed", fail_on="delete")
        >>> project.audit().exit_code(**project.gate())
        0
        """
        from kdrift_nb.results.gate import Gate

        is_wanted = FailOn.NEW in self._settings.fail_on or self._origins[-1].baseline
        baseline = as_snapshot(self.baseline, "baseline") if is_wanted and self.baseline else None
        Gate.of(self.fail_on, baseline)  # It refuses `new` with no baseline, before the wait for the cluster.
        return {"fail_on": self.fail_on, "baseline": baseline}

    def check(self, audit: "Audit | Fleet | None" = None, **options: Any) -> None:
        """The project's gate, as the command has it. It raises `DriftError` where the command does not exit with 0.

        Parameters
        ----------
        audit : an audit or a fleet that you have already. By default the project is audited now.
        options : go to `collect`, where there is no `audit`.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="hotfixed", fail_on="replace,delete").check() is None
        True
        """
        __tracebackhide__ = True
        if audit is not None and options:
            raise KdriftError(f"The audit is collected already, so {min(options)} cannot apply. Take it out.")
        gate = self.gate()
        (self.audit(**options) if audit is None else audit).check(**gate)

    def log(self) -> "pd.DataFrame | None":
        """Reads the project's audit logs, for `snapshot.audit(log=...)`. The demo's stage "inventory" comes with one.

        It gives None where there is no log, or the log is that of another context than the audited one.

        >>> import kdrift_nb as kd
        >>> "night-shift" in kd.project(demo="inventory").log()["user"].values
        True
        """
        chosen = self._settings
        if chosen.is_collected and chosen.audit_log:
            return _read_logs(self._log_files(_opened(chosen).context))
        return _read_logs(self._log_files(chosen.context or _current_context(chosen)))

    def collect(self, *more: Source, **options: Any) -> Snapshot:
        """Collects the sources and `more`, or opens what stands for them. `options` go to `kd.collect`, and win.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="deployed").collect().context
        'sandbox'
        """
        chosen = combined([*self._origins, from_options(options)])
        if chosen.is_collected:
            snapshot = _opened(chosen)
            _check_it_is_what_was_asked_for(snapshot, chosen, more)
        else:
            snapshot = collect(*chosen.sources, *more, **chosen.options)
        log_files, notices = self._log_files(snapshot.context), []
        if chosen.audit_log and not log_files:
            message = (
                f"The project's audit log is of another cluster than {snapshot.context!r}, so it names no user here."
            )
            notices.append(Notice(None, None, Code.OUTSIDE_LOG, message))
        own = replace(
            snapshot.provenance,
            rules_file=self.rules_file,
            log_files=log_files,
            folder=chosen.folder,
            notices=tuple(notices),
        )
        return with_provenance(snapshot, own)

    def audit(self, *more: Source, **options: Any) -> "Audit":
        """Does as `collect` with `more` and `options`, and judges under the project's rules and with its audit log.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="hotfixed").audit().status
        'drifted'
        """
        rules = self.rules  # A mistake in these shows before the wait for the cluster.
        snapshot = self.collect(*more, **options)
        own = replace(snapshot.provenance, rules=rules, read_rules=lambda: self.rules)
        return with_provenance(snapshot, own).audit(rules, log=_read_logs(own.log_files))

    def history(self, **options: Any) -> list["Audit"]:
        """Collects with `options`, saves in the folder `snapshots`, and audits each one of that cluster, oldest first.

        >>> import kdrift_nb as kd
        >>> [audit.status for audit in kd.project(demo="hotfixed").history()]
        ['in-sync', 'drifted']
        """
        rules, snapshot, folder = self.rules, self.collect(**options), self.folder / _SNAPSHOTS
        if self._settings.sources:
            snapshot.save(make_folder(folder) / f"{snapshot.taken_at:%Y%m%dT%H%M%S.%fZ}.kdrift")
        saved = demos_before(self._settings.demo) if self._settings.demo else map(load, folder.glob("*.kdrift"))
        # A file's name does not tell its time.
        by_time = {one.taken_at: one for one in (*saved, snapshot) if is_same_cluster(one, snapshot)}
        log = _read_logs(snapshot.provenance.log_files)
        return [with_provenance(by_time[time], snapshot.provenance).audit(rules, log=log) for time in sorted(by_time)]

    def fleet(self, contexts: Iterable[str] = (), *, out: FilePath, **options: Any) -> "Fleet":
        """`kd.fleet` with the project's sources, rules and options. The project's audit log goes to its own context.

        Parameters
        ----------
        contexts : the names of kubeconfig contexts. By default it is the project's one.
        out : the folder for the fleet's files.
        options : go to `kd.fleet`, and win.

        >>> import kdrift_nb as kd
        >>> kd.project(demo="hotfixed").fleet(out="audits").clusters["status"].to_dict()
        {'sandbox': 'drifted'}
        """
        from kdrift_nb.api.fleet import fleet, fleet_of_one

        names = texts(contexts, "contexts")
        if self._settings.is_collected:
            if names:
                raise KdriftError(f"Contexts are named, but the project audits {_subject(self._settings)}.")
            snapshot = self.collect(**options)
            return fleet_of_one(snapshot, out, self.rules, _read_logs(snapshot.provenance.log_files))
        arguments = dict(combined([*self._origins, Settings(options=options)]).options)
        own = arguments.pop("context", None)
        names = names or (own or choose_context(arguments.get("kubeconfig"), None).name,)
        logs = {
            name: _read_logs(files) for name in names if (files := self._log_files(name, is_one_of_many=len(names) > 1))
        }
        arguments = {"rules": self.rules, "logs": logs, **arguments}
        return fleet(*self._settings.sources, contexts=names, out=out, **arguments)

    def _log_files(self, context: str | None, *, is_one_of_many: bool = False) -> tuple[Path, ...]:
        """Those of the project's audit logs that are of this context. Another cluster's would name the wrong people."""
        chosen = self._settings
        if not chosen.audit_log:
            return (DEMO_LOG,) if chosen.demo == "inventory" else ()
        origin = next(origin for origin in reversed(self._origins) if origin.audit_log)
        # A file's log is of what the file audits. Any other is of the context named with it, or else is for this run.
        beside = origin if origin.is_file or origin.context else chosen
        if beside.is_collected:
            return chosen.audit_log if (beside.snapshot, beside.demo) == (chosen.snapshot, chosen.demo) else ()
        if chosen.demo:
            return ()
        own = beside.context or _current_context(chosen)
        return chosen.audit_log if own == context or (own is None and not is_one_of_many) else ()

    def __repr__(self) -> str:
        rules = ", ".join(path.name for path in self._settings.rules) or "no rules file"
        return f"The project audits {_subject(self._settings)}, with {rules}."


def rules_of(chosen: Settings) -> Rules:
    return sum(map(Rules.from_file, chosen.rules), Rules())


def _subject(chosen: Settings) -> str:
    if chosen.demo:
        return f"the recorded demo ({chosen.demo}), and no cluster of yours"
    if isinstance(chosen.snapshot, Snapshot):
        return f"a snapshot of context {chosen.snapshot.context}"
    if chosen.snapshot:
        return f"the snapshot {chosen.snapshot.name}"
    where = f"context {chosen.context}" if chosen.context else "the kubeconfig's current context"
    return f"{', '.join(source.label for source in chosen.sources)} in {where}"


def _opened(chosen: Settings) -> Snapshot:
    stage: Any = chosen.demo
    return demo(stage) if stage else as_snapshot(chosen.snapshot, "snapshot")


def _check_it_is_what_was_asked_for(snapshot: Snapshot, chosen: Settings, more: Iterable[Source]) -> None:
    """For a snapshot that stands for the sources, and so was collected under other settings."""
    if chosen.context and (chosen.demo or chosen.context != snapshot.context):
        raise KdriftError(f"The context {chosen.context!r} is named, but the project audits {_subject(chosen)}.")
    for source in more:  # A snapshot's own inventory is all that can stand for a further source.
        if not (isinstance(source, InventorySource) and snapshot.contents.inventory):
            raise KdriftError(f"A cluster is needed for {source.label}, but the project audits {_subject(chosen)}.")
    patterns = list(map(parse_path, chosen.options.get(HIDDEN, ())))
    for record in snapshot.contents.records() if patterns else ():
        values = scalars(marked_values(record, snapshot.contents.schemas.root(record.ref.gvk), patterns))
        if not all(is_digest(value) or value == "" or value in PLACEHOLDERS for value in values):
            raise KdriftError(
                f"{record.ref} has a sensitive field in clear in {_subject(chosen)}. Fields are hidden only while a "
                "snapshot is collected, so collect it again with these sensitive fields."
            )


def _current_context(chosen: Settings) -> str | None:
    with contextlib.suppress(KdriftError):
        return choose_context(chosen.options.get("kubeconfig"), None).name
    return None


def _read_logs(files: Sequence[Path]) -> "pd.DataFrame | None":
    if not files:
        return None
    from kdrift_nb.results.audit_log import audit_log

    with warnings.catch_warnings(action="ignore"):  # An audit has them among its own.
        return audit_log(*files)


def project(path: FilePath | None = None, *, or_demo: str | None = None, **overrides: Any) -> Project:
    """Reads a project file, and what overrides it: KDRIFT_CONTEXT and the other variables of docs/project.md.

    Parameters
    ----------
    path : the file or its folder. By default it is the one in KDRIFT_PROJECT, or else the nearest kdrift.yaml upward.
    or_demo : the stage of the demo to use where there is no file and nothing is named.
    overrides : the file's keys, or a source's name with its first argument, and `namespace` for such sources. They
        outrank the file and the variables.

    >>> import kdrift_nb as kd
    >>> from pathlib import Path
    >>> _ = Path("kdrift.yaml").write_text("demo: hotfixed")
    >>> kd.project()
    The project audits the recorded demo (hotfixed), and no cluster of yours, with no rules file.
    """
    return open_project(from_arguments(overrides, runtime.starting_folder()), path, or_demo)


def open_project(given: Settings, path: FilePath | None = None, or_demo: str | None = None) -> Project:
    """`given` are the flags or the arguments. The command and `kd.project` both come here."""
    file, origins = origins_with(given, path)
    chosen = combined(origins)
    if chosen.names_a_subject:
        return Project(file, origins)
    if file:
        raise NothingToAudit(f"{file} names nothing to audit. Give it sources, a snapshot or a demo.")
    if not or_demo or chosen.context:
        raise NothingToAudit(
            f"Nothing to audit: there is no {FILE_NAME} in {Path.cwd()} or above it. `kdrift-nb init` writes one. "
            "Or name a source such as `-f deploy/`, a saved snapshot with `--snapshot` or KDRIFT_SNAPSHOT, or `--demo`."
        )
    return Project(None, [Settings(demo=or_demo), *origins])


def origins_with(given: Settings, path: FilePath | None = None) -> tuple[Path | None, list[Settings]]:
    """The project file if there is one, and the settings of the file, the variables and `given`, in that order."""
    started_in = runtime.starting_folder()
    file = _find_file(path, started_in)
    return file, [from_file(file) if file else Settings(), from_environment(started_in), given]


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
