"""Static HTML, for notebooks and the standalone page. The templates escape everything."""

from collections import Counter
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from markupsafe import Markup

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import FilePath, written_atomically
from kdrift_nb.model.vocabulary import Change, Status
from kdrift_nb.render import charts, overview, safe
from kdrift_nb.render import line_diff as lines
from kdrift_nb.render.overview import Overview, Row, records

if TYPE_CHECKING:
    from kdrift_nb.audit import Audit

MOST_ROWS = 200  # Of one resource, or of one list.
_PAGE_ROWS = 5000


@cache
def stylesheet() -> str:
    return (resources.files(__package__) / "templates" / "views.css").read_text(encoding="utf-8")


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: (
            safe.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    helpers = (overview.counted, records, lines.line_diff, lines.needs_diff, lines.spaces_shown)
    shared: dict[str, Any] = {
        helper.__name__: helper for helper in (*helpers, safe.cut, charts.heat_map, charts.by_manager)
    }
    environment.globals |= shared | {"MARKS": overview.MARKS, "MOST_ROWS": MOST_ROWS}
    return environment


def macro(name: str, *arguments: Any, **options: Any) -> str:
    """One part of a view, from parts.html."""
    return str(getattr(_templates().get_template("parts.html").module, name)(*arguments, **options))


def _styled(body: str) -> str:
    # JupyterLab would typeset the text between two dollar signs.
    return f'<style>{stylesheet()}</style><div class="kd tex2jax_ignore mathjax_ignore">{body}</div>'


class View(str):
    """HTML text that displays as HTML."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<side-by-side view as HTML>"


def plain(text: str) -> str:
    return _styled(macro("paragraph", text))


def summary(view: Overview) -> str:
    return _styled(macro("summary", view))


def resource_row(audit: "Audit", resource: str) -> Row:
    frame = audit._frames.resources
    if not isinstance(resource, str) or resource not in frame.index:
        raise KdriftError(f"This audit has no resource {resource!r}. audit.resources.index lists their keys.")
    return records(frame.loc[[resource]])[0]


def rows_of(frame: pd.DataFrame, resource: str) -> pd.DataFrame:
    return frame.iloc[slice(*frame.index.slice_locs((resource,), (resource,)))]


def resource_view(audit: "Audit", resource: str, rows: pd.DataFrame, *, can_ignore: bool = False) -> str:
    frames = audit._frames
    shown = records(rows.sort_values("is_drift", ascending=False, kind="stable")[:MOST_ROWS])
    for row in shown:
        row["reason"] = frames.reasons.get((resource, row["path"]))
    triggers = records(rows_of(frames.replacements, resource))
    warnings = records(frames.warnings[frames.warnings["resource"] == resource])
    return macro("resource", resource_row(audit, resource), shown, len(rows), triggers, warnings, can_ignore)


def diff(audit: "Audit", resource: str) -> View:
    resource_row(audit, resource)
    rows = rows_of(audit._frames.fields, resource)
    return View(_styled(resource_view(audit, resource, rows[rows["change"] != Change.SAME])))


def write_page(audit: "Audit", path: FilePath | None) -> str | None:
    view = Overview(audit)
    keys = [resource["resource"] for resource, _ in view.drift_by_resource(_PAGE_ROWS)]
    details = [Markup(resource_view(audit, key, rows_of(view.drift, key))) for key in keys]
    page = _templates().get_template("page.html").render(view=view, details=details, css=Markup(stylesheet()))
    if path is None:
        return page
    with written_atomically(path) as file:
        file.write(page.encode())
    return None


def timeline(frame: pd.DataFrame, points: list[Row]) -> str:
    return _styled(macro("timeline", points, records(frame[:MOST_ROWS]), len(frame)))


def fleet(clusters: pd.DataFrame, counts: dict[str, dict[tuple[str, str], int]]) -> str:
    cells: dict[str, Counter[tuple[str, str]]] = {"drift": Counter(), "errors": Counter(), "compared": Counter()}
    for context, found in counts.items():
        for (kind, status), count in found.items():
            if status != Status.UNTRACKED:
                cells["compared"][context, kind] += count
            if status not in (Status.UNTRACKED, Status.IN_SYNC):
                cells["errors" if status == Status.ERROR else "drift"][context, kind] += count
    kinds = sorted({kind for _, kind in cells["compared"]})
    heat = charts.Heat(list(counts), kinds, cells["drift"], 0)
    return _styled(macro("fleet", records(clusters), heat, cells["errors"], cells["compared"]))
