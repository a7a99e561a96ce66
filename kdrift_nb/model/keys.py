"""Names of kinds and resources."""

from typing import NamedTuple, Self


class Gvk(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def of(cls, api_version: str, kind: str) -> Self:
        group, _, version = api_version.rpartition("/")
        return cls(group, version, kind)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> str:
        """`deployment.apps`, or `configmap` in the core group."""
        return f"{self.kind.lower()}.{self.group}" if self.group else self.kind.lower()

    @property
    def url(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"

    @property
    def is_secret(self) -> bool:
        # A Secret whose apiVersion or kind is mistyped holds secrets all the same.
        return self.kind.lower() in ("secret", "secrets") and "." not in self.group

    def __str__(self) -> str:
        return f"{self.api_version}/{self.kind}"


class Ref(NamedTuple):
    """One object. Its text is the resource key, which leaves the version out."""

    gvk: Gvk
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(filter(None, (self.gvk.group_kind, self.namespace, self.name)))


CRD = Gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition")
NAMESPACE = Gvk("", "v1", "Namespace")
SOURCE = Gvk("", "", "Source")  # The kind of an error row that is about a source, and about no object.
RBAC = "rbac.authorization.k8s.io"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
