"""Plain text, for a terminal, a repr and an error."""

from collections.abc import Iterable, Iterator

from kdrift_nb.io.files import TextOutput
from kdrift_nb.model.values import listed
from kdrift_nb.model.vocabulary import ImpactLevel, Status
from kdrift_nb.render import review
from kdrift_nb.render.highlights import highlights
from kdrift_nb.render.overview import Overview, Row, counted, rows_as_dicts
from kdrift_nb.render.safe import Style, Styled
from kdrift_nb.results.gate import Decision, Gate
from kdrift_nb.results.result import Result

Lines = Iterator[Styled]

_SUMMARY_ROWS = 12  # In each section.
_VALUE_LENGTH = 80
_MOST_MESSAGES = 10  # Of one code. A user who may not dry-run gets a warning for every resource.
_STATUS_STYLES = {Status.IN_SYNC: Style.GREEN, Status.DRIFTED: Style.YELLOW, Status.ERROR: Style.RED}
_DIFF_STYLES = {"-": Style.RED, "+": Style.GREEN, "#": Style.FAINT}
OUTPUT = TextOutput("a text report", rb".* \(context .*\)\.")


def summary(result: Result) -> str:
    """The start of each section, with no times and no diffs, and the warnings only counted."""
    view, decision = Overview(result, folds=True), Gate().decide(result)
    return joined(
        _heading(view, decision),
        _applications(view, _SUMMARY_ROWS),
        _destructions(view, _SUMMARY_ROWS),
        _failures(view, _SUMMARY_ROWS),
        _errors(view, _SUMMARY_ROWS),
        *_drift(view, decision, _SUMMARY_ROWS),
        _more(len(view.listed_rows), _SUMMARY_ROWS, "drift"),
        map(Styled, [*_warning_counts(view), *view.footnotes, *view.ignored_managers()]),
    )


def report(decision: Decision, *, in_colour: bool = False, all_rows: bool = False) -> str:
    """Everything that needs attention."""
    view = Overview(decision.result, folds=not all_rows)
    return joined(
        _heading(view, decision),
        (Styled(f"The gate {sentence}", Style.RED) for sentence in review.undecided_sentences(decision)),
        _applications(view, None),
        _destructions(view, None),
        _failures(view, None),
        _errors(view, None),
        *_drift(view, decision, None),
        _warnings(view),
        (Styled(note, Style.FAINT) for note in (*view.footnotes, *view.ignored_managers())),
        in_colour=in_colour,
    )


def joined(*sections: Iterable[Styled], in_colour: bool = False) -> str:
    """The sections that have any lines, with an empty line between them."""
    texts = ["\n".join(line.shown(in_colour=in_colour) for line in lines) for lines in sections]
    return "\n\n".join(text for text in texts if text)


def _heading(view: Overview, decision: Decision) -> Lines:
    yield Styled(f"{view.headline} (context {view.result.context}).", _STATUS_STYLES[view.result.status])
    if len(view.counts) > 1:
        yield Styled(", ".join(f"{count:,} {status}" for status, count in view.counts.items()))
    for sentence in review.gate_sentences(decision):
        yield Styled(sentence, Style.GREEN if decision.passes else Style.RED)


def _destructions(view: Overview, limit: int | None) -> Lines:
    """The paths that force each replacement, and the resources of a cascade, are listed only with no limit."""
    destructions = view.destructions()
    if not destructions:
        return
    yield Styled("Replacements and deletions:", Style.BOLD)
    for resource, _, impact, triggers, outcome, along in destructions[:limit]:
        style = Style.RED if impact.level is ImpactLevel.DATA_LOSS else Style.YELLOW
        yield Styled(f"  {resource}: {outcome}. {impact}", style)
        if limit is None:
            yield from (Styled(f"    {row['path']}: {row['message']}") for row in triggers)
            yield from (Styled(f"    with it: {one.resource}. {one.impact}") for one in along)
    yield from _more(len(destructions), limit, "resources")


def _failures(view: Overview, limit: int | None) -> Lines:
    if not (failures := view.failures()):
        return
    yield Styled("Applying fails:", Style.BOLD)
    for resource, why in list(failures.items())[:limit]:
        yield Styled(f"  {resource}: {why}", Style.RED)
    yield from _more(len(failures), limit, "resources")


