"""JSON merge patches (RFC 7386): maps merge, null deletes, and any list is overwritten."""

from kdrift_nb.model.values import Json, is_same


def json_two_way(original: Json, modified: Json) -> Json:
    patch: Json = dict.fromkeys(key for key in original if key not in modified)
    for key, value in modified.items():
        old = original.get(key)
        if isinstance(value, dict) and isinstance(old, dict):
            if below := json_two_way(old, value):
                patch[key] = below
        elif key not in original or not is_same(old, value):
            patch[key] = value
    return patch


def json_three_way(original: Json, modified: Json, live: Json) -> Json:
    """A null in `modified` deletes only the first time: not once `original` has it too.

    https://github.com/kubernetes/apimachinery/blob/master/pkg/util/jsonmergepatch/patch.go
    """
    return _joined(_only_nulls(json_two_way(original, modified)), _without_nulls(json_two_way(live, modified)))


def _only_nulls(patch: Json) -> Json:
    found: Json = {}
    for key, value in patch.items():
        if value is None:
            found[key] = None
        elif isinstance(value, dict) and (below := _only_nulls(value)):
            found[key] = below
    return found


def _without_nulls(patch: Json) -> Json:
    """A map that held only nulls goes too. One that was empty is a value, and stays."""
    found: Json = {}
    for key, value in patch.items():
        if isinstance(value, dict) and value:
            if below := _without_nulls(value):
                found[key] = below
        elif value is not None:
            found[key] = value
    return found


def _joined(first: Json, second: Json) -> Json:
    found = first | second
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict) and isinstance(second[key], dict):
            found[key] = _joined(first[key], second[key])
    return found


def apply_json_merge(live: Json, patch: Json) -> Json:
    merged = dict(live)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = apply_json_merge(live[key] if isinstance(live.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged
