"""Asks the server which of an object's doubtful fields are defaults, by a dry-run create of its source."""

import orjson

from kdrift_nb.analysis.comparison import preview_apply
from kdrift_nb.analysis.lookup import Lookup, Side
from kdrift_nb.cluster.discovery import Served
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.collection.dry_run import body_as_sent
from kdrift_nb.collection.live import Live
from kdrift_nb.collection.replacement import create_conflicts
from kdrift_nb.model.records import Record
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.schema.model import Node
from kdrift_nb.schema.spelling import equal

_SUFFIX = "-kdrift-probe"  # The live object has the real name, and the server gives no object with a conflict.
_LONGEST_NAME = 52  # A CronJob's.


def confirm_defaults(
    transport: Transport, served: Served, node: Node, record: Record, declared: Json, live: Live
) -> tuple[str, ...] | None:
    """The paths whose live value a new object would have too. None if there is no doubt, or the server does not say."""
    preview = preview_apply(record, node)
    doubtful = preview.doubtful_defaults
    if not doubtful:
        return None
    name = record.ref.name[: _LONGEST_NAME - len(_SUFFIX)].rstrip(".-") + _SUFFIX
    body = create_conflicts.without_own(body_as_sent(declared, live, node, preview.subject.management), live.body or {})
    body["metadata"]["name"] = name
    answer = transport.dry_run_create(served.url(record.ref.namespace), body)
    if not answer.ok:
        return None
    fresh = orjson.loads(orjson.dumps(answer.body).replace(name.encode(), to_json(record.ref.name)[1:-1].encode()))
    lookup = Lookup()
    return tuple(
        leaf.trail.text
        for leaf in (finding.leaf for finding in doubtful)
        if equal(lookup.value_at(fresh, node, leaf.trail.path, Side.DECLARED), leaf.live, leaf.node)
    )
