"""A helm_release: the release that it stands for, and whether that is still what Terraform deployed."""

from collections.abc import Iterator
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.paths import Path, print_path
from kdrift_nb.model.records import Deploy, Intent, Tool
from kdrift_nb.model.values import UNKNOWN, Json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.finder import text_of
from kdrift_nb.sources.base import Desired, Loaded, Reader, stub
from kdrift_nb.sources.helm import values as helm_values
from kdrift_nb.sources.helm.revisions import SECRETS, Revision, histories
from kdrift_nb.sources.helm.source import HelmSource, current
from kdrift_nb.sources.terraform.files import Instance


def _listed(attributes: Json | None, key: str) -> list[Any]:
    value = (attributes or {}).get(key)
    return [item for item in value if item not in (None, UNKNOWN)] if isinstance(value, list) else []


def _parsed(text: str, instance: Instance) -> Json:
    name = f"The values of {instance.address}"
    return helm_values.from_documents(parse_documents(text.encode(), name), name)


def add_helm_release(instance: Instance, reader: Reader, loaded: Loaded) -> None:
    for side in (instance.before, instance.after):
        loaded.secrets += (entry.get("value") for entry in _listed(side, "set_sensitive"))
        for position, text in enumerate((side or {}).get("values") or ()):
            if text and text != UNKNOWN and {("values",), ("values", position)} & set(instance.sensitive):
                loaded.secrets.append(_parsed(text, instance) if isinstance(side and side["values"], list) else None)
    attributes = instance.before or instance.after or {}
    name, namespace = attributes["name"], attributes.get("namespace") or reader.namespace
    about = f"{instance.address} (release {namespace}/{name})"
    record = Desired(stub(SECRETS, namespace, f"sh.helm.release.v1.{name}"), instance.address)
    if instance.is_changed:
        verb = "installs" if instance.before is None else "uninstalls" if instance.after is None else "changes"
        detail = ": the release is audited as it is deployed now" * (verb == "changes")
        loaded.warn(Code.RELEASE_STATE, f"The plan {verb} {about}{detail}.")
    found, failures = ([], {}) if UNKNOWN in (name, namespace) else histories(reader, namespace, name)
    revision = current(found[0]) if found else None
    if revision is None:
        record.error = " ".join(map(str, failures.values())) or None
        record.intent = Intent.PLANNED if instance.before is None else Intent.EXISTS
        record.deploy = Deploy(Tool.TERRAFORM)
        if instance.after is not None or record.error:
            loaded.objects.append(record)
        if instance.before is not None and not failures:
            loaded.warn(Code.RELEASE_STATE, f"{about} is in the state, but the cluster has no such release.")
        return
    hidden = [entry["name"] for side in (instance.before, instance.after) for entry in _listed(side, "set_sensitive")]
    start = len(loaded.objects)
    try:
        HelmSource(name, namespace, sensitive=tuple(hidden)).add_release(reader, found[0], loaded)
        if instance.before is not None and (difference := _difference(instance, instance.before, revision)):
            loaded.warn(Code.RELEASE_STATE, f"{about} was changed outside Terraform: {difference}.")
    except KdriftError as error:
        record.error = str(error)
        loaded.objects.append(record)
    for desired in loaded.objects[start:]:
        desired.declared_in = instance.address
        desired.intent = Intent.DROPPED if instance.after is None else desired.intent


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    elif value is not None:
        yield path, text_of(value)


def _difference(instance: Instance, attributes: Json, revision: Revision) -> str | None:
    """A refresh overwrites `metadata` with whatever is deployed, so the values are compared with the arguments."""
    metadata = attributes.get("metadata") or {}
    recorded = (metadata[0] if isinstance(metadata, list) else metadata).get("revision")
    if recorded is not None and recorded != revision.number:
        return f"the state has revision {recorded}, and revision {revision.number} is deployed"
    layers = (_parsed(text, instance) for text in _listed(attributes, "values"))
    expected = dict(_leaves(helm_values.gathered(layers)))
    for entry in (entry for key in ("set", "set_list", "set_sensitive") for entry in _listed(attributes, key)):
        path, value = tuple(helm_values.steps_of(entry["name"])), entry.get("value") or ""
        if isinstance(value, str) and entry.get("type") != "literal":
            if value.startswith("{") and value.endswith("}"):
                value = list(filter(None, value[1:-1].split(",")))
            elif value.lower() in ("true", "false", "null") and entry.get("type") != "string":
                value = None if value.lower() == "null" else value.lower()
        expected = {key: text for key, text in expected.items() if key[: len(path)] != path} | dict(
            _leaves(value, path)
        )
    deployed = dict(_leaves(revision.open()["config"]))
    # Write-only values are in no state, and reused ones in no argument.
    open_ended = attributes.get("reuse_values") or attributes.get("set_wo_revision")
    differing = sorted(
        print_path(path)
        for path in (expected.keys() if open_ended else expected.keys() | deployed.keys())
        if expected.get(path, "").replace("\\", "") != deployed.get(path, "").replace("\\", "")
    )
    return f"the deployed values differ from the state's at {', '.join(differing[:10])}" if differing else None
