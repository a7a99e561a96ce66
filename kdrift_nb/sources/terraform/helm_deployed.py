"""Holds a deployed release against the arguments of its helm_release."""

from typing import Any, NamedTuple, Self

from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.values import Json, listed, members, text_of
from kdrift_nb.sources.helm.preview import KeptValues
from kdrift_nb.sources.helm.revisions import Revision
from kdrift_nb.sources.helm.values import by_dotted_path, left_out, merged
from kdrift_nb.sources.terraform.helm_arguments import Arguments


class Deployed(NamedTuple):
    difference: str | None  # What shows that it was changed outside Terraform.
    is_by_hand: bool  # The helm program wrote its revision, as it also did for a release that was imported.
    write_only: Json  # The deployed values that stand in for set_wo.
    secret_names: list[str]  # Of the deployed values that may come from set_wo.

    @classmethod
    def of(cls, arguments: Arguments, revision: Revision) -> Self:
        is_by_hand = _is_by_hand(revision)
        stated, config = arguments.values(), revision.open()["config"]
        unexplained = _not_as_stated(config, stated) if arguments.write_only_revision else {}
        # Only in a revision of Terraform's own is it certain that set_wo overwrote a stated value.
        write_only = left_out(unexplained, stated) if is_by_hand else unexplained
        difference = _difference(arguments, revision, config, write_only)
        return cls(difference, is_by_hand, write_only, list(by_dotted_path(unexplained)))


def _is_by_hand(revision: Revision) -> bool:
    return any(writer.startswith("helm") for writer in revision.writers)


def _difference(arguments: Arguments, revision: Revision, config: Json, write_only: Json) -> str | None:
    """A refresh overwrites `metadata` with whatever is deployed, so the values are compared with the arguments."""
    if arguments.revision not in (None, revision.number):
        return f"the state has revision {arguments.revision}, and revision {revision.number} is deployed"
    expected, found = _leaves(merged(arguments.values(), write_only)), _leaves(config)
    # With no values at all, Terraform's own upgrade keeps the earlier ones too.
    keeps_values = arguments.says("reuse_values") or (
        arguments.reuse() is KeptValues.GIVEN and not _is_by_hand(revision)
    )
    paths = expected.keys() if keeps_values else expected.keys() | found.keys()
    differing = sorted(print_path(path) for path in paths if expected.get(path) != found.get(path))
    return f"the deployed values differ from the state's at {listed(differing)}" if differing else None


def _not_as_stated(config: Json, stated: Json) -> Json:
    found = {}
    for key, value in config.items():
        if isinstance(value, dict) and isinstance(stated.get(key), dict):
            if below := _not_as_stated(value, stated[key]):
                found[key] = below
        elif _leaves(value) != _leaves(stated.get(key)):
            found[key] = value
    return found


def _leaves(value: Any, path: FieldPath = ()) -> dict[FieldPath, str]:
    if isinstance(value, dict | list):
        return {leaf: text for step, item in members(value) for leaf, text in _leaves(item, (*path, step)).items()}
    if isinstance(value, float) and value.is_integer():  # Go prints 1.0 as 1.
        value = int(value)
    return {} if value is None else {path: text_of(value)}
