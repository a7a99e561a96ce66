"""What `kdrift-nb changes` prints."""

from collections.abc import Iterator

import pandas as pd

from kdrift_nb.model.markers import SECRET
from kdrift_nb.model.vocabulary import State
from kdrift_nb.render import review, text
from kdrift_nb.render.json_report import as_json
from kdrift_nb.render.overview import Row, excerpts, grouped, in_path_order, rows_as_dicts
from kdrift_nb.render.safe import Style, Styled, cut
from kdrift_nb.results.result import Result

_VALUE_LENGTH = 80
_STYLES = {State.APPEARED: Style.RED, State.CHANGED: Style.RED, State.RESOLVED: Style.GREEN}


def as_text(before: Result, after: Result, changes: pd.DataFrame, *, in_colour: bool) -> str:
    by_state = grouped(in_path_order(changes), "state")
    counts = ", ".join(f"{len(by_state.get(state, ())):,} {state}" for state in State)
    heading = [f"From {_time(before)} to {_time(after)} (context {after.context}): {counts}."]
    if before.taken_at > after.taken_at:
        heading.append("The first snapshot is the later one, so this goes back in time.")
    for name, result in (("first", before), ("second", after)):
        if errors := int(result.resources["error"].notna().sum()):
            heading.append(f"The {name} snapshot could not check {errors:,} of its resources.")
    sections = (_section(state, by_state[state]) for state in State if state in by_state)
    return text.joined(map(Styled, heading), *sections, in_colour=in_colour) + "\n"


def as_json_text(before: Result, after: Result, changes: pd.DataFrame) -> str:
    times = {"before": before.taken_at, "after": after.taken_at}
    return as_json({"context": after.context, **times, "changes": rows_as_dicts(changes)})


def _time(result: Result) -> str:
    return f"{result.taken_at:%Y-%m-%d %H:%M:%S} UTC"


def _section(state: State, rows: list[Row]) -> Iterator[Styled]:
    yield Styled(f"{state.capitalize()} (live before -> live after):", Style.BOLD)
    for row in rows:
        before, after = row["live_before"], row["live_after"]
        diff = review.unified(before, after, ("earlier", "later"))
        line = f"  {row['resource']}  {'(the whole resource)' if row['path'] == '.' else row['path']}"
        if before == after and before != SECRET:
            line += "" if before is None else f": still {cut(before, _VALUE_LENGTH)}"
        elif not diff:
            line += f": {text.transition(*excerpts(before, after, _VALUE_LENGTH))}"
        yield Styled(f"{line}  [{row['manager']}]" if row["manager"] else line, _STYLES.get(state, Style.PLAIN))
        yield from text.diff_block(diff)
