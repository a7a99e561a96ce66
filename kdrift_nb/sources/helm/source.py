"""A Helm release as it is deployed, or as an upgrade would leave it."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.records import Deploy, Intent, Tool
from kdrift_nb.model.values import Json, dig, scalars
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import secret_objects as secret_kind
from kdrift_nb.redaction.finder import Finder, scrub_message, scrub_quoted
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, optional_text, stub
from kdrift_nb.sources.helm import preview as helm_preview
from kdrift_nb.sources.helm import values as helm_values
from kdrift_nb.sources.helm.revisions import Revision, histories, objects_of
from kdrift_nb.sources.helm.values import Values

_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


def helm(
    name: str | None = None,
    namespace: str | None = None,
    *,
    all_namespaces: bool = False,
    sensitive: Iterable[str] = (),
    chart: FilePath | None = None,
    values: Values | Sequence[Values] | None = None,
    reuse_values: bool = True,
    enable_resources: bool = True,
) -> Source:
    """A deployed release, or with no name every release. That needs no helm program.

    With `chart` or `values` (a dict, a file, or a list of these) it is the upgrade that they would make, rendered by
    helm. `sensitive` names values by their dotted paths, and hides them wherever the chart puts them.
    """
    if optional_text(name, "The release's name") and not _RELEASE_NAME.fullmatch(name or ""):
        raise KdriftError(f"{name!r} is not a release name, which has lower-case letters, digits, - and . only.")
    if namespace and all_namespaces:
        raise KdriftError("Give a namespace or ask for all namespaces, not both.")
    previews = chart is not None or values is not None or not reuse_values
    if previews and (not name or all_namespaces):
        raise KdriftError("chart, values and reuse_values preview the upgrade of one release. Give its name.")
    layers = (
        values if isinstance(values, Sequence) and not isinstance(values, str) else [{} if values is None else values]
    )
    return HelmSource(
        name or None,
        optional_text(namespace, "namespace"),
        all_namespaces,
        texts(sensitive, "sensitive"),
        None if chart is None else os.path.expanduser(chart),  # noqa: PTH111 (a Path would fold oci://)
        tuple(layers) if previews else None,
        reuse_values,
        enable_resources=enable_resources,
    )


def current(history: list[Revision]) -> Revision | None:
    """The newest deployed revision; failing that, what a failed install left."""
    deployed = [revision for revision in history if revision.status == "deployed"]
    return None if history[-1].status == "uninstalled" else (deployed or history)[-1]


@dataclass(frozen=True)
class HelmSource(Source):
    name: str | None
    namespace: str | None
    all_namespaces: bool = False
    sensitive: tuple[str, ...] = ()
    chart: str | None = None
    values: tuple[Values, ...] | None = field(default=None, repr=False)  # None where nothing is previewed.
    reuse_values: bool = True

    def load(self, reader: Reader) -> Loaded:
        namespace = "" if self.all_namespaces else self.namespace or reader.namespace
        where = f"namespace {namespace!r}" if namespace else "any namespace"
        found, failures = histories(reader, namespace, self.name)
        installed = [history for history in found if current(history)]
        wanted = f"the Helm release {self.name!r}" if self.name else "Helm releases"
        if failures and not installed:
            raise KdriftError(f"Cannot look for {wanted} in {where}. {' '.join(map(str, failures.values()))}")
        if self.name and not installed:
            state = "was uninstalled from" if found else "was not found in"
            raise KdriftError(f"The Helm release {self.name!r} {state} {where}. `helm list -A` shows what there is.")
        loaded, matched = Loaded(), set[str]()
        for driver, failure in failures.items() if not (self.name and namespace) else ():
            loaded.objects.append(
                Desired(stub(driver, namespace or "*", "sh.helm.release.v1.*"), wanted, error=str(failure))
            )
        for history in installed:
            try:
                matched |= self.add_release(reader, history, loaded)
            except KdriftError as error:
                if self.name and namespace:
                    raise
                revision = current(history) or history[-1]
                record = stub(revision.driver, revision.namespace, revision.record_name)
                loaded.objects.append(Desired(record, str(revision), error=str(error)))
                loaded.warn(Code.RELEASE_STATE, str(error))
        if not installed:
            loaded.warn(Code.RELEASE_STATE, f"There is no Helm release in {where}.")
        for path in sorted(set(self.sensitive) - matched):
            loaded.warn(Code.UNUSED_RULE, f"sensitive: {path} names no value of {wanted}, so it hides nothing.")
        return loaded

    def add_release(self, reader: Reader, history: list[Revision], loaded: Loaded) -> set[str]:
        """Returns the `sensitive` paths that named a value."""
        revision = current(history) or history[-1]
        deployed = revision.open()
        before = objects_of(deployed, str(revision))
        releases = [deployed]
        for other in history if self.sensitive else ():  # What a failed upgrade wrote is live too.
            with contextlib.suppress(KdriftError):
                releases += [other.open()] if other is not revision else []
        after, declared_in = before, str(revision)
        if self.values is not None:
            given = helm_values.gathered(self.values)
            values = helm_values.merged(deployed["config"], given) if self.reuse_values else given
            releases.append({"config": values})
            secrets = [
                *self._named(releases).values(),
                *(v for b in before if _is_secret(b) for v in secret_kind.values_of(b)),
            ]
            named = list(scalars(list(self._named(releases).values())))

            def scrub(words: str) -> str:
                return scrub_quoted(Finder(secrets).scrub(scrub_message(words, named)))

            releases.append(helm_preview.render(reader, revision, deployed, self.chart, values, scrub))
            declared_in = f"upgrade of {revision}"
            after = objects_of(releases[-1], declared_in)
        hidden = self._named(releases)
        loaded.secrets += hidden.values()
        _warn_of_state(history, revision, loaded)
        server_side = deployed.get("apply_method") == "ssa"
        deploy = Deploy(Tool.HELM, "helm", server_side, forces=False if server_side else None)
        old = {_identity(body, revision): body for body in before}
        for body in after:
            previous = old.get(_identity(body, revision))
            loaded.objects.append(Desired(body, declared_in, revision.namespace, deploy=deploy, previous=previous))
        for identity in old.keys() - {_identity(body, revision) for body in after}:
            loaded.objects.append(Desired(old[identity], str(revision), revision.namespace, Intent.DROPPED, deploy))
        return set(hidden)

    def _named(self, releases: list[Json]) -> dict[str, list[Any]]:
        layers = [layer for release in releases for layer in (release.get("config"), dig(release, "chart", "values"))]
        found = {path: [v for layer in layers for v in helm_values.values_at(layer, path)] for path in self.sensitive}
        return {path: values for path, values in found.items() if values}


def _is_secret(body: Mapping[str, Any]) -> bool:
    return Gvk.of(body["apiVersion"], body["kind"]).is_secret


def _identity(body: Json, revision: Revision) -> tuple[str, str, str]:
    metadata = body["metadata"]
    group_kind = Gvk.of(body["apiVersion"], body["kind"]).group_kind
    return group_kind, metadata.get("namespace") or revision.namespace, metadata.get("name")


def _warn_of_state(history: list[Revision], revision: Revision, loaded: Loaded) -> None:
    newest, release = history[-1], f"Release {revision.namespace}/{revision.name}"
    blocked = " Helm refuses to upgrade until it is rolled back." if newest.status.startswith("pending") else ""
    if revision.status != "deployed":
        message = (
            f"{release} has no deployed revision. Revision {revision.number}, which is {revision.status}, is audited."
        )
        loaded.warn(Code.RELEASE_STATE, message + blocked)
    elif newest is not revision:
        message = (
            f"{release}: revision {newest.number} is {newest.status}, so the deployed {revision.number} is audited."
        )
        loaded.warn(Code.RELEASE_STATE, message + blocked)
