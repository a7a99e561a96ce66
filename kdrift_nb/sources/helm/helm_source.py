"""`kd.helm`: one release, or every release in a namespace or the cluster."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from kdrift_nb.deployers.base import FORCE
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.io.programs import program_at
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.records import Location, SourceKind
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader, Source, no_object_in, nothing_found, optional_text
from kdrift_nb.sources.helm.chart_files import Chart
from kdrift_nb.sources.helm.preview import KeptValues, Preview
from kdrift_nb.sources.helm.release import LoadedRelease, load_install, load_release, pending_error, with_settings
from kdrift_nb.sources.helm.revisions import History, Releases, find_releases, release_key
from kdrift_nb.sources.helm.values import Values, gathered, with_set
from kdrift_nb.sources.links import check_chart

_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")

_REUSE: dict[bool | str, KeptValues | None] = {
    True: KeptValues.GIVEN,
    False: KeptValues.NOTHING,
    "all": KeptValues.ALL,
    "auto": None,
}


def helm(
    name: str | None = None,
    namespace: str | None = None,
    *,
    all_namespaces: bool = False,
    sensitive: Iterable[str] = (),
    chart: FilePath | None = None,
    values: Values | Sequence[Values] | None = None,
    reuse_values: bool | Literal["all", "auto"] = "auto",
    enable_resources: bool = True,
    set: Iterable[str] = (),
    version: str | None = None,
    repo: str | None = None,
    program: FilePath | None = None,
    post_renderer: FilePath | None = None,
    force: bool = False,
    force_conflicts: bool = False,
) -> Source:
    """A deployed release, or with no name every release. That needs no helm program.

    With `chart`, `values` or `set`, it is the upgrade that they would make, or the install of a release that is absent.

    Parameters
    ----------
    name : that of the release.
    namespace : that of the release. By default it is the context's.
    all_namespaces : looks for releases in every namespace.
    chart, version, repo, set : as helm's flags of these names.
    values : a dict, a file, or a list of these.
    reuse_values : by default, as in helm, the deployed values are kept only if none are given. True merges the new
        values over them, False drops them, and "all" keeps the deployed chart's defaults too.
    program : the helm that renders a preview.
    post_renderer : the program that a preview's output goes through, as with helm's flag of this name.
    force, force_conflicts : the next upgrade runs with --force (--force-replace in Helm 4) or --force-conflicts.
    sensitive : names values by their dotted paths, and hides them wherever the chart puts them.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> kd.collect(kd.helm("mailer", namespace="mail")).audit().drift["live"].tolist()
    ['2Gi']
    """
    if optional_text(name, "The release's name") and not _RELEASE_NAME.fullmatch(name or ""):
        raise KdriftError(f"{name!r} is not a release name, which has lower-case letters, digits, - and . only.")
    if namespace and all_namespaces:
        raise KdriftError("Give a namespace or ask for all namespaces, not both.")
    request = PreviewRequest.of(chart, version, repo, values, set, reuse_values, program, post_renderer)
    if request and (not name or all_namespaces):
        raise KdriftError("chart, values, set and reuse_values preview the upgrade of one release. Give its name.")
    return _HelmSource(
        name or None,
        optional_text(namespace, "namespace"),
        all_namespaces,
        texts(sensitive, "sensitive"),
        request,
        force,
        force_conflicts,
        enable_resources=enable_resources,
    )


@dataclass(frozen=True, repr=False)  # Its values may be secret.
class PreviewRequest:
    """The arguments of `kd.helm` that ask for a preview."""

    chart: Chart | None
    layers: tuple[Values, ...]
    set_flags: tuple[str, ...]
    reuse: KeptValues | None  # None is as helm with no flag: it keeps the deployed values only if it is given none.
    program: str | None
    post_renderer: tuple[str, ...] | None

    @classmethod
    def of(
        cls,
        chart: FilePath | None,
        version: str | None,
        repo: str | None,
        values: Values | Sequence[Values] | None,
        set_flags: Iterable[str],
        reuse_values: bool | str,
        program: FilePath | None,
        post_renderer: FilePath | None,
    ) -> Self | None:
        """None where the arguments ask for no preview."""
        version, repo, set_flags = (
            optional_text(version, "version"),
            optional_text(repo, "repo"),
            texts(set_flags, "set"),
        )
        if chart is None and (version or repo):
            raise KdriftError("version and repo say where to find a chart. Give its name too, as chart.")
        if not isinstance(reuse_values, bool | str) or reuse_values not in _REUSE:
            raise KdriftError(f"reuse_values is true, false, all or auto, not {reuse_values!r}.")
        if chart is None and values is None and not set_flags and reuse_values and post_renderer is None:
            return None
        return cls(
            None if chart is None else Chart(_expanded(chart), version, repo),
            _layers(values),
            set_flags,
            _REUSE[reuse_values],
            None if program is None else _expanded(program),
            None if post_renderer is None else (program_at(post_renderer),),
        )

    def preview(self) -> Preview:
        """It reads the values files, and looks through a chart's folder."""
        if self.chart and self.chart.path:
            check_chart(Path(self.chart.reference.strip()))
        values = gathered(self.layers)
        for number, text in enumerate(self.set_flags, 1):
            values = with_set(values, text, f"Entry {number} of set")
        reuse = self.reuse or (KeptValues.NOTHING if values else KeptValues.GIVEN)
        return Preview(self.chart, values, reuse, self.program, post_renderer=self.post_renderer)


