"""A snapshot judged under rules: the frames, and the ways to act on them."""

import fnmatch
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from kdrift_nb.analysis.schema_fields import describe
from kdrift_nb.errors import DriftError, KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import text
from kdrift_nb.render.overview import Overview
from kdrift_nb.results import frames
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.snapshot.archive import MISSHAPEN
from kdrift_nb.snapshot.snapshot import Snapshot

if TYPE_CHECKING:
    from kdrift_nb.render.html import View
    from kdrift_nb.widgets.explorer import Explorer

Names = str | Iterable[str] | None
Rows = pd.DataFrame | pd.Series | pd.Index | Iterable[tuple[str, str]] | None


class Audit:
    """Made by `Snapshot.audit`. docs/frames.md describes the frames.

    Each frame is handed out as a copy, so that editing one cannot change the verdict.
    """

    def __init__(self, snapshot: Snapshot, rules: Rules | None = None) -> None:
        if not isinstance(rules, Rules | None):
            raise KdriftError("rules must be a kd.Rules. kd.Rules.from_file(path) reads a rules file.")
        self.snapshot = snapshot
        self.rules = rules or Rules()
        try:
            self._frames = frames.build(snapshot, self.rules)
        except MISSHAPEN as error:
            raise KdriftError(f"The snapshot is damaged: a record in it cannot be judged ({error!r:.100}).") from error

    @property
    def resources(self) -> pd.DataFrame:
        """A row for each resource: its status, and what applying would do."""
        return self._frames.resources.copy()

    @property
    def fields(self) -> pd.DataFrame:
        """A row for each leaf of each resource."""
        return self._frames.fields.copy()

    @property
    def drift(self) -> pd.DataFrame:
        """The rows of `fields` that are drift."""
        return self._frames.fields[self._frames.fields["is_drift"]]

    @property
    def replacements(self) -> pd.DataFrame:
        """The paths whose change cannot be made in place, and what a replacement would destroy."""
        return self._frames.replacements.copy()

    @property
    def warnings(self) -> pd.DataFrame:
        return self._frames.warnings.copy()

    @property
    def schemas(self) -> pd.DataFrame:
        """Where each kind's schema came from, and why."""
        return self._frames.schemas.copy()

    @cached_property
    def schema_fields(self) -> pd.DataFrame:
        """Every field of the kinds in the audit, with what would force a replacement."""
        rows = (row for gvk in self._frames.kinds for row in describe(gvk, self.snapshot._schemas.root(gvk)))
        return frames.table(sorted(rows, key=lambda row: row[:2]), ["gvk", "path"], frames.SCHEMA_FIELDS)

    def select(
        self, kind: Names = None, namespace: Names = None, name: Names = None, path: Names = None, manager: Names = None
    ) -> pd.DataFrame:
        """The rows of `fields` that match all that is given. Names may be globs, and a list means any of them."""
        fields = self._frames.fields
        keep = np.ones(len(fields), dtype=bool)
        for column, given in {"kind": kind, "namespace": namespace, "name": name, "manager": manager}.items():
            if given is not None:
                fold = str.lower if column == "kind" else str
                globs = [fold(glob) for glob in texts(given, column)]
                found = [
                    v for v in fields[column].cat.categories if any(fnmatch.fnmatchcase(fold(v), g) for g in globs)
                ]
                keep &= fields[column].isin(found).to_numpy()
        if path is not None:
            patterns = list(map(parse_path, texts(path, "path")))
            covered = np.array([any(map(trail.under, patterns)) for trail in self._frames.trails], dtype=bool)
            keep &= covered[self._frames.trail_numbers]
        return fields[keep]

    def check(self) -> None:
        """Raises `DriftError` on drift, on a resource in error, or if nothing was compared."""
        __tracebackhide__ = True
        if set(self._frames.resources["status"]) - {Status.UNTRACKED} != {Status.IN_SYNC}:
            raise DriftError(text.report(self))

    def explore(self, tab: Literal["drift", "schemas", "replacements"] | None = None) -> "Explorer":
        """The widgets: all three tabs, or one alone."""
        from kdrift_nb.widgets.explorer import Explorer

        return Explorer(self, tab)

    def diff(self, resource: str) -> "View":
        """One resource's declared, dry-run and live values side by side, as static HTML."""
        from kdrift_nb.render.html import diff

        return diff(self, resource)

    def to_html(self, path: FilePath | None = None) -> str | None:
        """Writes one self-contained page that makes no request. With no path, returns it."""
        from kdrift_nb.render.html import write_page

        return write_page(self, path)

    def to_markdown(self) -> str:
        """A report that fits a pull request comment, and says where it cuts."""
        from kdrift_nb.render.markdown import report

        return report(self)

    def resources_map(self, side: Literal["live", "dry_run"] = "live") -> dict[str, str]:
        """Each object as JSON text, like the `resources` attribute of Terraform's helm_release."""
        from kdrift_nb.actions.resources_map import resources_map

        return resources_map(self, side)

    def suggest_rules(self, rows: Rows = None) -> Rules:
        """The narrowest rules that quiet these rows of `drift` (all, by default). Add them to `rules`."""
        from kdrift_nb.actions.suggest import suggest_rules

        return suggest_rules(self, rows)

    def export_rules(self, tool: Literal["terraform", "argocd", "flux"]) -> str:
        """The audit's rules in that tool's own terms. What it cannot express is said in comments."""
        from kdrift_nb.actions.export import export_rules

        return export_rules(self, tool)

    def revert_script(self, rows: Rows = None) -> str:
        """A shell script of kubectl commands that puts these rows of `drift` back. kdrift-nb never runs it."""
        from kdrift_nb.actions.revert import revert_script

        return revert_script(self, rows)

    def __repr__(self) -> str:
        return text.summary(self)

    def _repr_html_(self) -> str:
        from kdrift_nb.render.html import summary

        return summary(Overview(self))
