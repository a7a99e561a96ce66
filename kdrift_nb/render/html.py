"""Static HTML, for notebooks and the standalone page. The templates escape everything."""

from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, written_atomically
from kdrift_nb.model.vocabulary import Change
from kdrift_nb.render import charts, safe
from kdrift_nb.render.line_diff import line_diff, needs_diff, spaces_shown
from kdrift_nb.render.overview import MARKS, Overview, counted, in_path_order, rows_as_dicts, wanted_value
from kdrift_nb.results.frames import rows_of
from kdrift_nb.results.result import Result

_MOST_ROWS = 200  # Of one resource, or of one list.
_PAGE_ROWS = 5000  # Of drift, on the whole page.
_TEMPLATE_GLOBALS: dict[str, Any] = {
    "MARKS": MARKS,
    "MOST_ROWS": _MOST_ROWS,
    "by_manager": charts.by_manager,
    "counted": counted,
    "cut": safe.cut,
    "heat_map": charts.heat_map,
    "line_diff": line_diff,
    "needs_diff": needs_diff,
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
        return "<side-by-side view as HTML>"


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
    """One part of a view, from parts.html."""
    parts = _templates().get_template("parts.html").module
    return str(getattr(parts, name)(*arguments, **options))


def _styled(body: str) -> str:
    # Without the two MathJax classes, JupyterLab would typeset the text between two dollar signs.
    return f'<style>{stylesheet()}</style><div class="kd tex2jax_ignore mathjax_ignore">{body}</div>'


def plain(text: str) -> str:
    return _styled(macro("paragraph", text))


def summary(result: Result) -> str:
    return _styled(macro("summary", Overview(result)))


def resource_view(result: Result, resource: str, rows: pd.DataFrame, *, can_ignore: bool = False) -> str:
    """One resource with these of its rows of `fields`, drift first."""
    [owner] = rows_as_dicts(result.resources.loc[[resource]])
    drift_first = in_path_order(rows).sort_values("is_drift", ascending=False, kind="stable")
    return macro(
        "resource",
        owner=owner,
        rows=rows_as_dicts(drift_first.head(_MOST_ROWS)),
        total=len(rows),
        triggers=rows_as_dicts(in_path_order(rows_of(result.replacements, resource))),
        warnings=rows_as_dicts(result.warnings[result.warnings["resource"] == resource]),
        can_ignore=can_ignore,
    )


def diff(result: Result, resource: str) -> View:
    if not isinstance(resource, str) or resource not in result.refs:
        raise KdriftError(f"This audit has no resource {resource!r}. audit.resources.index lists their keys.")
    rows = rows_of(result.fields, resource)
    return View(_styled(resource_view(result, resource, rows[rows["change"] != Change.SAME])))


def page(result: Result) -> str:
    view = Overview(result)
    keys = [resource["resource"] for resource, _ in view.drift_by_resource(_PAGE_ROWS)]
    details = [Markup(resource_view(result, key, rows_of(view.drift, key))) for key in keys]
    return _templates().get_template("page.html").render(view=view, details=details, css=Markup(stylesheet()))


def write_page(result: Result, path: FilePath) -> None:
    content = page(result).encode()
    with written_atomically(path) as file:
        file.write(content)


def timeline(frame: pd.DataFrame, points: list[charts.TimelinePoint]) -> str:
    return _styled(macro("timeline", points, rows_as_dicts(in_path_order(frame).head(_MOST_ROWS)), len(frame)))


def fleet(headline: str, clusters: pd.DataFrame, counts_by_context: Mapping[str, charts.StatusCounts]) -> str:
    heat = charts.fleet_heat_map(counts_by_context)
    return _styled(macro("fleet", headline, rows_as_dicts(clusters), heat.drift, heat.errors, heat.compared))