def _applications(view: Overview, limit: int | None) -> Lines:
    if not (found := highlights(view)):
        return
    yield Styled("By application:", Style.BOLD)
    for tally, charts, lines in found[:limit]:
        head = f"{tally.application} ({charts})" if charts else tally.application
        yield Styled(f"  {head}: {tally.words}", Style.RED if tally.errors else Style.YELLOW)
        yield from (Styled(f"    {label:<9}{text}") for label, text in lines)
    yield from _more(len(found), limit, "applications")


def _errors(view: Overview, limit: int | None) -> Lines:
    if view.errors.empty:
        return
    yield Styled("Could not be checked:", Style.BOLD)
    for row in rows_as_dicts(view.errors[:limit]):
        yield Styled(f"  {row['resource']}: {row['error']}", Style.RED)
    yield from _more(len(view.errors), limit, "resources")


def _drift(view: Overview, decision: Decision, limit: int | None) -> Iterator[list[Styled]]:
    for title, entries in review.by_origin(view, decision, limit).items():
        lines = [Styled(f"{title}:", Style.BOLD)]
        for entry in entries:
            lines += entry_lines(decision, entry, in_full=limit is None)
        yield lines


def entry_lines(decision: Decision, entry: review.ResourceRows, *, in_full: bool) -> Lines:
    owner, failing = entry.owner, review.failing_conditions(decision, entry)
    whole = [row for row in entry.rows if row["path"] == "."]
    notes = [note for row in whole for note in (review.news(decision, row), _who(row, with_time=in_full))]
    if failing:
        notes.append(f"fails on {', '.join(failing)}")
    line = f"  {owner['resource']}: {owner['word']}, action {owner['action']}{_in_brackets(notes)}"
    yield Styled(line, Style.RED if failing else Style.YELLOW)
    yield from (Styled(f"    {line}") for line in entry.gist)
    for row in entry.fields:
        causes = _in_brackets([review.news(decision, row), _who(row, with_time=in_full)])
        if in_full and (diff := review.diff_lines(row)):
            yield Styled(f"    {row['title']}:{causes}")
            yield from diff_block(diff)
        else:
            yield Styled(f"    {row['title']}: {transition(*review.from_and_to(row, _VALUE_LENGTH))}{causes}")


def diff_block(diff: list[str]) -> Lines:
    return (Styled(f"      {text}", _DIFF_STYLES.get(text[0], Style.PLAIN)) for text in diff)


def _who(row: Row, *, with_time: bool) -> str | None:
    return review.who(row) if with_time else " with ".join(filter(None, (row["user"], row["manager"])))


def _in_brackets(notes: Iterable[str | None]) -> str:
    text = "; ".join(filter(None, notes))
    return f"  [{text}]" if text else ""


def transition(before: str | None, after: str | None) -> str:
    return f"{_value(before)} -> {_value(after)}"


def _value(text: str | None) -> str:
    if text is None:
        return "(absent)"
    if not text or text != text.strip():
        return f'"{text}"'
    return text


def _warnings(view: Overview) -> Lines:
    warnings = view.warnings()
    if not warnings:
        return
    yield Styled("Warnings:", Style.BOLD)
    for code, rows in warnings.items():
        groups = list(review.like_warnings(rows).items())
        for message, alike in groups[:_MOST_MESSAGES]:
            resources = listed([row["resource"] for row in alike if row["resource"]])
            parts = [code, resources, alike[0]["path"] if len(alike) == 1 else None, message]
            yield Styled("  " + ": ".join(filter(None, parts)))
        if left_out := sum(len(alike) for _, alike in groups[_MOST_MESSAGES:]):
            yield Styled(f"  {code}: and {counted(left_out, 'more warning')}, which the JSON has", Style.FAINT)


def _warning_counts(view: Overview) -> Iterator[str]:
    if warnings := view.warnings():
        counts = ", ".join(f"{len(rows):,} {code}" for code, rows in warnings.items())
        yield f"Warnings: {counts}."


def _more(total: int, limit: int | None, frame: str) -> Lines:
    if limit is not None and total > limit:
        yield Styled(f"  ... and {total - limit:,} more in .{frame}")
