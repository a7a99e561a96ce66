"""`kd.objects`: dicts, and models of the `kubernetes` client."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import orjson

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.records import DeploySettings, Location, SourceKind
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, header_problem, optional_text, unpacked


def objects(
    *objects: Any, namespace: str | None = None, field_manager: str | None = None, enable_resources: bool = True
) -> Source:
    """Dicts, or models of the `kubernetes` client, or lists of them. They are copied as they are now.

    Parameters
    ----------
    objects : each with its apiVersion and kind.
    namespace : for objects that name none. By default it is the context's.
    field_manager : names the deployer, which is otherwise inferred.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> from kubernetes.client import V1ConfigMap, V1ObjectMeta
    >>> model = V1ConfigMap(api_version="v1", kind="ConfigMap", metadata=V1ObjectMeta(name="tips"), data={"a": "b"})
    >>> kd.collect(kd.objects(model, namespace="shop")).audit().resources["status"].to_dict()
    {'configmap/shop/tips': 'missing'}
    """
    given = [one for item in objects for one in (item if isinstance(item, list | tuple) else [item])]
    return _InMemory(
        tuple(orjson.dumps(body) for number, one in enumerate(given, 1) for body in _bodies(one, f"Object {number}")),
        optional_text(namespace, "namespace"),
        optional_text(field_manager, "field_manager"),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _InMemory(Source):
    texts: tuple[bytes, ...] = field(repr=False)
    namespace: str | None
    field_manager: str | None

    @property
    def label(self) -> str:
        return "kd.objects"

    def load(self, reader: Reader) -> Loaded:
        location, deploy = Location(SourceKind.OTHER, self.label), DeploySettings(manager=self.field_manager)
        return Loaded([Desired.of(orjson.loads(text), location, self.namespace, deploy=deploy) for text in self.texts])


def _bodies(given: Any, name: str) -> list[Json]:
    try:
        text = orjson.dumps(given, default=_plain, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    except TypeError as error:  # Its message names a type, and no value.
        raise KdriftError(f"{name} cannot be sent as JSON. {error}.") from None
    documents = parse_documents(text, name) if text.startswith(b"{") else []
    bodies = list(unpacked(documents[0].value if documents else None))
    for body in bodies:
        if dig(body, "api_version"):
            raise KdriftError(f"{name} has Python's field names, as to_dict() gives them. Pass the model itself.")
        if _is_model(given) and not (dig(body, "apiVersion") and dig(body, "kind")):
            raise KdriftError(f"{name}, a {type(given).__name__}, needs its api_version and its kind set.")
        if problem := header_problem(body):
            raise KdriftError(f"{name}: {problem}.")
    return bodies


def _is_model(value: Any) -> bool:
    return type(value).__module__.startswith("kubernetes.")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if not _is_model(value):
        raise TypeError
    if type(value).__module__.startswith("kubernetes.dynamic."):
        return value.to_dict()
    return _serializer().sanitize_for_serialization(value)


@cache
def _serializer() -> Any:
    from kubernetes.client import ApiClient

    return ApiClient()
