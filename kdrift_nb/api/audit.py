"""The public face of a result: its frames, its gate, and the ways to show it and act on it.

The HTML views and the explorer are imported on first use, so that an audit loads neither jinja2 nor ipywidgets.
"""

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from kdrift_nb.actions.accept import suggest_rules
from kdrift_nb.actions.export import export_rules
from kdrift_nb.actions.resources_map import resources_map
from kdrift_nb.actions.revert import revert_script
from kdrift_nb.actions.rows import Rows
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.io.files import FilePath
from kdrift_nb.render import json_report, junit, markdown, sarif, text
from kdrift_nb.results import frames
from kdrift_nb.results.build import build_result
from kdrift_nb.results.gate import Decision, Gate
from kdrift_nb.results.result import Result
from kdrift_nb.results.selection import Names, Since, selected
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.provenance import provenance_of
from kdrift_nb.snapshot.snapshot import Snapshot

if TYPE_CHECKING:
    from kdrift_nb.render.html import View
    from kdrift_nb.widgets.explorer import Explorer

Conditions: TypeAlias = str | Iterable[str]
Baseline: TypeAlias = "Snapshot | Audit | FilePath | None"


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
        self._log = log
        self._result = build_result(snapshot, rules or Rules(), log)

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
        return self._result.rules

    @property
    def status(self) -> str:
        """`in-sync`, `drifted` or `error`. An error outranks drift, and it is an error if nothing was compared.

        >>> import kdrift_nb as kd
        >>> kd.demo("deployed").audit().status
        'in-sync'
        """
        return self._result.status.value

    @property
    def resources(self) -> pd.DataFrame:
        """A row for each resource: its status, and what applying would do.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().resources.loc["deployment.apps/shop/web", ["status", "action"]].tolist()
        ['drifted', 'update']
        """
        return self._result.resources.copy()

    @property
    def fields(self) -> pd.DataFrame:
        """A row for each leaf field of each resource.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().fields.loc[("configmap/shop/settings", "data.banner"), "change"]
        'same'
        """
        return self._result.fields.copy()

    @property
    def drift(self) -> pd.DataFrame:
        """The rows of `fields` that are drift.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().drift.loc["deployment.apps/mail/mailer", "live"].tolist()
        ['2Gi']
        """
        return self._result.drift

    @property
    def replacements(self) -> pd.DataFrame:
        """The paths whose change cannot be made in place, and what a replacement would destroy.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().replacements["impact"].str.startswith("data-loss").tolist().count(True)
        1
        """
        return self._result.replacements.copy()

    @property
    def warnings(self) -> pd.DataFrame:
        """A row for each warning. Warnings do not change `status`.

        >>> import kdrift_nb as kd
        >>> kd.demo("deployed").audit(kd.Rules(computed_fields=["spec.typo"])).warnings["code"].tolist()
        ['unused-rule']
        """
        return self._result.warnings.copy()

    @property
    def schemas(self) -> pd.DataFrame:
        """Where each kind's schema came from, and why.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().schemas.loc["apps/v1/Deployment", "source"]
        'openapi-v3'
        """
        return self._result.schemas.copy()

    @property
    def schema_fields(self) -> pd.DataFrame:
        """Every field of the kinds in the audit, with what would force a replacement.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().schema_fields.loc[("apps/v1/Deployment", "spec.selector"), "immutable"]
        'catalog'
        """
        return self._result.schema_fields.copy()

    @property
    def inventory(self) -> pd.DataFrame:
        """A row for each live object that `kd.inventory` listed, with what claims it. Without that it is empty.

        >>> import kdrift_nb as kd
        >>> kd.demo("inventory").audit().inventory.loc["deployment.apps/shop/debug", "claim"]
        'none'
        """
        found = self._result.inventory
        return frames.table([], ["resource"], frames.INVENTORY) if found is None else found.copy()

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

        `since` is a time, or a duration before the snapshot, such as "2h". It goes by `written_at`, else `changed_at`.

        >>> import kdrift_nb as kd
        >>> images = "spec.template.spec.containers[*].image"
        >>> kd.demo().audit().select(kind="Deployment.apps", name="web", path=images)["live"].item()
        'shop/web:2.4.1-hotfix'
        """
        keep = selected(
            self._result, kind=kind, namespace=namespace, name=name, path=path, manager=manager, user=user, since=since
        )
        return self._result.fields[keep]

    def check(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> None:
        """Raises `DriftError` on what `fail_on` names, and on what could not be checked or decided.

        `fail_on` is one or several of drift, new, cluster, replace, delete, data-loss and rejected, which docs/ci.md
        defines. `baseline` is the earlier snapshot that `new` needs, or its file.

        >>> import kdrift_nb as kd
        >>> kd.demo("deployed").audit().check()
        >>> kd.demo("hotfixed").audit().check(fail_on=["replace", "delete"])
        >>> kd.demo().audit().check()  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        kdrift_nb.errors.DriftError: Drift in 9 of 12 resources...
        """
        __tracebackhide__ = True
        decision = self._decide(fail_on, baseline)
        if not decision.passes:
            raise DriftError(text.report(decision))

    def _decide(self, fail_on: Conditions, baseline: Baseline) -> Decision:
        return Gate.of(fail_on, baseline).decide(self._result)

    def explore(self, tab: Literal["drift", "schemas", "replacements", "inventory"] | None = None) -> "Explorer":
        """The explorer widget: all its tabs, or one alone.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().explore("drift")
        <Explorer: Drift in 9 of 12 resources>
        """
        from kdrift_nb.widgets.explorer import Explorer

        return Explorer(self, tab)

    def diff(self, resource: str, *, yaml: bool = False) -> "View":
        """One resource's declared, dry-run and live values side by side, or its drift as a YAML diff, in HTML.

        >>> import kdrift_nb as kd
        >>> "shop/web:2.4.1-hotfix" in kd.demo().audit().diff("deployment.apps/shop/web")
        True
        """
        from kdrift_nb.render import html

        return html.diff(self._result, resource, as_yaml=yaml)

    def report(self) -> "View":
        """The verdict and all drift, as static HTML that is the same while the drift is the same.

        It has no times and no ignored differences, so strict nbval can hold it against a saved one.

        >>> import kdrift_nb as kd
        >>> "shop/web:2.4.1-hotfix" in kd.demo().audit().report()
        True
        """
        from kdrift_nb.render import html

        return html.report(self._result)

    def to_html(self, path: FilePath | None = None) -> str | None:
        """Writes one self-contained page that makes no request. With no path, returns the page.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_html("drift.html")
        """
        from kdrift_nb.render import html

        if path is None:
            return html.page(self._result)
        html.write_page(self._result, path)
        return None

    def to_markdown(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> str:
        """A report that fits a pull request comment, and says where it was cut. The arguments are those of `check`.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_markdown().splitlines()[0]
        '### Drift in 9 of 12 resources'
        """
        return markdown.report(self._decide(fail_on, baseline))

    def to_json(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> str:
        """The frames, and what `check` decides with these arguments.

        >>> import json, kdrift_nb as kd
        >>> json.loads(kd.demo().audit().to_json(fail_on="delete"))["gate"]["passed"]
        True
        """
        return json_report.report(self._decide(fail_on, baseline))

    def to_junit(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> str:
        """JUnit XML with a test case for each resource, which fails where `check` does with these arguments.

        >>> import kdrift_nb as kd
        >>> kd.demo().audit().to_junit(fail_on="data-loss").count("<failure")
        1
        """
        return junit.report(self._decide(fail_on, baseline))

    def to_sarif(self, *, fail_on: Conditions = "drift", baseline: Baseline = None) -> str:
        """SARIF 2.1.0 with a result for each drifted field, which is an error where `check` fails on it.

        >>> import json, kdrift_nb as kd
        >>> len(json.loads(kd.demo().audit().to_sarif())["runs"][0]["results"])
        12
        """
        return sarif.report(self._decide(fail_on, baseline), provenance_of(self._snapshot).folder)

    def resources_map(self, side: Literal["live", "dry_run"] = "live") -> dict[str, str]:
        """Each object as JSON text, like the `resources` attribute of Terraform's helm_release.

        >>> import kdrift_nb as kd
        >>> "hotfix" in kd.demo().audit().resources_map("live")["deployment.apps/v1/shop/web"]
        True
        """
        return resources_map(self._result, side)

    def suggest_rules(
        self,
        rows: Rows = None,
        *,
        pin: bool | None = None,
        reason: str | None = None,
        expires: date | str | None = None,
    ) -> Rules:
        """The narrowest rules that accept these rows of `drift` (all of them, by default).

        What a person or a deployer wrote, and what has no manager, is pinned: only today's value, or the absence, is
        accepted. Any value is accepted from another manager. `pin` decides for all rows. Each entry gets `reason` and
        `expires`.

        >>> import kdrift_nb as kd
        >>> audit = kd.demo().audit()
        >>> audit.snapshot.audit(audit.rules + audit.suggest_rules()).status
        'in-sync'
        >>> [entry] = audit.suggest_rules(audit.drift.query("name == 'mailer'"), expires="2031-03-31").ignore
        >>> entry["value"], entry["expires"]
        ('2Gi', '2031-03-31')
        """
        return suggest_rules(self._result, rows, pin=pin, reason=reason, expires=expires)

    def export_rules(self, tool: Literal["terraform", "argocd", "flux"]) -> str:
        """The audit's rules in that tool's own terms. Comments say what the tool cannot express.

        >>> import kdrift_nb as kd
        >>> "/spec/replicas" in kd.demo().audit(kd.Rules(computed_fields=["spec.replicas"])).export_rules("argocd")
        True
        """
        return export_rules(self._result, tool)

    def revert_script(self, rows: Rows = None) -> str:
        """A shell script of kubectl commands that reverts these rows of `drift`. kdrift-nb never runs it.

        >>> import kdrift_nb as kd
        >>> audit = kd.demo().audit()
        >>> "revert shop deployment.v1.apps/web" in audit.revert_script(audit.drift.query("name == 'web'"))
        True
        """
        return revert_script(self._result, rows)

    def __repr__(self) -> str:
        return text.summary(self._result)

    def _repr_html_(self) -> str:
        from kdrift_nb.render import html

        return html.summary(self._result)


def log_of(audit: Audit) -> pd.DataFrame | None:
    return audit._log


def result_of(audit: Audit) -> Result:
    """The result behind an audit, for code of this package to which a user hands an `Audit`."""
    if not isinstance(audit, Audit):
        raise KdriftError(f"Expected an Audit, not a {type(audit).__name__}. A snapshot gives one with .audit().")
    return audit._result


def check_rules(rules: object) -> None:
    if not isinstance(rules, Rules | None):
        raise KdriftError("rules must be a kd.Rules. kd.Rules.from_file(path) reads a rules file.")
