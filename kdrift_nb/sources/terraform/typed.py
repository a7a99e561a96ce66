"""A typed resource, such as kubernetes_deployment_v1. A refresh overwrites its attributes, so only its name is used."""

import contextlib
import re
from typing import NamedTuple

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.records import Intent
from kdrift_nb.model.values import Json, of_type
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.terraform.files import Instance, decoding

_TYPE = re.compile(r"kubernetes_(?:default_)?(?P<kind>\w+?)(?:_v[0-9]\w*?)?(?P<part>_data)?")


class _Name(NamedTuple):
    namespace: str
    name: str


def load_typed(instance: Instance, reader: Reader) -> Loaded:
    typed = _TYPE.fullmatch(instance.type)
    with decoding(instance.file):
        gvk = _stated_kind(instance)
    if gvk is None and typed:
        gvk = _kind_named(typed["kind"], reader)
    if gvk is None or typed is None or not isinstance(instance.attributes.get("metadata"), list):
        return Loaded.source_error(instance.address, f"kdrift-nb cannot tell which object this {instance.type} is.")
    with decoding(instance.file):
        before, after = _name(instance.before), _name(instance.after)

    def desired(name: _Name, intent: Intent, previous: Json | None = None) -> Desired:
        ref = Ref(gvk, shown(name.namespace), name.name)
        return Desired(ref, instance.location, intent=intent, deploy=Terraform.typed_settings(), previous=previous)

    found = []
    # kubernetes_labels and its like write a part of an object, and leave the object when they are destroyed.
    is_whole = not typed["part"] and "kind" not in instance.attributes and "_default_" not in instance.type
    if before and is_whole and before != after:
        found.append(desired(before, Intent.DROPPED))
    if after and after.name and UNKNOWN not in after:
        found.append(desired(after, Intent.EXISTS, previous={"metadata": {}} if before == after else None))
    elif after:
        found.append(desired(_Name(after.namespace, instance.address), Intent.PLANNED))
    return Loaded(found)


def _name(attributes: Json | None) -> _Name | None:
    if not attributes:
        return None
    metadata = attributes["metadata"][0]
    return _Name(of_type(str, metadata.get("namespace") or ""), of_type(str, metadata.get("name") or ""))


def _stated_kind(instance: Instance) -> Gvk | None:
    stated = instance.identity if instance.identity and instance.identity.get("kind") else instance.attributes
    if stated.get("kind") and stated.get("api_version"):
        return Gvk.of(shown(stated["api_version"]), shown(of_type(str, stated["kind"])))
    return None


def _kind_named(snake_case: str, reader: Reader) -> Gvk | None:
    """For states with no resource identity, as OpenTofu and older providers write them."""
    for group in reader.groups():  # Built-in groups come first.
        with contextlib.suppress(Unreadable):
            for gvk in reader.kinds(group):
                if gvk.kind.lower() == snake_case.replace("_", ""):
                    return gvk
    return None
