"""What a short report counts instead of listing, and the rows that it joins into one."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from kdrift_nb.model.keys import CRD
from kdrift_nb.model.vocabulary import Action, Origin, Topic
from kdrift_nb.results.frames import resource_numbers
from kdrift_nb.results.result import Result

_LIST_KEY = re.compile(r"[\[,](\w+)=[^\[]*\]\.\1$")
_VARIABLE = re.compile(r"\.env\[[^\[]*\]$")
_SIDES = ("declared", "dry_run", "live")


def unfolded(result: Result, drift: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that a short report lists, and the cosmetic ones that it only counts.

    The column `is_gist` marks the one row that stands for all of a schema, or for all the rules that a change gives a
    role. An edit by hand keeps its rows, since they say who made it.
    """
    is_previewed, paths = drift["origin"] == Origin.SOURCE, drift.index.get_level_values("path")
    is_cosmetic = (drift["topic"] == Topic.COSMETIC) & (is_previewed | (drift["kind"] == CRD.kind))
    is_applied = (result.resources["action"] != Action.NONE).to_numpy()[resource_numbers(drift)]
    is_rule = (drift["topic"] == Topic.ACCESS) & is_previewed & is_applied & paths.str.startswith("rules")
    rows = drift.assign(is_gist=is_rule | ((drift["topic"] == Topic.SCHEMA) & (paths != ".")))[~is_cosmetic]
    repeats = pd.DataFrame({"of": resource_numbers(rows), "is_gist": rows["is_gist"].to_numpy()}).duplicated()
    return rows[~(rows["is_gist"].to_numpy() & repeats.to_numpy())], drift[is_cosmetic]


def condensed(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leaves out the key of an element that comes or goes, which its other paths have. A variable is then one row.

    Each row gains a `title`, which is its path, or the variable's where it stands for several fields.
    """
    keys = {row["path"].rpartition(".")[0] for row in rows if _LIST_KEY.search(row["path"])}
    told, groups = set(), defaultdict(list)
    for row in rows:
        above = keys.intersection(row["path"][: found.end()] for found in re.finditer(r"\]", row["path"]))
        if not _LIST_KEY.search(row["path"]):
            told |= above
        groups[next((one for one in above if _VARIABLE.search(one)), row["path"])].append(row)
    found = []
    for title, own in groups.items():
        own = [row for row in own if not (_LIST_KEY.search(row["path"]) and row["path"].rpartition(".")[0] in told)]
        if len(own) > 1 and len({(row["is_drift"], row["origin"]) for row in own}) == 1:
            found.append(own[0] | {side: _in_braces(own, title, side) for side in _SIDES} | {"title": title})
        else:
            found += (row | {"title": row["path"]} for row in own)
    return found


def _in_braces(rows: list[dict[str, Any]], element: str, side: str) -> str | None:
    names = (row["path"].removeprefix(f"{element}.").removeprefix("valueFrom.") for row in rows)
    pairs = [f"{name}: {row[side]}" for name, row in zip(names, rows, strict=True) if row[side] is not None]
    return f"{{{', '.join(pairs)}}}" if pairs else None
