"""The chart that a HelmRelease gets after a merge, and whether Flux takes it for a new one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.values import Json, dig, members, yaml_safe_json
from kdrift_nb.sources.flux.artifact import Sources, digest_in, present, reference_of, source_of, source_ref
from kdrift_nb.sources.gitops.applications import Application
from kdrift_nb.sources.gitops.chart_repositories import is_exact
from kdrift_nb.sources.gitops.charts import chart_metadata
from kdrift_nb.sources.gitops.fetching import RemoteChart
from kdrift_nb.sources.gitops.git import Export
from kdrift_nb.sources.gitops.workspace import Moment, Workspace
from kdrift_nb.sources.helm.values import from_documents

_REMOTE = ("HelmRepository", "OCIRepository")
_STAMP_LENGTH = 12


class Wish(NamedTuple):
    """What a HelmRelease asks for, itself or through a HelmChart."""

    source: Ref | None
    chart: str  # A name, or a path in the source.
    version: str
    values_files: list[str]
    skips_absent_files: bool
    is_by_revision: bool  # Else only a new version in Chart.yaml is a new chart.

    @classmethod
    def of(cls, release: Application, side: Moment) -> "Wish":
        spec, source = dig(release.spec, "chart", "spec") or {}, source_of(release)
        if source and source.gvk.kind == "HelmChart":
            spec = dig(side.get(source), "spec") or {}
            source = source_ref(spec.get("sourceRef"), source.namespace)
        return cls(
            source,
            str(spec.get("chart") or "."),
            str(spec.get("version") or "*"),
            list(spec.get("valuesFiles") or ()),
            bool(spec.get("ignoreMissingValuesFiles")),
            spec.get("reconcileStrategy") == "Revision" or not spec,
        )

    @property
    def is_remote(self) -> bool:
        return self.source is not None and self.source.gvk.kind in _REMOTE

    def remote(self, side: Moment) -> RemoteChart:
        body = present(self.source, side)
        url, is_insecure = str(body["spec"]["url"]), bool(body["spec"].get("insecure"))
        if self.source and self.source.gvk.kind == "OCIRepository":
            return RemoteChart(url, "", reference_of(body), is_insecure)
        return RemoteChart(url, self.chart, self.version, is_insecure)


class NextChart(NamedTuple):
    export: Export
    folder: Path
    metadata: Json
    replaced: dict[str, bytes]  # The files that Flux writes over.
    is_new: bool
    is_held_back: bool = False  # The commit changes its files, and Flux passes over that.
    earlier_files: Mapping[str, bytes] = {}  # As in `Rendered.files`, before the commit.

    @property
    def is_fetched(self) -> bool:
        return self.export.origins == {}


class ReleaseCharts:
    def __init__(self, release: Application, workspace: Workspace) -> None:
        self._release = release
        self._workspace = workspace
        self._sources = Sources(release, workspace)
        self._before = Wish.of(release.today, workspace.today)
        self._after = Wish.of(release, workspace.merged)

    def may_change(self) -> bool:
        return self._sources.may_change() or self._before != self._after

    def note_in_use(self, record: Json) -> None:
        """Tells the fetcher where the deployed chart and its dependencies came from."""
        fetcher, source = self._workspace.fetcher, self._before.source
        if self._before.is_remote and source and self._workspace.today.get(source):
            version = str(dig(record, "chart", "metadata", "version")).partition("+")[0]
            fetcher.note(self._before.remote(self._workspace.today)._replace(version=version))
        for _, one in members(dig(record, "chart", "metadata", "dependencies")):
            fetcher.note(RemoteChart(str(dig(one, "repository")), str(dig(one, "name")), str(dig(one, "version"))))

    def after_merge(self, record: Json | None) -> NextChart:
        recorded = dig(record, "chart", "metadata")
        chart = self._fetched(recorded) if self._after.is_remote else self._in_source(recorded)
        is_other = not recorded or any(chart.metadata.get(key) != recorded.get(key) for key in ("name", "version"))
        has_other_files = self._before.values_files != self._after.values_files
        is_new = chart.is_new or is_other or has_other_files
        return chart._replace(is_new=is_new, is_held_back=chart.is_held_back and not is_new)

    def _fetched(self, recorded: Json | None) -> NextChart:
        today, merged = self._workspace.today, self._workspace.merged
        wanted = asked = self._after.remote(merged)
        source = self._before.source
        if (
            recorded
            and self._before.is_remote
            and source
            and today.get(source)
            and self._before.remote(today) == wanted
        ):
            wanted = wanted._replace(version=self._deployed_version(wanted, recorded))
        if wanted.name or not re.fullmatch(r"[A-Za-uw-z_][\w.-]*", wanted.version):
            export = merged.downloads.chart(wanted)
            folder = export.root
        else:  # helm pulls no tag that is not a version.
            export = merged.downloads.artifact(wanted.url, wanted.version, is_insecure=wanted.is_insecure)
            folder = _chart_in(export, ".")
        version = str(chart_metadata(export, folder).get("version"))
        if not asked.name and is_exact(asked.version) and asked.version.lstrip("v") != version.lstrip("v"):
            raise KdriftError(f"The tag {asked.version} has version {version} of the chart, which Flux refuses.")
        stamp = None if asked.name else export.commit.removeprefix("sha256:")[:_STAMP_LENGTH]
        return self._built(export, folder, folder, recorded, stamp)

    def _deployed_version(self, wanted: RemoteChart, recorded: Json) -> str:
        """A tag or a range that the commit leaves alone stays where it is."""
        history = self._release.status.get("history") or [{}]
        if not wanted.name and (digest := digest_in(history[0].get("ociDigest"))):
            return digest
        is_fixed = is_exact(wanted.version) or wanted.version.startswith("sha256:")
        return wanted.version if is_fixed else str(recorded["version"]).partition("+")[0]

    def _in_source(self, recorded: Json | None) -> NextChart:
        wish = self._after
        export = self._sources.artifact(wish.source, self._workspace.merged).export
        folder = _chart_in(export, wish.chart)
        files: dict[str, bytes] = {}
        try:
            earlier = self._sources.artifact(self._before.source, self._workspace.today).export
            is_touched = self._content(export, wish) != self._content(earlier, self._before)
            files = self._workspace.charts.files(earlier, _chart_in(earlier, self._before.chart))
            built_from = str(dig(recorded, "version")).partition("+")[2].partition(".")[0]
            is_behind = wish.is_by_revision and bool(earlier.commit) and not earlier.commit.startswith(built_from)
        except KdriftError:  # The commit that Flux has fetched is not at hand.
            is_touched = is_behind = True
        is_new = wish.is_by_revision and (is_touched or is_behind)
        chart = self._built(export, folder, export.root, recorded, export.commit[:_STAMP_LENGTH] if is_new else None)
        return chart._replace(is_new=is_new, is_held_back=is_touched, earlier_files=files)

    def _content(self, export: Export, wish: Wish) -> list[bytes]:
        files = (export.resolved(name.lstrip("/"), export.root) for name in wish.values_files)
        own = self._workspace.charts.digest(export, _chart_in(export, wish.chart))
        return [*own, *(file.read_bytes() for file in files if file.is_file())]

    def _built(self, export: Export, folder: Path, start: Path, recorded: Json | None, stamp: str | None) -> NextChart:
        """Flux puts a digest, a commit or a number after a `+` in the version, which templates see.

        A record with nothing there shows that the controller is told not to. `start` is where valuesFiles start.
        """
        metadata, replaced = chart_metadata(export, folder), {}
        version = str(metadata.get("version"))
        base, _, deployed_stamp = str(dig(recorded, "version")).partition("+")
        if stamp and (deployed_stamp or not recorded):
            version = f"{version.partition('+')[0].removeprefix('v')}+{stamp}"
        elif deployed_stamp and base == version.removeprefix("v"):
            version = f"{base}+{deployed_stamp}"
        if version != str(metadata.get("version")):
            replaced["Chart.yaml"] = yaml_safe_json(metadata | {"version": version})
        documents = []
        for name in self._after.values_files:
            if (file := export.resolved(name.lstrip("/"), start)).is_file():
                documents += parse_documents(file.read_bytes(), name)
            elif not self._after.skips_absent_files:
                raise KdriftError(f"Its source has no file {name!r}, which valuesFiles names.")
        if self._after.values_files:
            replaced["values.yaml"] = yaml_safe_json(from_documents(documents, "valuesFiles"))
        return NextChart(export, folder, metadata | {"version": version}, replaced, is_new=False)


def _chart_in(export: Export, path: str) -> Path:
    """An artifact may have its chart in a folder of the chart's name."""
    folder = export.folder(path)
    inner = [] if (folder / "Chart.yaml").is_file() or path != "." else list(folder.glob("*/Chart.yaml"))
    return inner[0].parent if len(inner) == 1 else folder
