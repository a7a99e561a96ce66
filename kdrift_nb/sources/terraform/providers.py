"""Which of a file's provider configurations are for the audited cluster."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.values import Json, listed, to_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader
from kdrift_nb.sources.terraform.plans import Instance

_ASK = "Name those of the audited cluster in providers (--provider)."


class _Connection(NamedTuple):
    """What a configuration says of its cluster."""

    host: Any
    context: Any
    files: str

    @classmethod
    def of(cls, arguments: Json) -> Self:
        """Helm's provider has them one level down. A value that is not known in the plan tells nothing."""
        own = arguments.get("kubernetes", arguments)
        own = own if isinstance(own, dict) else {"host": UNKNOWN}
        files = [own.get(key) for key in ("config_path", "config_paths", "kubeconfig_path", "config_context_cluster")]
        return cls(own.get("host"), own.get("config_context") or own.get("context"), to_json(files))

    def is_of(self, reader: Reader) -> bool | None:
        """None is not known. Another context of the audit's kubeconfig may lead to the same server."""
        if UNKNOWN in (self.host, self.context) or not (self.host or self.context):
            return None
        if self.host:
            return _plain(str(self.host)) == _plain(reader.server)
        with contextlib.suppress(KdriftError):
            return _plain(reader.server_of(str(self.context))) == _plain(reader.server)
        return False


def _plain(url: str) -> str:
    return url.lower().removeprefix("https://").rstrip("/").removesuffix(":443")


def _type_of(instance: Instance) -> str:
    return instance.type.partition("_")[0]


def by_cluster(
    instances: list[Instance], configurations: dict[str, Json], chosen: Sequence[str], reader: Reader
) -> tuple[list[Instance], list[Instance], Loaded]:
    """Those of the audited cluster, the others, and what is to be said of that."""
    in_use: dict[str, set[str]] = defaultdict(set)
    for instance in instances:
        if instance.provider:
            in_use[_type_of(instance)].add(instance.provider)
    known = sorted(set(configurations).union(*in_use.values()))
    if unknown := sorted(set(chosen) - set(known)):
        has = (
            f"It has {listed(known)}."
            if known
            else "What `show -json` prints of a state names none: audit a plan, or the state file."
        )
        raise KdriftError(f"providers names {listed(unknown)}, and the file has no such configuration. {has}")
    here = set(chosen) or {
        name for names in in_use.values() for name in _of_this_cluster(names, configurations, reader)
    }
    own = [one for one in instances if one.provider is None or one.provider in here]
    others = [one for one in instances if one.provider and one.provider not in here]
    if others and not own:
        used = listed(sorted(set().union(*in_use.values())))
        raise KdriftError(f"None of the file's providers is for the context {reader.context}. It uses {used}. {_ASK}")
    aliased = {name.rpartition(".")[0].rpartition(".")[2] for name in known}
    if unplaced := [one.address for one in own if one.provider is None and _type_of(one) in aliased]:
        message = (
            f"The plan does not name the provider of {listed(unplaced, 3)}, which the configuration no longer has. "
            "Such a resource is looked for in the audited cluster."
        )
        return own, others, Loaded.warning(Code.NOT_COMPARED, message)
    return own, others, Loaded()


def _of_this_cluster(names: set[str], configurations: dict[str, Json], reader: Reader) -> set[str]:
    """Among the configurations of one provider. One that does not tell is taken for it only if no other may be."""
    connections = {name: _Connection.of(configurations.get(name, {})) for name in names}
    answers = {name: connection.is_of(reader) for name, connection in connections.items()}
    possible = {name for name, answer in answers.items() if answer is not False}
    own_files = {connections[name].files for name in possible if not connections[name].host}
    is_told = all(answers[name] for name in possible) and len(own_files) <= 1
    are_alike = len({to_json(list(connections[name])) for name in possible}) == 1 and all(
        name in configurations and UNKNOWN not in to_json(list(connections[name])) for name in possible
    )
    if len(possible) > 1 and not (is_told or are_alike):
        raise KdriftError(
            f"The file uses the providers {listed(sorted(names))}, and does not tell their clusters. {_ASK}"
        )
    return possible
