"""Static HTML, for notebooks and the standalone page. The templates escape everything."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import TextOutput
from kdrift_nb.model.vocabulary import Basis, Change, Code, Origin, Status
from kdrift_nb.render import charts, safe
from kdrift_nb.render.folding import condensed
from kdrift_nb.render.gists import Gists
from kdrift_nb.render.highlights import highlights
from kdrift_nb.render.inventory import claim_word, coverage_by_namespace, coverage_sentence
from kdrift_nb.render.line_diff import needs_diff, spaces_shown, with_folds
from kdrift_nb.render.overview import (
    MARKS,
    Overview,
    Row,
    counted,
    grouped,
    in_path_order,
    other_failure,
    outcome_of,
    rows_as_dicts,
    status_word,
    wanted_value,
)
from kdrift_nb.render.yaml_diff import Block, yaml_diff
from kdrift_nb.results.frames import rows_of
from kdrift_nb.results.result import Result

_MOST_LINES = 2000  # Of one object's YAML.
_MOST_ROWS = 200  # Of one resource, or of one list.
_PAGE_ROWS = 5000  # Of drift, on the whole page.
# As templates/frame.html has it.
PAGE = TextOutput(
    "a page", rb"(?s)<!doctype html>.*content=\"default-src 'none'; style-src 'unsafe-inline'\">", ".html"
)
_IN_WORDS = {
    (Origin.CLUSTER, Change.CHANGED): "edited in the cluster",
    (Origin.CLUSTER, Change.EXTRA): "added in the cluster",
    (Origin.CLUSTER, Change.MISSING): "removed from the cluster",
    (Origin.SOURCE, Change.CHANGED): "changed in the source",
    (Origin.SOURCE, Change.EXTRA): "dropped from the source",
    (Origin.SOURCE, Change.MISSING): "added to the source",
    (Origin.UNKNOWN, Change.CHANGED): "changed in the source or in the cluster",
    (Origin.UNKNOWN, Change.EXTRA): "only in the cluster",
    (Origin.UNKNOWN, Change.MISSING): "only in the source",
}
_TEMPLATE_GLOBALS: dict[str, Any] = {
    "IN_WORDS": _IN_WORDS,
    "MARKS": MARKS,
    "MOST_LINES": _MOST_LINES,
    "MOST_ROWS": _MOST_ROWS,
    "by_manager": charts.by_manager,
    "claim_word": claim_word,
    "counted": counted,
    "coverage_by_namespace": coverage_by_namespace,
    "coverage_sentence": coverage_sentence,
    "cut": safe.cut,
    "heat_map": charts.heat_map,
    "highlights": highlights,
    "line_diff": with_folds,
    "needs_diff": needs_diff,
    "outcome_of": outcome_of,
    "rows_as_dicts": rows_as_dicts,
    "spaces_shown": spaces_shown,
    "wanted_value": wanted_value,
}


class View(str):
    """HTML text that displays as HTML."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<a view as HTML>"


@cache
def stylesheet() -> str:
    return (resources.files(__package__) / "templates" / "views.css").read_text(encoding="utf-8")


def _with_visible_controls(value: Any) -> Any:
    """Runs on every value that a template prints. Markup has been through it already."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return safe.visible(value)
    return value


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_with_visible_controls,
    )
    environment.globals.update(_TEMPLATE_GLOBALS)
    return environment


def macro(name: str, *arguments: Any, **options: Any) -> str:
    """One part of a view. `name` is FILE.MACRO."""
    file, _, part = name.partition(".")
    return str(getattr(_templates().get_template(f"{file}.html").module, part)(*arguments, **options))


def styled(body: str) -> str:
    # Without the two MathJax classes, JupyterLab would typeset the text between two dollar signs.
    return f'<style>{stylesheet()}</style><div class="kd tex2jax_ignore mathjax_ignore">{body}</div>'


def plain(text: str) -> str:
    return styled(macro("parts.paragraph", text))


def summary(result: Result) -> str:
    return styled(macro("audit.summary", Overview(result)))


class Detail(NamedTuple):
    """How one resource is shown."""

    is_interactive: bool = False
    as_yaml: bool = False
    is_split: bool = False  # The YAML is side by side.
    with_times: bool = True
    marks: Mapping[str, str] = {}  # A word to put beside some paths.


_STATIC = Detail()


class _Resource(NamedTuple):
    """One resource's rows of each frame."""

    owner: Row  # Of `resources`.
    rows: list[Row]  # Those of `fields` that are shown, out of `total`.
    total: int
    triggers: list[Row]
    warnings: list[Row]
    failure: str | None  # Why applying fails, unless that is for a replacement.

    def drawn(self, detail: Detail, blocks: Sequence[Block] = ()) -> Markup:
        has_dry_run = self.owner["basis"] in (Basis.SERVER, Basis.REUSED)
        with_dry_run = has_dry_run and any(row["dry_run"] != row["declared"] for row in self.rows)
        rows = [row | {"title": row["path"]} for row in self.rows] if detail.is_interactive else condensed(self.rows)
        shown = self._replace(rows=rows, total=self.total - len(self.rows) + len(rows))
        return Markup(macro("resource.resource", *shown, blocks, with_dry_run, detail))


