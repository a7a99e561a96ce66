"""What argocd-cm says about rendering, tracking and comparing, and which sources and commits an Application has."""

import base64
import contextlib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.argocd import IN_CLUSTER, INSTANCE
from kdrift_nb.deployers.merge_patches import apply_json_merge
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import LAST_APPLIED, Gvk, Ref
from kdrift_nb.model.markers import ENCRYPTED
from kdrift_nb.model.values import Json, dig, members
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded
from kdrift_nb.sources.gitops.addresses import NotFetched
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.chart_repositories import is_exact
from kdrift_nb.sources.gitops.fetching import Downloads, RemoteChart
from kdrift_nb.sources.gitops.git import Export
from kdrift_nb.sources.gitops.repositories import Followed, Repositories, repository_name
from kdrift_nb.sources.gitops.workspace import Moment

APPLICATION = Gvk("argoproj.io", "v1alpha1", "Application")
SECRET = Gvk("", "v1", "Secret")
_DEPLOYMENT = Gvk("apps", "v1", "Deployment")
_SECRET_TYPE = "argocd.argoproj.io/secret-type"
_VERSION = re.compile(r"\bargo-?cd:v?([0-9]+)\.([0-9]+)")
_NEVER_WATCHED = (
    {"apiGroups": ["events.k8s.io", "metrics.k8s.io"]},
    {"apiGroups": [""], "kinds": ["Event"]},
    {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
)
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
    installation_id: str = ""  # Where it is set, a mark counts only beside this.
    build_options: str = ""  # For kustomize.
    helm_version: int | None = None  # The major one that it renders with, where that is known.
    problem: Loaded = Loaded()

    @classmethod
    def read(cls, side: Moment, namespace: str) -> Self:
        try:
            settings = side.get(settings_ref(namespace))
            return cls._of(dig(settings, "data") or {}, _version(side, namespace, settings))
        except KdriftError as error:
            message = (
                f"Argo CD's exclusions, ignore settings and tracking label in {namespace}/argocd-cm are not known, "
                f"so none are applied. {error}"
            )
            return cls(problem=Loaded.warning(Code.NOT_COMPARED, message))

    @classmethod
    def _of(cls, data: dict[str, str], version: tuple[int, ...] | None) -> Self:
        by_default = "label" if version and version < (3, 0) else "annotation"
        has_label = "label" in (data.get("application.resourceTrackingMethod") or by_default)
        return cls(
            exclusions=_maps(_parsed(data, "resource.exclusions")),
            inclusions=_maps(_parsed(data, "resource.inclusions")),
            ignore_differences=tuple(_ignore_differences(data)),
            tracking_label=(data.get("application.instanceLabelKey") or INSTANCE) if has_label else None,
            installation_id=data.get("installationID", ""),
            build_options=data.get("kustomize.buildOptions", ""),
            helm_version=(3 if version < (3, 5) else 4) if version else None,
        )

    def excludes(self, gvk: Gvk) -> bool:
        """Argo CD neither applies nor compares such a kind."""
        if any(_selects(entry, gvk) for entry in (*_NEVER_WATCHED, *self.exclusions)):
            return True
        inclusions = [entry for entry in self.inclusions if _matches(entry.get("clusters"), IN_CLUSTER)]
        return bool(inclusions) and not any(_selects(entry, gvk) for entry in inclusions)


def _version(side: Moment, namespace: str, settings: Json | None) -> tuple[int, ...] | None:
    """Argo CD's, by the image of its repo-server, or by the label that its chart sets."""
    deployments = []
    with contextlib.suppress(Unreadable):
        deployments = side.hub.all(_DEPLOYMENT, namespace, "")
    texts = [
        container.get("image") or ""
        for body in sorted(deployments, key=lambda body: "repo-server" not in body["metadata"]["name"])
        for container in dig(body, "spec", "template", "spec", "containers")
    ]
    texts.append(f"argocd:{dig(settings, 'metadata', 'labels', 'app.kubernetes.io/version')}")
    found = next(filter(None, map(_VERSION.search, texts)), None)
    return tuple(map(int, found.groups())) if found else None


def registered_clusters(side: Moment, namespace: str) -> list[Json]:
    """Each with its name, server, project and metadata. Their credentials are left in the Secrets."""
    found = []
    for secret in side.all(SECRET, namespace, f"{_SECRET_TYPE}=cluster"):
        if is_cluster_secret(secret):
            texts = {key: dig(secret, "data", key) or "" for key in ("name", "server", "project")}
            if ENCRYPTED in texts.values():
                raise KdriftError(f"The commit changes the encrypted Secret {secret['metadata']['name']} of a cluster.")
            fields = {key: base64.b64decode(text).decode(errors="replace") for key, text in texts.items()}
            annotations = {
                key: text for key, text in members(secret["metadata"].get("annotations")) if key != LAST_APPLIED
            }
            found.append(fields | {"metadata": {"labels": secret["metadata"]["labels"], "annotations": annotations}})
    return found


def is_cluster_secret(body: Json | None) -> bool:
    return bool(dig(body, "metadata", "labels", _SECRET_TYPE) == "cluster")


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


class Checkout(NamedTuple):
    """One source of an Application."""

    source: Json
    synced: str  # The commit that was last synced, or a chart's version. Empty if there is none.
    revision: str | None = None  # What the merge gives it in place of that.

    @property
    def url(self) -> str:
        return str(self.source.get("repoURL") or "")

    @property
    def is_in_git(self) -> bool:
        return not (self.source.get("chart") or self.url.startswith("oci://"))

    @property
    def followed(self) -> Followed:
        return Followed(self.url, self.synced, str(self.source.get("targetRevision") or "HEAD"))

    @property
    def chart(self) -> RemoteChart:
        """A URL with no scheme is a registry's, and one with oci:// has the chart's name in it."""
        version = self.revision or self.synced or str(self.source.get("targetRevision") or "*")
        if self.url.startswith("oci://"):
            return RemoteChart(self.url, "", version)
        return RemoteChart(self.url if "://" in self.url else f"oci://{self.url}", str(self.source["chart"]), version)

    def export(self, repositories: Repositories, downloads: Downloads) -> Export:
        if self.is_in_git:
            return repositories.export(self.url, self.synced, self.revision)
        try:
            return downloads.chart(self.chart)
        except NotFetched:
            if self.url.startswith("oci://"):  # It may be an artifact of any files.
                with contextlib.suppress(NotFetched):
                    return downloads.artifact(self.url, self.chart.version)
            raise


def last_synced(application: Application) -> list[Checkout]:
    """With the settings of that sync. `status.sync` is about the commit last compared, which may be a later one."""
    operation = application.status.get("operationState") or {}
    is_whole = operation.get("phase") == "Succeeded" and not dig(operation, "operation", "sync", "resources")
    last = (application.status.get("history") or [is_whole and operation.get("syncResult")])[-1]
    return _checkouts(application, last, last) if last else []


def last_compared(application: Application) -> list[Checkout]:
    """What `status.resources` is about."""
    sync = application.status.get("sync") or {}
    return _checkouts(application, sync.get("comparedTo") or {}, sync)


def deployed(application: Application, repositories: Repositories) -> list[Checkout]:
    """A commit that matches the cluster starts no sync, so it is deployed without being in the history."""
    compared, synced = last_compared(application), last_synced(application)
    is_at_hand = all(repositories.has(one.url, one.synced) for one in compared if one.is_in_git and synced)
    return compared if compared and dig(application.status, "sync", "status") == "Synced" and is_at_hand else synced


def as_set(application: Application, synced: list[Checkout]) -> list[Checkout]:
    """The sources of its spec, each with the commit or version of its repository that is deployed."""
    dry = dig(application.spec, "sourceHydrator", "drySource")
    checkouts = []
    for position, source in enumerate([dry] if dry else sources_in(application.spec)):
        same = _same_source(source, [*synced[position : position + 1], *synced])
        checkouts.append(Checkout(source, same.synced if same else ""))
    return checkouts


def previewed(application: Application, synced: list[Checkout], repositories: Repositories) -> list[Checkout]:
    """As the merge leaves them. A source that stays where it is has no revision, and so has a range that stays."""
    earlier, found = as_set(application.today, synced), []
    for position, one in enumerate(as_set(application, synced)):
        before = _same_source(one.source, [*earlier[position : position + 1], *earlier])
        today = before.followed if before and before.synced else None
        if one.is_in_git:
            revision = repositories.revision_for(today, one.followed, is_named=application.is_named)
            if application.is_named and before and not today:  # It has never been synced.
                revision = repositories.revision_for(before.followed, one.followed, is_named=True) or revision
        else:
            target = str(one.source.get("targetRevision") or "*")
            is_kept = (
                today
                and today.asks_as(one.followed)
                and (not is_exact(target) or target == one.synced or ":" in one.synced)
            )
            revision = None if is_kept else target
        found.append(one._replace(revision=revision))
    return found


def _same_source(source: Json, others: list[Checkout]) -> Checkout | None:
    def name(one: Json) -> tuple[str, Any]:
        return repository_name(str(one.get("repoURL") or "")), one.get("chart")

    return next((one for one in others if name(one.source) == name(source)), None)


def sources_in(holder: Json) -> list[Json]:
    return list(holder.get("sources") or filter(None, [holder.get("source")]))


def _checkouts(application: Application, with_sources: Json, with_revisions: Json) -> list[Checkout]:
    sources = [_with_nulls(source, sources_in(application.spec)) for source in sources_in(with_sources)]
    revisions = with_revisions.get("revisions") or [with_revisions.get("revision")]
    return [Checkout(source, revision or "") for source, revision in zip_longest(sources, revisions[: len(sources)])]


def _with_nulls(source: Json, of_spec: list[Json]) -> Json:
    """The status is written by merge patch, which drops the nulls that remove a chart's defaults. The spec has them."""
    for own in of_spec:
        values = dig(own, "helm", "valuesObject")
        if isinstance(values, dict) and apply_json_merge({}, values) == dig(source, "helm", "valuesObject"):
            return source | {"helm": source["helm"] | {"valuesObject": values}}
    return source
