"""Adds a tool's own ignore settings to the objects that they are for."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kdrift_nb.model.records import Intent, Notice
from kdrift_nb.model.selections import parse_selections
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded


class IgnoredFields(NamedTuple):
    """What one setting ignores in one object."""

    selections: Sequence[Any] = ()  # JSON pointers and jq paths.
    managers: Sequence[str] = ()
    untranslated: Sequence[Any] = ()


def with_ignores(desired: Desired, ignores: Iterable[IgnoredFields]) -> Loaded:
    if desired.intent is not Intent.DECLARED:
        return Loaded([desired])
    selections: list[str] = []
    managers: list[str] = []
    untranslated: list[Any] = []
    for ignore in ignores:
        managers += map(str, ignore.managers)
        untranslated += ignore.untranslated
        for text in ignore.selections:
            if isinstance(text, str) and parse_selections(text):
                selections.append(text)
            else:
                untranslated.append(text)
    deploy = desired.deploy._replace(
        computed_selections=tuple(selections) or None, computed_managers=tuple(managers) or None
    )
    return Loaded([desired._replace(deploy=deploy)], notices=[_warning(desired, one) for one in untranslated])


def _warning(desired: Desired, setting: Any) -> Notice:
    message = (
        f"kdrift-nb cannot translate the ignore setting {to_json(setting)} of {desired.location}, so it hides nothing."
    )
    return Notice(str(desired.ref), None, Code.UNTRANSLATED_IGNORE, message)
