"""What an Argo CD installation's ConfigMap says about rendering, tracking and comparing."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.argocd import INSTANCE
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader

IN_CLUSTER = "https://kubernetes.default.svc"
_CUSTOMIZATIONS = "resource.customizations"
_IGNORES = f"{_CUSTOMIZATIONS}.ignoreDifferences."
_ALTERS_OUTPUT = re.compile(
    r"(kustomize|helm|jsonnet)\..*|configManagementPlugins|installationID|resource\.(ex|in)clusions"
    r"|application\.(instanceLabelKey|resourceTrackingMethod)|resource\.customizations(\.ignoreDifferences\..*)?"
)


def settings_ref(namespace: str) -> Ref:
    return Ref(Gvk("", "v1", "ConfigMap"), namespace, "argocd-cm")


def alters_output(key: str) -> bool:
    """Whether this key of the ConfigMap has a say in what a sync writes."""
    return _ALTERS_OUTPUT.fullmatch(key) is not None


class Installation(NamedTuple):
    exclusions: tuple[Json, ...] = ()
    inclusions: tuple[Json, ...] = ()
    ignore_differences: tuple[Json, ...] = ()  # In the form that an Application has them.
    tracking_label: str | None = None  # Where it tracks by a label.
    build_options: str = ""  # For kustomize.
    problem: Loaded = Loaded()

    @classmethod
    def read(cls, reader: Reader, namespace: str) -> Self:
        try:
            return cls._of(dig(reader.get(settings_ref(namespace)), "data") or {})
        except KdriftError as error:
            message = (
                f"Argo CD's exclusions, ignore settings and tracking label in {namespace}/argocd-cm are not known, "
                f"so none are applied. {error}"
            )
            return cls(problem=Loaded.warning(Code.NOT_COMPARED, message))

    @classmethod
    def _of(cls, data: dict[str, str]) -> Self:
        has_label = "label" in data.get("application.resourceTrackingMethod", "")
        return cls(
            exclusions=_maps(_parsed(data, "resource.exclusions")),
            inclusions=_maps(_parsed(data, "resource.inclusions")),
            ignore_differences=tuple(_ignore_differences(data)),
            tracking_label=(data.get("application.instanceLabelKey") or INSTANCE) if has_label else None,
            build_options=data.get("kustomize.buildOptions", ""),
        )

    def excludes(self, gvk: Gvk) -> bool:
        """Argo CD neither applies nor compares such a kind."""
        if any(_selects(entry, gvk) for entry in self.exclusions):
            return True
        inclusions = [entry for entry in self.inclusions if _matches(entry.get("clusters"), IN_CLUSTER)]
        return bool(inclusions) and not any(_selects(entry, gvk) for entry in inclusions)


def _parsed(data: dict[str, Any], key: str) -> Any:
    documents = parse_documents(str(data.get(key) or "").encode(), key)
    return documents[0].value if documents else None


def _maps(value: Any) -> tuple[Json, ...]:
    return tuple(item for _, item in members(value) if isinstance(item, dict))


def _selects(entry: Json, gvk: Gvk) -> bool:
    wanted = (("apiGroups", gvk.group), ("kinds", gvk.kind), ("clusters", IN_CLUSTER))
    return all(_matches(entry.get(key), value) for key, value in wanted)


def _matches(globs: Any, value: str) -> bool:
    return not globs or any(fnmatchcase(value, str(glob)) for _, glob in members(globs))


def _ignore_differences(data: dict[str, str]) -> Iterator[Json]:
    """There is a key for each kind, `GROUP_KIND` or `all`. Older installations have one map, by `GROUP/KIND`."""
    by_kind = {
        key.removeprefix(_IGNORES).replace("_", "/"): _parsed(data, key) for key in data if key.startswith(_IGNORES)
    }
    older = {
        key: _parsed(value, "ignoreDifferences")
        for key, value in members(_parsed(data, _CUSTOMIZATIONS))
        if isinstance(value, dict)
    }
    for name, setting in (older | by_kind).items():
        group, _, kind = ("*/*" if name == "all" else str(name)).rpartition("/")
        if isinstance(setting, dict):
            yield setting | {"group": group, "kind": kind}
