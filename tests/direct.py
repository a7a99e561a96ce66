"""Sends the writes of a test's set-up straight to the server. Starting kubectl for each takes thirty times as long."""

import kdrift_nb as kd

_APPLY = "application/apply-patch+yaml"


class Direct:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._by_name = {}

    def get(self, body, namespace):
        return self._sandbox.request("GET", self._url_of(body, namespace))

    def needs_kubectl(self, body, namespace):
        """kubectl unpacks a List, and takes over the fields of an earlier client-side apply."""
        try:
            return "kubectl.kubernetes.io/last-applied" in str(self.get(body, namespace))
        except LookupError:
            return True
        except kd.KdriftError:  # It is not there yet.
            return False

    def apply(self, body, namespace, manager, *, force=False):
        """As `kubectl apply --server-side` does."""
        url = self._url_of(body, namespace)
        query = f"fieldManager={manager}&fieldValidation=Strict&force={str(force).lower()}"
        self._sandbox.request("PATCH", f"{url}?{query}", body, _APPLY)

    def patch(self, kind, name, namespace, patch, manager, subresource=""):
        """As `kubectl patch` does. A list is a JSON patch, and a map is a merge patch."""
        url = "/".join(filter(None, (self._url(None, kind.lower(), namespace, name), subresource)))
        content_type = f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"
        self._sandbox.request("PATCH", f"{url}?fieldManager={manager}", patch, content_type)

    def serves(self, api_version, kind):
        """Whether discovery and the published schemas both have the kind by now."""
        published = self._sandbox.request("GET", "/openapi/v3")["paths"]
        try:
            return f"apis/{api_version}" in published and kind.lower() in self._resources_in(api_version)
        except kd.KdriftError:
            return False

    def _url_of(self, body, namespace):
        metadata = body["metadata"]
        return self._url(
            body["apiVersion"], body["kind"].lower(), metadata.get("namespace", namespace), metadata["name"]
        )

    def _url(self, api_version, kind, namespace, name):
        if (api_version, kind) not in self._by_name:
            self._by_name[api_version, kind] = self._find(api_version, kind)
        root, resource = self._by_name[api_version, kind]
        return "/".join([root, *(("namespaces", namespace) if resource["namespaced"] else ()), resource["name"], name])

    def _find(self, api_version, kind):
        """`kind` is any name that kubectl takes, with or without its group."""
        kind, _, group = kind.partition(".")
        preferred = [one["preferredVersion"]["groupVersion"] for one in self._sandbox.request("GET", "/apis")["groups"]]
        for version in [api_version] if api_version else ["v1", *preferred]:
            if (not group or version.startswith(f"{group}/")) and (resource := self._resources_in(version).get(kind)):
                return _root(version), resource
        raise LookupError(f"The sandbox does not serve {kind}.")

    def _resources_in(self, api_version):
        listed = [
            one for one in self._sandbox.request("GET", _root(api_version))["resources"] if "/" not in one["name"]
        ]
        return {name: one for one in listed for name in (one["kind"].lower(), one["name"], *one.get("shortNames", ()))}


def _root(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
