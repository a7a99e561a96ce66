"""Which kinds the server serves, and at which URLs."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk


class Served(NamedTuple):
    gvk: Gvk
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]

    def url(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if self.namespaced and namespace else ""
        return f"{self.gvk.url}{scope}/{self.plural}" + (f"/{quote(name, safe=':')}" if name else "")


class Discovery:
    """Asks for each group version once, and only when it is needed."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kinds: dict[str, dict[str, Served] | Unreadable] = {}
        answer = transport.get("/apis")
        if not answer.ok or "groups" not in answer.body:
            raise KdriftError(f"Cannot list the server's API groups at /apis: {answer}. Check the user and the URL.")
        self.versions = {"": ["v1"]}  # The preferred one first.
        for group in answer.body["groups"]:
            versions = [group.get("preferredVersion") or group["versions"][0], *group["versions"]]
            self.versions[group["name"]] = list(dict.fromkeys(version["version"] for version in versions))

    def kinds_in(self, group: str, version: str) -> dict[str, Served]:
        if version not in self.versions.get(group, ()):
            return {}
        url = Gvk(group, version, "").url
        if url not in self._kinds:
            try:
                self._kinds[url] = {served.gvk.kind: served for served in self._fetch(group, version, url)}
            except Unreadable as error:
                self._kinds[url] = error
        if isinstance(found := self._kinds[url], Unreadable):
            raise Unreadable(str(found))
        return found

    def _fetch(self, group: str, version: str, url: str) -> Iterator[Served]:
        answer = self._transport.get(url)
        if not answer.ok or "resources" not in answer.body:
            raise Unreadable(f"Cannot discover the kinds at {url}: {answer}.")
        for resource in answer.body["resources"] or ():
            if "/" not in resource["name"]:
                verbs = tuple(resource.get("verbs") or ())
                yield Served(Gvk(group, version, resource["kind"]), resource["name"], resource["namespaced"], verbs)

    def find(self, gvk: Gvk) -> Served | None:
        return self.kinds_in(gvk.group, gvk.version).get(gvk.kind)

    def find_in_any_version(self, gvk: Gvk) -> Served | None:
        """Also under another capitalisation."""
        for version in self.versions.get(gvk.group, ()):
            for served in self.kinds_in(gvk.group, version).values():
                if served.gvk.group_kind == gvk.group_kind:
                    return served
        return None
