"""Which kinds the server serves, and at which URLs."""

from typing import NamedTuple
from urllib.parse import quote

from kdrift_nb.cluster.transport import Transport
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk


class Served(NamedTuple):
    """A kind that the server serves."""

    gvk: Gvk
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]

    def url(self, namespace: str = "", name: str = "") -> str:
        """The path of one object, or of the collection if `name` is empty."""
        path = self.gvk.url
        if self.namespaced and namespace:
            path += f"/namespaces/{quote(namespace, safe='')}"
        path += f"/{self.plural}"
        if name:
            path += f"/{quote(name, safe=':')}"
        return path


class Discovery:
    """Asks for each group version once, and only when it is needed."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kinds: dict[str, dict[str, Served] | Unreadable] = {}
        answer = transport.get("/apis")
        if not answer.ok or "groups" not in answer.body:
            raise KdriftError(f"Cannot list the server's API groups at /apis: {answer}. Check the user and the URL.")
        self.versions = {"": ["v1"]}  # The versions of each group, with the preferred one first.
        for group in answer.body["groups"]:
            preferred = group.get("preferredVersion") or group["versions"][0]
            others = [entry["version"] for entry in group["versions"] if entry["version"] != preferred["version"]]
            self.versions[group["name"]] = [preferred["version"], *others]

    def kinds_in(self, group: str, version: str) -> dict[str, Served]:
        """The kinds of a group version by name. A failure is remembered, and raised again with no new request."""
        if version not in self.versions.get(group, ()):
            return {}
        url = Gvk(group, version, "").url
        if url not in self._kinds:
            try:
                self._kinds[url] = self._fetch(group, version, url)
            except Unreadable as error:
                self._kinds[url] = error
        found = self._kinds[url]
        if isinstance(found, Unreadable):
            raise Unreadable(str(found))
        return found

    def _fetch(self, group: str, version: str, url: str) -> dict[str, Served]:
        answer = self._transport.get(url)
        if not answer.ok or "resources" not in answer.body:
            raise Unreadable(f"Cannot discover the kinds at {url}: {answer}.")
        kinds = {}
        for resource in answer.body["resources"] or ():
            if "/" in resource["name"]:  # It is a subresource, such as deployments/scale.
                continue
            kinds[resource["kind"]] = Served(
                gvk=Gvk(group, version, resource["kind"]),
                plural=resource["name"],
                namespaced=resource["namespaced"],
                verbs=tuple(resource.get("verbs") or ()),
            )
        return kinds

    def preferred_kinds(self, group: str) -> list[Served]:
        """Each kind of a group, in the most preferred version that has it."""
        found: dict[str, Served] = {}
        for version in self.versions[group]:
            found = self.kinds_in(group, version) | found
        return list(found.values())

    def find(self, gvk: Gvk) -> Served | None:
        return self.kinds_in(gvk.group, gvk.version).get(gvk.kind)

    def find_in_any_version(self, gvk: Gvk) -> Served | None:
        """Finds the kind in any version of its group, and in any capitalisation."""
        for version in self.versions.get(gvk.group, ()):
            for served in self.kinds_in(gvk.group, version).values():
                if served.gvk.group_kind == gvk.group_kind:
                    return served
        return None
