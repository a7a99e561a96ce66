"""Tells a typed resource's kind from the name of its type. Only about half the types record it."""

import contextlib
import re
from functools import cached_property

from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, members
from kdrift_nb.sources.base import Reader

_TYPE = re.compile(r"kubernetes_(?:default_)?(?P<kind>\w+?)(?:_(?P<version>v[0-9]\w*))?")
_BETA_WITHOUT_VERSION = ("ingress", "cron_job", "pod_disruption_budget", "csi_driver")


class Kinds:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def of(self, resource_type: str, attributes: Json) -> Gvk | None:
        named = _TYPE.fullmatch(resource_type)
        if not named or not (gvk := self._built_in.get(named["kind"].replace("_", ""))):
            return None
        return gvk._replace(version=named["version"] or _implied_version(named["kind"], attributes))

    @cached_property
    def _built_in(self) -> dict[str, Gvk]:
        """By the kind in lower case. Of two with one name, the server lists the built-in group first."""
        found: dict[str, Gvk] = {}
        for group in self._reader.groups():
            if "." not in group or group.endswith(".k8s.io"):
                with contextlib.suppress(Unreadable):
                    found = {gvk.kind.lower(): gvk for gvk in self._reader.kinds(group)} | found
        return found


def _implied_version(kind: str, attributes: Json) -> str:
    if kind == "horizontal_pod_autoscaler":
        specs = (spec for _, spec in members(attributes.get("spec")))
        # The provider asks for v2beta2, which has the fields of v2.
        return "v2" if any(spec.get("metric") or spec.get("behavior") for spec in specs) else "v1"
    return "v1beta1" if kind in _BETA_WITHOUT_VERSION else "v1"
