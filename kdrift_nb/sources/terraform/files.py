"""State files, and `show -json` of states and plans, as one list of resource instances."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path as File
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.io.files import read_bytes
from kdrift_nb.model.paths import Path
from kdrift_nb.model.values import UNKNOWN, Json, dig, to_json

_SHOW = "Run `terraform show -json` on it (or `tofu show -json`), and audit what that prints."


@dataclass(repr=False)
class Instance:
    address: str
    type: str
    before: Json | None  # Its attributes as last applied. None where a plan creates it.
    after: Json | None  # None where a plan destroys it.
    identity: Json | None
    sensitive: list[Path]  # Paths in the attributes.
    is_changed: bool = False


@dataclass(repr=False)
class Content:
    instances: list[Instance] = field(default_factory=list)
    secrets: list[Any] = field(default_factory=list)


def read(file: File) -> Content:
    data = read_bytes(file)
    if data.startswith(b"PK"):
        raise KdriftError(f"{file} is a binary plan. {_SHOW}")
    if file.suffix in (".tf", ".tofu"):
        raise KdriftError(f"{file} is configuration, not a state or a plan. Make a plan of it with -out. {_SHOW}")
    documents = parse_documents(data, str(file))
    top = documents[0].value if len(documents) == 1 and isinstance(documents[0].value, dict) else {}
    content = Content()
    try:
        if "encrypted_data" in top:
            raise KdriftError(f"{file} is an encrypted state. {_SHOW}")
        if "backend" in top and not top.get("resources"):
            raise KdriftError(f"{file} only points to a remote backend. Audit what `terraform state pull` prints.")
        if "format_version" in top:
            if not str(top["format_version"]).startswith(("0.", "1.")):
                raise KdriftError(f"{file} has JSON format version {top['format_version']}; kdrift-nb reads 1.x.")
            _read_shown(top, content)
        elif "version" in top and top.keys() & {"lineage", "terraform_version", "serial"}:
            if top["version"] != 4:
                raise KdriftError(f"{file} has state version {top['version']!r}; kdrift-nb reads version 4. {_SHOW}")
            _read_state(top, content)
        else:
            raise KdriftError(f"{file} is neither a Terraform state nor the output of `terraform show -json`.")
    except (KeyError, TypeError, AttributeError, ValueError):
        raise damaged(file) from None
    return content


def damaged(file: File) -> KdriftError:
    return KdriftError(f"{file} is damaged: a resource in it is not as Terraform writes them.")


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        is_index = isinstance(value, list) and isinstance(step, int) and step < len(value)
        value = value[step] if is_index else value.get(step) if isinstance(value, dict) else None
    return value


def _marked(tree: Any, path: Path = ()) -> Iterator[Path]:
    if tree is True:
        yield path
    elif isinstance(tree, dict | list):
        for step, below in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _marked(below, (*path, step))


def _add(content: Content, instance: Instance, is_managed: bool) -> None:
    content.secrets += (
        value_at(side, path) for path in instance.sensitive for side in (instance.before, instance.after)
    )
    if is_managed:
        content.instances.append(instance)


def _read_outputs(outputs: Json | None, content: Content) -> None:
    content.secrets += (output.get("value") for output in (outputs or {}).values() if output.get("sensitive"))


def _read_state(state: Json, content: Content) -> None:
    _read_outputs(state.get("outputs"), content)
    for resource in state.get("resources") or ():
        address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"])))
        for raw in resource.get("instances") or ():
            attributes = raw.get("attributes") or {}
            if resource["type"] == "kubernetes_manifest":  # A dynamic value is stored beside its type.
                attributes = attributes | {"manifest": dig(attributes, "manifest", "value")}
            sensitive = [
                tuple(step["value"] if step["type"] == "get_attr" else step["value"]["value"] for step in steps)
                for steps in raw.get("sensitive_attributes") or ()
            ]
            index = f"[{to_json(raw['index_key'])}]" if "index_key" in raw else ""
            instance = Instance(
                address + index, resource["type"], attributes, attributes, raw.get("identity"), sensitive
            )
            _add(content, instance, resource["mode"] != "data" and not raw.get("deposed"))


def _in_modules(module: Json | None) -> Iterator[Json]:
    yield from (module or {}).get("resources") or ()
    for child in (module or {}).get("child_modules") or ():
        yield from _in_modules(child)


def _read_shown(shown: Json, content: Content) -> None:
    is_plan = "planned_values" in shown or "resource_changes" in shown
    state = (dig(shown, "prior_state", "values") if is_plan else shown.get("values")) or {}
    _read_outputs(state.get("outputs"), content)
    _read_outputs(dig(shown, "planned_values", "outputs"), content)
    for name, variable in (dig(shown, "configuration", "root_module", "variables") or {}).items():
        if variable.get("sensitive"):
            content.secrets.append(dig(shown, "variables", name, "value"))
    changes = [change for change in shown.get("resource_changes") or () if not change.get("deposed")]
    planned = {change["address"] for change in changes} | {change.get("previous_address") for change in changes}
    for raw in _in_modules(state.get("root_module")):  # A plan with -target leaves the rest as it is.
        values, sensitive = raw.get("values") or {}, list(_marked(raw.get("sensitive_values")))
        instance = Instance(raw["address"], raw["type"], values, values, raw.get("identity"), sensitive)
        _add(content, instance, raw["mode"] != "data" and raw["address"] not in planned and not raw.get("deposed_key"))
    for raw in changes:
        change = raw["change"]
        after = _with_unknown(change.get("after"), change.get("after_unknown"))
        sensitive = [*_marked(change.get("after_sensitive")), *_marked(change.get("before_sensitive"))]
        identity = change.get("before_identity")
        instance = Instance(raw["address"], raw["type"], change.get("before"), after, identity, sensitive)
        instance.is_changed = change["actions"] != ["no-op"]
        _add(content, instance, raw["mode"] != "data" and change["actions"] != ["forget"])


def _with_unknown(value: Any, unknown: Any) -> Any:
    if unknown is True:
        return UNKNOWN
    if isinstance(unknown, dict) and isinstance(value, dict):
        return value | {key: _with_unknown(value.get(key), below) for key, below in unknown.items() if below}
    if isinstance(unknown, list) and isinstance(value, list):
        return [_with_unknown(item, unknown[n] if n < len(unknown) else None) for n, item in enumerate(value)]
    return value
