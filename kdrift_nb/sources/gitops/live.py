"""The metadata of live objects, which says who tracks them and holds last-applied."""

from collections import defaultdict

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.errors import Unreadable
from kdrift_nb.io.once import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.values import Json
from kdrift_nb.sources.base import Reader


class LiveObjects:
    """Lists each kind in each namespace once, for all applications."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._listed = Once(self._list)
        self.marked = Once(self._marked)

    def placed(self, ref: Ref) -> Ref:
        """With no namespace if its kind has none. Its text is then its resource key."""
        return self._reader.resolved(ref) or ref

    def lacks_namespace(self, ref: Ref) -> bool:
        """Whether it names none, although its kind has namespaces."""
        served = self._reader.resolved(ref._replace(namespace="any"))
        return not ref.namespace and served is not None and bool(served.namespace)

    def metadata(self, ref: Ref) -> Json | None:
        """None if the object is absent. Raises Unreadable."""
        if not (served := self._reader.resolved(ref)):
            return None
        if (listed := self._listed(served.gvk, served.namespace)) is not None:
            return listed.get(served.name)
        found = self._reader.get(served)
        return found["metadata"] if found else None

    def _marked(self, deployer: Deployer, gvk: Gvk, namespace: str) -> dict[str, list[tuple[Ref, Json]]]:
        """The objects that a deployer has marked, by what their marks name. None are found that cannot be listed."""
        found = defaultdict(list)
        for name, metadata in (self._listed(gvk, namespace) or {}).items():
            ref = Ref(gvk, metadata.get("namespace") or "", name)
            if mark := deployer.mark_on(ref, metadata):
                found[mark].append((ref, metadata))
        return found

    def _list(self, gvk: Gvk, namespace: str) -> dict[str, Json] | None:
        try:
            found = self._reader.objects(gvk, namespace, metadata_only=True)
        except Unreadable:
            return None
        return {item["metadata"]["name"]: item["metadata"] for item in found}
