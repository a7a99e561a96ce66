"""For an object that is to be created: whether its namespace and its kind will be there by then."""

from collections.abc import Iterable

from kdrift_nb.cluster.transport import Answer
from kdrift_nb.collection.targets import Target
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.model.keys import CRD
from kdrift_nb.model.records import Intent, Outcome, Record, Refusal
from kdrift_nb.model.values import dig


def lacks_namespace(answer: Answer) -> bool:
    return answer.status == 404 and dig(answer.body, "details", "kind") == "namespaces"


class Places:
    """The namespaces and the kinds that the sources declare."""

    def __init__(self, targets: Iterable[Target]) -> None:
        self._namespaces, self._kinds, self._uncompared_groups = set(), set(), set()
        for record in (target.record for target in targets if target.record.intent is not Intent.DROPPED):
            if record.ref.gvk.group_kind == "namespace":
                self._namespaces.add(record.ref.name)
            elif record.ref.gvk.kind == CRD.kind and record.declared:
                self._kinds.add((dig(record.declared, "spec", "group"), dig(record.declared, "spec", "names", "kind")))
            elif record.ref.gvk.kind == CRD.kind:
                self._uncompared_groups.add(record.ref.name.partition(".")[2])

    def refusal_for_namespace(self, record: Record) -> Refusal | None:
        """For a record whose namespace is absent."""
        name = record.ref.namespace
        if name in self._namespaces or deployer_named(record.deploy.tool).creates_namespace(record.deploy):
            return None
        return Refusal(Outcome.NO_PLACE, f"Its namespace {name} is not there, and no source of this audit declares it.")

    def refusal_for_kind(self, record: Record) -> Refusal | None:
        """For a record whose kind is not served."""
        gvk = record.ref.gvk
        if (gvk.group, gvk.kind) in self._kinds or gvk.group in self._uncompared_groups:
            return None
        return Refusal(
            Outcome.NO_PLACE, f"The server does not serve {gvk}, and no source of this audit declares its CRD."
        )