@dataclass(frozen=True)
class _HelmSource(Source):
    name: str | None
    namespace: str | None
    all_namespaces: bool
    sensitive: tuple[str, ...]
    request: PreviewRequest | None
    force: bool
    force_conflicts: bool

    @property
    def label(self) -> str:
        return f"the Helm release {self.name!r}" if self.name else "Helm releases"

    def _scope(self, reader: Reader) -> str:
        return "" if self.all_namespaces else self.namespace or reader.namespace

    def when_empty(self, reader: Reader) -> Loaded:
        if self.name:
            return no_object_in(f"release {self.name}")
        return nothing_found("objects of Helm releases", self._scope(reader), reader)

    def load(self, reader: Reader) -> Loaded:
        if os.environ.get("HELM_DRIVER") == "sql":
            raise KdriftError(
                "HELM_DRIVER is sql, and kdrift-nb reads only the releases that are stored in Secrets or ConfigMaps. "
                "Audit what `helm get manifest` prints, as manifests."
            )
        namespace = self._scope(reader)
        releases = find_releases(reader, namespace, self.name, opens_all=bool(self.sensitive))
        parts = []
        if self.name and self.request and self.request.chart and not (releases.installed or releases.failures):
            found = [load_install(reader, namespace, self.name, self.sensitive, self.request.preview())]
        elif self.name and not releases.installed:
            raise self._absence(releases, namespace)
        elif self.request:
            found = [load_release(reader, releases.installed[0], self.sensitive, self.request.preview())]
        elif self.name and namespace:
            found = [load_release(reader, releases.installed[0], self.sensitive)]
        else:
            parts = [self._unlisted(driver, namespace, error) for driver, error in releases.failures.items()]
            found = [self._one_of_many(reader, history) for history in releases.installed]
        parts += map(pending_error, releases.installed)
        return Loaded.joined([*parts, *(self._forced(release.loaded) for release in found), self._unmatched(found)])

    def _forced(self, loaded: Loaded) -> Loaded:
        if self.force and any(one.deploy.server_side for one in loaded.objects):
            raise KdriftError(
                f"force is given, and {self.label} is applied on the server, where helm refuses --force-replace. "
                "To take fields from other managers there, pass force_conflicts (--force-conflicts)."
            )
        return with_settings(loaded, options=(FORCE,) if self.force else None, forces=self.force_conflicts or None)

    def _unmatched(self, found: list[LoadedRelease]) -> Loaded:
        paths = set(self.sensitive).difference(*(release.matched for release in found))
        messages = (f"sensitive: {path} names no value of {self.label}, so it hides nothing." for path in sorted(paths))
        return Loaded.joined(Loaded.warning(Code.UNUSED_RULE, message) for message in messages)

    def _absence(self, releases: Releases, namespace: str) -> KdriftError:
        where = f"namespace {namespace!r}" if namespace else "any namespace"
        if releases.failures:
            return KdriftError(f"Cannot look for {self.label} in {where}. {releases.failure_text}")
        state = "was uninstalled from" if releases.histories else "was not found in"
        return KdriftError(f"The Helm release {self.name!r} {state} {where}. `helm list -A` shows what there is.")

    def _unlisted(self, driver: Gvk, namespace: str, error: Unreadable) -> Loaded:
        key, location = release_key(namespace or "*", "*", driver), Location(SourceKind.OTHER, self.label)
        return Loaded.error(key, location, f"Helm releases that are stored in {driver.kind}s are left out. {error}")

    def _one_of_many(self, reader: Reader, history: History) -> LoadedRelease:
        """One release that cannot be read stops no other."""
        try:
            return load_release(reader, history, self.sensitive)
        except KdriftError as error:
            row = Loaded.error(history.current.ref, history.current.location, str(error))
            return LoadedRelease(Loaded.joined([row, Loaded.warning(Code.RELEASE_STATE, str(error))]), set())


def _layers(values: Values | Sequence[Values] | None) -> tuple[Values, ...]:
    if values is None:
        return ()
    return tuple(values) if isinstance(values, Sequence) and not isinstance(values, str) else (values,)


def _expanded(path: FilePath) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (a Path would fold oci:// and ./)
