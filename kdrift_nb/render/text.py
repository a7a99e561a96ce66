"""Plain text, for a terminal, a repr and an error."""

from collections.abc import Iterable, Iterator

from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.render.overview import Overview, Row, contrasted, counted, rows_as_dicts
from kdrift_nb.render.safe import one_line
from kdrift_nb.results.result import Result

_SUMMARY_ROWS = 12  # In each section.
_VALUE_LENGTH = 80
_FORBIDDEN_WARNINGS = 3  # A user without permission to dry-run gets that warning for every resource.


def summary(result: Result) -> str:
    """The start of each section, with the warnings only counted."""
    overview = Overview(result)
    return _joined(
        _heading(overview),
        _errors(overview, _SUMMARY_ROWS),
        _drift(overview, _SUMMARY_ROWS),
        _destructions(overview, _SUMMARY_ROWS),
        [*_warning_counts(overview), *overview.footnotes, *overview.ignored_managers()],
    )


def report(result: Result) -> str:
    """Everything that needs attention."""
    overview = Overview(result)
    return _joined(
        _heading(overview),
        _errors(overview, None),
        _drift(overview, None),
        _destructions(overview, None),
        _warnings(overview),
        [*overview.footnotes, *overview.ignored_managers()],
    )


def _joined(*sections: Iterable[str]) -> str:
    """The sections that have any lines, with an empty line between them."""
    texts = ["\n".join(map(one_line, lines)) for lines in sections]
    return "\n\n".join(text for text in texts if text)


def _heading(overview: Overview) -> Iterator[str]:
    yield f"{overview.headline} (context {overview.result.context})."
    if len(overview.counts) > 1:
        yield ", ".join(f"{count:,} {status}" for status, count in overview.counts.items())


def _errors(overview: Overview, limit: int | None) -> Iterator[str]:
    if overview.errors.empty:
        return
    yield "Could not be checked:"
    for row in rows_as_dicts(overview.errors[:limit]):
        yield f"  {row['resource']}: {row['error']}"
    yield from _more(len(overview.errors), limit, "resources")


def _drift(overview: Overview, limit: int | None) -> Iterator[str]:
    if overview.drifting.empty:
        return
    yield "Drift (declared -> live):"
    for resource, rows in overview.drift_by_resource(limit):
        yield f"  {resource['resource']}: {resource['status']}, action {resource['action']}"
        for row in rows:
            if row["path"] != ".":
                yield _field(row)
    yield from _more(len(overview.drift), limit, "drift")


def _field(row: Row) -> str:
    wanted, live = contrasted(row, _VALUE_LENGTH)
    line = f"    {row['path']}: {_value(wanted)} -> {_value(live)}"
    causes = []
    if row["manager"]:
        causes.append(row["manager"])
    if row["origin"] == Origin.SOURCE:
        causes.append("the source changed")
    return f"{line}  [{', '.join(causes)}]" if causes else line


def _value(text: str | None) -> str:
    if text is None:
        return "(absent)"
    if not text or text != text.strip():
        return f'"{text}"'
    return text


def _destructions(overview: Overview, limit: int | None) -> Iterator[str]:
    """The paths that force each replacement are listed only where there is no limit."""
    destructions = overview.destructions()
    if not destructions:
        return
    yield "Applying would replace or delete:"
    for destruction in destructions[:limit]:
        yield f"  {destruction.resource}: {destruction.action}, {destruction.impact}"
        if limit is None:
            for row in destruction.triggers:
                yield f"    {row['path']}: {row['message']}"
    yield from _more(len(destructions), limit, "resources")


def _warnings(overview: Overview) -> Iterator[str]:
    warnings = overview.warnings()
    if not warnings:
        return
    yield "Warnings:"
    for code, rows in warnings.items():
        shown = rows[:_FORBIDDEN_WARNINGS] if code == Code.DRY_RUN_FORBIDDEN else rows
        for row in shown:
            parts = [code, row["resource"], row["path"], row["message"]]
            yield "  " + ": ".join(part for part in parts if part)
        if len(rows) > len(shown):
            yield f"  {code}: and {counted(len(rows) - len(shown), 'more resource')}"


def _warning_counts(overview: Overview) -> Iterator[str]:
    if warnings := overview.warnings():
        counts = ", ".join(f"{len(rows):,} {code}" for code, rows in warnings.items())
        yield f"Warnings: {counts}."


def _more(total: int, limit: int | None, frame: str) -> Iterator[str]:
    if limit is not None and total > limit:
        yield f"  ... and {total - limit:,} more in .{frame}"