def resource_view(result: Result, resource: str, rows: pd.DataFrame, detail: Detail = _STATIC) -> Markup:
    """One resource with these of its rows of `fields`, drift first."""
    [owner] = rows_as_dicts(result.resources.loc[[resource]].assign(word=status_word(result, resource)))
    listed = rows_as_dicts(in_path_order(rows).sort_values("is_drift", ascending=False, kind="stable").head(_MOST_ROWS))
    gists = Gists(result)
    gist = gists.of_binding(resource) if owner["status"] == Status.UNMANAGED else []
    gist += [": ".join(pair) for pair in gists.contents(resource)] if owner["status"] == Status.MISSING else []
    has_fields = (rows.index.get_level_values("path") != ".").any()
    shown = _Resource(
        owner=owner,
        rows=[row | {"gist": gist} for row in listed],
        total=len(rows),
        triggers=rows_as_dicts(in_path_order(rows_of(result.replacements, resource))),
        warnings=rows_as_dicts(result.warnings[result.warnings["resource"] == resource]),
        failure=other_failure(result, resource),
    )
    return shown.drawn(detail, yaml_diff(result, resource, rows) if detail.as_yaml and has_fields else [])


def diff(result: Result, resource: str, *, as_yaml: bool = False) -> View:
    if not isinstance(resource, str) or resource not in result.refs:
        raise KdriftError(f"This audit has no resource {resource!r}. audit.resources.index lists their keys.")
    rows = rows_of(result.differences, resource)
    rows = rows[rows["is_drift"]] if as_yaml else rows
    return View(styled(resource_view(result, resource, rows, Detail(as_yaml=as_yaml))))


def _drift_details(view: Overview, detail: Detail) -> dict[str, Markup]:
    """It reads each frame once. Slicing them for each of thousands of resources takes far longer."""
    triggers = grouped(in_path_order(view.result.replacements), "resource")
    warnings = grouped(view.result.warnings, "resource")
    details = {}
    for owner, rows in view.drift_by_resource(_PAGE_ROWS):
        key = owner["resource"]
        said = (triggers.get(key, []), warnings.get(key, []), other_failure(view.result, key))
        shown = _Resource(owner, rows[:_MOST_ROWS], owner["rows"], *said)
        details[key] = shown.drawn(detail)
    return details


def report(result: Result) -> View:
    """The warnings of an audit log give its span, which grows while the drift stays the same."""
    view = Overview(replace(result, warnings=result.warnings[result.warnings["code"] != Code.OUTSIDE_LOG]))
    return View(styled(macro("audit.report", view, _drift_details(view, Detail(with_times=False)))))


def page(result: Result, *, all_rows: bool = False) -> str:
    view = Overview(result, folds=not all_rows)
    details = _drift_details(view, _STATIC)
    return _templates().get_template("page.html").render(view=view, details=details, css=Markup(stylesheet()))


def framed(title: str, view: str) -> str:
    """A page around one view, which is HTML already."""
    return _templates().get_template("frame.html").render(title=title, body=Markup(view))


def table(frame: pd.DataFrame) -> View:
    """A frame as a table whose keys and values wrap, so that long paths push no column out of sight.

    >>> import kdrift_nb as kd
    >>> "shop/web:2.4.1-hotfix" in kd.table(kd.demo().audit().drift[["declared", "live"]])
    True
    """
    if not isinstance(frame, pd.DataFrame):
        raise KdriftError(f"table() takes a DataFrame, not a {type(frame).__name__}.")
    shown, keys = frame.head(_MOST_ROWS), [name for name in frame.index.names if name]
    rows = list(zip(_texts(shown.index.to_frame()[keys]), _texts(shown), strict=True))
    return View(styled(macro("frames.table", keys, list(frame.columns), rows, len(frame))))


def _texts(frame: pd.DataFrame) -> Any:
    return frame.astype("string").fillna("").to_numpy().tolist()


def timeline(frame: pd.DataFrame, points: list[charts.TimelinePoint]) -> str:
    newest_first = in_path_order(frame).sort_values("state", kind="stable")
    return styled(macro("frames.timeline", points, rows_as_dicts(newest_first.head(_MOST_ROWS)), len(frame)))


def fleet(headline: str, clusters: pd.DataFrame, counts_by_context: Mapping[str, charts.StatusCounts]) -> str:
    heat = charts.fleet_heat_map(counts_by_context)
    return styled(macro("frames.fleet", headline, rows_as_dicts(clusters), heat.drift, heat.errors, heat.compared))
