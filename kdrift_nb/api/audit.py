"""The public face of a result: its frames, its gate, and the ways to show it and act on it.

The HTML views and the explorer are imported on first use, so that an audit loads neither jinja2 nor ipywidgets.
"""

import copy
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import pandas as pd

from kdrift_nb.actions.accept import suggest_rules
from kdrift_nb.actions.export import export_rules
from kdrift_nb.actions.resources_map import resources_map
from kdrift_nb.actions.revert import revert_script
from kdrift_nb.actions.rows import Rows
from kdrift_nb.api.snapshot import Snapshot, SnapshotLike, as_snapshot
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.rows import InventoryRow
from kdrift_nb.render import json_report, junit, markdown, sarif, text
from kdrift_nb.results import frames
from kdrift_nb.results.build import build_result
from kdrift_nb.results.fields_frame import Fields
from kdrift_nb.results.gate import Decision, Gate
from kdrift_nb.results.result import Focus
from kdrift_nb.results.selection import Names, Since, selected
from kdrift_nb.rules.fail_on import ExitCode
from kdrift_nb.rules.ruleset import Rules

if TYPE_CHECKING:
    from kdrift_nb.render.html import View
    from kdrift_nb.widgets.explorer import Explorer

Conditions: TypeAlias = str | Iterable[str]
Baseline: TypeAlias = "SnapshotLike | None"


