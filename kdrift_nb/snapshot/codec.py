"""A record as one line of JSON: the form that it has in a snapshot, in memory and on disk."""

from typing import Any

import orjson

from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import Deploy, Intent, Outcome, Record, Refusal, Tool
from kdrift_nb.model.values import Json

_OBJECTS = ("declared", "previous", "applied", "live", "dry_run")
_TEXT_LISTS = ("computed", "overlooked", "deprecations")
_SAME_AS_LIVE = "live"


def encode(record: Record) -> bytes:
    gvk, namespace, name = record.ref
    line: Json = {
        "ref": [gvk.api_version, gvk.kind, namespace, name],
        "declared_in": record.declared_in,
        "intent": record.intent,
        "deploy": list(record.deploy),
    }
    line |= {key: value for key in _OBJECTS if (value := getattr(record, key)) is not None}
    line |= {key: value for key in (*_TEXT_LISTS, "managed", "error", "at_stake") if (value := getattr(record, key))}
    if record.refusal:
        line["refusal"] = list(record.refusal)
    # Compared as text, since true == 1.
    if record.live and record.dry_run and orjson.dumps(record.live) == orjson.dumps(record.dry_run):
        line["dry_run"] = _SAME_AS_LIVE
    return bytes(memoryview(orjson.dumps(line)))  # A copy, without the spare room of the encoder's buffer.


def decode(text: bytes) -> Record:
    """A line of the wrong shape raises ValueError, TypeError, KeyError or AttributeError."""
    line = orjson.loads(text)
    if line.get("dry_run") == _SAME_AS_LIVE:
        line["dry_run"] = line["live"]
    api_version, kind, namespace, name = (_of(str, part) for part in line["ref"])
    tool, manager, server_side, forces = line["deploy"]
    record = Record(
        Ref(Gvk.of(api_version, kind), namespace, name),
        _of(str, line["declared_in"]),
        Intent(line["intent"]),
        Deploy(Tool(tool), manager and _of(str, manager), server_side, forces),
        managed=[_of(dict, entry) for entry in line.get("managed", ())],
        error=_of(str, line.get("error", "")) or None,
        at_stake=_of(dict, line.get("at_stake", {})),
    )
    for key in line.keys() & _OBJECTS:
        setattr(record, key, _of(dict, line[key]))
    for key in line.keys() & _TEXT_LISTS:
        setattr(record, key, tuple(_of(str, item) for item in line[key]))
    if "refusal" in line:
        outcome, message, triggers = line["refusal"]
        pairs = tuple((_of(str, path), _of(str, words)) for path, words in triggers)
        record.refusal = Refusal(Outcome(outcome), _of(str, message), pairs)
    return record


def _of(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