class Audit:
    """A snapshot judged under rules. `Snapshot.audit` makes one, and docs/frames.md describes its frames.

    An audit never changes. Each frame is handed out as a copy, so editing one cannot change the verdict.

    >>> import kdrift_nb as kd
    >>> audit = kd.demo().audit()
    >>> audit.status, len(audit.drift)
    ('drifted', 12)
    """

    def __init__(self, snapshot: Snapshot, rules: Rules | None = None, *, log: pd.DataFrame | None = None) -> None:
        check_rules(rules)
        self._snapshot = snapshot
        self._decided: tuple[Gate, Decision] | None = None
        newest, notices = snapshot.provenance.newest, snapshot.provenance.notices
        # Not public: its frames are shared, and its shape changes between releases.
        self.result = build_result(snapshot, rules or Rules(), log, notices=notices, earlier=newest.get())
        newest.set(self.result)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("rules", "snapshot"):
            raise AttributeError(f"audit.{name} is read-only. Use snapshot.audit(rules) to make another audit.")
        super().__setattr__(name, value)

    @property
    def snapshot(self) -> Snapshot:
        """The snapshot that was judged.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().snapshot.context
        'sandbox'
        """
        return self._snapshot

    @property
    def rules(self) -> Rules:
        """The rules that it was judged under. `audit.snapshot.audit(rules)` judges it under others.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit(kd.Rules(computed_fields=["spec.replicas"])).rules.computed_fields
        ('spec.replicas',)
        """
        return self.result.rules

    @property
    def status(self) -> str:
        """`in-sync`, `drifted` or `error`. An error outranks drift, and it is an error if nothing was compared.

        >>> import kdrift_nb as kd
        >>> kd.demo("deployed").audit().status
        'in-sync'
        """
        return self.result.status.value

    @property
    def resources(self) -> pd.DataFrame:
        """A row for each resource: its status, and what applying would do.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().resources.loc["deployment.apps/shop/web", ["status", "action"]].tolist()
        ['drifted', 'update']
        """
        resources = self.result.resources
        return resources.copy().assign(labels=resources["labels"].map(dict))

    @property
    def fields(self) -> pd.DataFrame:
        """A row for each leaf field of each resource. It is built on first use.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().fields.loc[("configmap/shop/settings", "data.banner"), "change"]
        'same'
        """
        return self.result.all_fields.frame.copy()

    @property
    def drift(self) -> pd.DataFrame:
        """The rows of `fields` that are drift.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().drift.loc["deployment.apps/mail/mailer", "live"].tolist()
        ['2Gi']
        """
        return self.result.drift

    @property
    def applications(self) -> pd.DataFrame:
        """A row for each Helm release and each application: its charts, and counts of what applying does.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().applications[["update", "fails"]].to_dict("index")
        {'mail/mailer': {'update': 1, 'fails': 1}}
        """
        return self.result.applications.copy()

    @property
    def containers(self) -> pd.DataFrame:
        """A row for each container, as it is declared and as it is live, with its requests and limits as numbers.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().containers.loc[("deployment.apps/shop/web", "web", "live"), "image"]
        'shop/web:2.4.1-hotfix'
        """
        return self.result.containers.copy()

    @property
    def permissions(self) -> pd.DataFrame:
        """A row for each right of each role, with who has it, and whether applying gains or loses it.

        >>> import kdrift_nb as kd
        >>> list(kd.demo().audit().permissions.columns)
        ['verb', 'api_group', 'api_resource', 'names', 'subjects', 'change']
        """
        return self.result.permissions.copy()

    @property
    def replacements(self) -> pd.DataFrame:
        """The paths whose change cannot be made in place, and what a replacement would destroy.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().replacements["impact"].str.startswith("data-loss").tolist().count(True)
        1
        """
        return self.result.replacements.copy()

    @property
    def warnings(self) -> pd.DataFrame:
        """A row for each warning. Warnings do not change `status`.

        >>> import kdrift_nb as kd
        >>> kd.demo("deployed").audit(kd.Rules(computed_fields=["spec.typo"])).warnings["code"].tolist()
        ['unused-rule']
        """
        return self.result.warnings.copy()

    @property
    def schemas(self) -> pd.DataFrame:
        """Where each kind's schema came from, and why.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().schemas.loc["apps/v1/Deployment", "source"]
        'openapi-v3'
        """
        return self.result.schemas.copy()

    @property
    def schema_fields(self) -> pd.DataFrame:
        """Every field of the kinds in the audit, with what would force a replacement.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().schema_fields.loc[("apps/v1/Deployment", "spec.selector"), "immutable"]
        'catalog'
        """
        return self.result.schema_fields.copy()

    @property
    def inventory(self) -> pd.DataFrame:
        """A row for each live object that `kd.inventory` listed, with what claims it. Without that it is empty.

        >>> import kdrift_nb as kd
        >>> kd.demo("inventory").audit().inventory.loc["deployment.apps/shop/debug", "claim"]
        'none'
        """
        found = self.result.inventory
        return frames.table(InventoryRow, []) if found is None else found.copy()

    def select(
        self,
        kind: Names = None,
        namespace: Names = None,
        name: Names = None,
        path: Names = None,
        manager: Names = None,
        *,
        user: Names = None,
        since: Since = None,
    ) -> pd.DataFrame:
        """The rows of `fields` that match all that is given. Names may be globs, and a list means any of them.

        Parameters
        ----------
        kind : in any letter case, with or without its group, as "Deployment" or "deployment.apps".
        namespace, name : those of the resource.
        path : a field path, which also selects all that is below it.
        manager : the field manager that wrote the live value.
        user : a user whom the audit log names.
        since : a time, or a duration before the snapshot, such as "2h". It goes by `written_at`, else `changed_at`.

        >>> import kdrift_nb as kd
        >>> images = "spec.template.spec.containers[*].image"
        >>> kd.demo().audit().select(kind="Deployment.apps", name="web", path=images)["live"].item()
        'shop/web:2.4.1-hotfix'
        """
        rows = self.result.all_fields
        keep = selected(
            self.result,
            rows,
            kind=kind,
            namespace=namespace,
            name=name,
            path=path,
            manager=manager,
            user=user,
            since=since,
        )
        return rows.frame[keep]

    def focused(self, *, user: Names = None, since: Since = None) -> Self:
        """An audit whose reports list only the drift of this `user`, or `since` this time, as `select` takes them.

        Its frames, its status and its gate are still those of the whole audit.

        >>> import kdrift_nb as kd
        >>> report = kd.project(demo="inventory").audit().focused(user="day-shift").to_text()
        >>> "free_from" in report, "deployment.apps/shop/debug" in report.partition("Warnings")[0]
        (True, False)
        """
        words = [f"by {' or '.join(texts(user, 'user'))}"] if user is not None else []
        if since is not None:
            words.append(f"since {since}")
        if not words:
            return self
        focused = copy.copy(self)
        focused._decided = None
        rows = Fields(self.result.differences, self.result.difference_paths)
        is_shown = selected(self.result, rows, user=user, since=since)
        focused.result = replace(self.result, focus=Focus(is_shown, " ".join(words)))
        return focused

    def check(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> None:
        """Raises `DriftError` on what `fail_on` names, and on what could not be checked or decided.

        Parameters
        ----------
        fail_on : one or several of drift, new, cluster, replace, delete, data-loss, rejected, restart and security.
        baseline : the earlier snapshot that `new` needs, or its audit or its file.

        >>> import kdrift_nb as kd
        >>> kd.demo("hotfixed").audit().check(fail_on=["replace", "delete"])  # It passes, and returns None.
        >>> try:
        ...     kd.demo().audit().check()
        ... except kd.DriftError as error:
        ...     print(str(error).splitlines()[0])
        Drift in 9 of 12 resources (context sandbox).
        """
        __tracebackhide__ = True
        decision = self._decide(fail_on, baseline)
        if not decision.passes:
            raise DriftError(text.report(decision))

    def exit_code(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> int:
        """What the command exits with: 0 if the gate passes, 1 if it fails, and 2 if it cannot tell.

        The arguments are those of `check`.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().exit_code(), kd.demo().audit().exit_code(fail_on="delete")
        (1, 0)
        """
        decision = self._decide(fail_on, baseline)
        return int(ExitCode.ERROR if decision.is_error else ExitCode.PASSED if decision.passes else ExitCode.FAILED)

    def _decide(self, fail_on: Conditions, baseline: Baseline) -> Decision:
        """The last decision is kept, since a report and the exit code usually ask for the same one."""
        gate = Gate.of(fail_on, None if baseline is None else as_snapshot(baseline, "A baseline"))
        if self._decided is None or self._decided[0] != gate:
            self._decided = gate, gate.decide(self.result)
        return self._decided[1]

    def explore(self, tab: Literal["drift", "schemas", "replacements", "inventory"] | None = None) -> "Explorer":
        """The explorer widget: all its tabs, or the one that `tab` names.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().explore("drift")
        <Explorer: Drift in 9 of 12 resources>
        """
        from kdrift_nb.widgets.explorer import Explorer

        return Explorer(self, tab)

    def diff(self, resource: str, *, yaml: bool = False) -> "View":
        """One resource's declared, dry-run and live values side by side, in HTML.

        Parameters
        ----------
        resource : its key, as in the index of `resources`.
        yaml : shows its drift as a YAML diff instead.

        >>> import kdrift_nb as kd
        >>> "shop/web:2.4.1-hotfix" in kd.demo().audit().diff("deployment.apps/shop/web")
        True
        """
        from kdrift_nb.render import html

        return html.diff(self.result, resource, as_yaml=yaml)

    def report(self) -> "View":
        """The verdict and all drift, as static HTML that is the same while the drift is the same.

        It has no times and no ignored differences, so strict nbval can hold it against a saved one.

        >>> import kdrift_nb as kd
        >>> "shop/web:2.4.1-hotfix" in kd.demo().audit().report()
        True
        """
        from kdrift_nb.render import html

        return html.report(self.result)

    def to_html(self, path: FilePath | None = None, *, all_rows: bool = False) -> str | None:
        """Writes one self-contained page, which makes no request, to `path`. With no path, returns the page.

        `all_rows` is as for `to_text`.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_html("drift.html")
        >>> kd.demo().audit().to_html()[:15]
        '<!doctype html>'
        """
        from kdrift_nb.render import html

        return html.PAGE.give(html.page(self.result, all_rows=all_rows), path)

    def to_text(
        self,
        path: FilePath | None = None,
        *,
        fail_on: Conditions = "drift",
        baseline: Baseline = None,
        colour: bool = False,
        all_rows: bool = False,
    ) -> str | None:
        """The report that the command prints.

        Parameters
        ----------
        path : the file to write. With no path, the report is returned.
        fail_on, baseline : the gate that the report speaks of, as for `check`.
        colour : adds a terminal's colour codes.
        all_rows : lists cosmetic changes, and each field of a new object, of a CRD's schema and of a role's rules.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_text().splitlines()[0]
        'Drift in 9 of 12 resources (context sandbox).'
        """
        report = text.report(self._decide(fail_on, baseline), in_colour=colour, all_rows=all_rows)
        return text.OUTPUT.give(report + "\n", path)

    def to_markdown(
        self,
        path: FilePath | None = None,
        *,
        fail_on: Conditions = "drift",
        baseline: Baseline = None,
        all_rows: bool = False,
    ) -> str | None:
        """A report that fits a pull request comment, and says where it was cut. The arguments are those of `to_text`.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_markdown().splitlines()[0]
        '### Drift in 9 of 12 resources'
        """
        return markdown.OUTPUT.give(markdown.report(self._decide(fail_on, baseline), all_rows=all_rows), path)

    def to_json(
        self, path: FilePath | None = None, *, fail_on: Conditions = "drift", baseline: Baseline = None
    ) -> str | None:
        """The frames, and what `check` decides. The arguments are those of `to_text`.

        >>> import json, kdrift_nb as kd
        >>> json.loads(kd.demo().audit().to_json(fail_on="delete"))["gate"]["passed"]
        True
        """
        return json_report.OUTPUT.give(json_report.report(self._decide(fail_on, baseline)), path)

    def to_junit(
        self, path: FilePath | None = None, *, fail_on: Conditions = "drift", baseline: Baseline = None
    ) -> str | None:
        """JUnit XML, in which a resource's test case fails where `check` does. The arguments are those of `to_text`.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_junit(fail_on="data-loss").count("<failure")
        1
        """
        return junit.OUTPUT.give(junit.report(self._decide(fail_on, baseline)), path)

    def to_sarif(
        self, path: FilePath | None = None, *, fail_on: Conditions = "drift", baseline: Baseline = None
    ) -> str | None:
        """SARIF 2.1.0, in which a drifted field is an error where `check` fails. The arguments are those of `to_text`.

        >>> import json, kdrift_nb as kd
        >>> len(json.loads(kd.demo().audit().to_sarif())["runs"][0]["results"])
        12
        """
        return sarif.OUTPUT.give(sarif.report(self._decide(fail_on, baseline), self._snapshot.provenance.folder), path)

    def resources_map(self, side: Literal["live", "dry_run"] = "live") -> dict[str, str]:
        """Each object on this `side` as JSON text, like the `resources` attribute of Terraform's helm_release.

        >>> import kdrift_nb as kd
        >>> "hotfix" in kd.demo().audit().resources_map("live")["deployment.apps/v1/shop/web"]
        True
        """
        return resources_map(self.result, side)

    def suggest_rules(
        self,
        rows: Rows = None,
        *,
        pin: bool | None = None,
        reason: str | None = None,
        expires: date | str | None = None,
    ) -> Rules:
        """The narrowest rules that accept some drift.

        Parameters
        ----------
        rows : rows of `drift`, or a list of (resource, path). By default it is all of them.
        pin : whether an entry accepts only today's value or absence. By default it does for what a person or a deployer
            wrote and for what has no manager, and any value is accepted from another manager.
        reason, expires : go into each entry. `expires` is the last day on which the entry counts.

        >>> import kdrift_nb as kd
        >>> audit = kd.demo().audit()
        >>> audit.snapshot.audit(audit.rules + audit.suggest_rules()).status
        'in-sync'
        >>> [entry] = audit.suggest_rules(audit.drift.query("name == 'mailer'"), expires="2031-03-31").ignore
        >>> entry["value"], entry["expires"]
        ('2Gi', '2031-03-31')
        """
        return suggest_rules(self.result, rows, pin=pin, reason=reason, expires=expires)

    def export_rules(self, tool: Literal["terraform", "argocd", "flux"]) -> str:
        """The audit's rules in the terms of `tool`. Comments say what the tool cannot express.

        >>> import kdrift_nb as kd
        >>> "/spec/replicas" in kd.demo().audit(kd.Rules(computed_fields=["spec.replicas"])).export_rules("argocd")
        True
        """
        return export_rules(self.result, tool)

    def revert_script(self, rows: Rows = None) -> str:
        """A shell script of kubectl commands that reverts these `rows` of `drift`. kdrift-nb never runs it.

        >>> import kdrift_nb as kd
        >>> audit = kd.demo().audit()
        >>> "revert shop deployment.v1.apps/web" in audit.revert_script(audit.drift.query("name == 'web'"))
        True
        """
        return revert_script(self.result, rows)

    def __repr__(self) -> str:
        return text.summary(self.result)

    def _repr_html_(self) -> str:
        from kdrift_nb.render import html

        return html.summary(self.result)


def as_audit(given: Any, what: str, rules: Rules | None = None) -> Audit:
    """An audit stays as it is. A snapshot, or its file, is judged under these rules."""
    return given if isinstance(given, Audit) else as_snapshot(given, what).audit(rules)


def check_rules(rules: object) -> None:
    if not isinstance(rules, Rules | None):
        raise KdriftError("rules must be a kd.Rules. kd.Rules.from_file(path) reads a rules file.")
