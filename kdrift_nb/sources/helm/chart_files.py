"""Gets a chart's files: from a path, from a repository, with its dependencies, or out of a release's record."""

import base64
import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_reader import read_documents
from kdrift_nb.model.values import Json, dig, members, yaml_safe_json
from kdrift_nb.sources.helm.program import HelmProgram
from kdrift_nb.sources.helm.revisions import Revision
from kdrift_nb.sources.helm.values import from_documents
from kdrift_nb.sources.links import check_chart


@dataclass(frozen=True)
class Chart:
    reference: str  # A path, a URL, or a name in a repository.
    version: str | None = None
    repo: str | None = None
    folder: Path = Path()  # Where a relative path starts.
    flags: Sequence[str] = ()  # For `helm pull`.
    login: tuple[str, str] | None = field(default=None, repr=False)  # A user's name and password.
    updates_dependencies: bool = False

    @property
    def path(self) -> Path | None:
        """None for a chart that is not on this machine."""
        path = self.folder / self.reference.strip()
        return path.absolute() if self.reference and not self.repo and os.path.exists(path) else None  # noqa: PTH110 (Path.exists raises on a long URL)


@contextlib.contextmanager
def at_hand(chart: Chart, helm: HelmProgram) -> Iterator[str]:
    """The path of a folder or an archive, so that several renders need one download."""
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as name:
        if not chart.path:
            yield str(_pulled(chart, helm, Path(name)))
        elif chart.updates_dependencies and chart.path.is_dir():
            yield str(_with_dependencies(chart.path, helm, Path(name)))
        else:
            yield str(chart.path)


def _pulled(chart: Chart, helm: HelmProgram, folder: Path) -> Path:
    """A password goes in on standard input or in a private file, since every user can read a command line."""
    if chart.reference.startswith((".", "/")):
        raise KdriftError(f"{helm.what} failed: the chart {chart.reference} is not found. Check the path.")
    reference, flags = chart.reference, [*chart.flags, *([f"--repo={chart.repo}"] if chart.repo else [])]
    if chart.login and reference.startswith("oci://"):
        login = {"auth": base64.b64encode(":".join(chart.login).encode()).decode()}
        (folder / "registry.json").write_bytes(yaml_safe_json({"auths": {reference.split("/")[2]: login}}))
        flags.append(f"--registry-config={folder / 'registry.json'}")
    elif chart.login and chart.repo:
        flags = [f"--repository-config={folder / 'repositories.yaml'}", f"--repository-cache={folder}"]
        login_flags = [
            f"--username={chart.login[0]}",
            "--password-stdin",
            *(one for one in chart.flags if one != "--devel"),
        ]
        helm.run("repo", "add", *flags, *login_flags, "--", "own", chart.repo, stdin=chart.login[1].encode())
        reference, flags = f"own/{reference}", [*flags, *chart.flags]
    (folder / "pulled").mkdir()
    flags += [f"--destination={folder / 'pulled'}", *([f"--version={chart.version}"] if chart.version else [])]
    helm.run("pull", *flags, "--", reference)
    return next((folder / "pulled").iterdir())


def _with_dependencies(chart: Path, helm: HelmProgram, folder: Path) -> Path:
    """The chart, or if it lacks a dependency, a copy that has them all."""
    metadata = from_documents(read_documents(chart / "Chart.yaml"), "Chart.yaml")
    dependencies = [one for _, one in members(metadata.get("dependencies"))]
    if all(any(chart.glob(f"charts/{glob.escape(str(dig(one, 'name')))}*")) for one in dependencies):
        return chart
    for one in dependencies:
        if (url := str(dig(one, "repository"))).startswith("file://"):
            check_chart(beside := chart / url.removeprefix("file://"))
            one["repository"] = f"file://{beside}"
    shutil.copytree(chart, folder / "chart", ignore_dangling_symlinks=True)
    (folder / "chart/Chart.yaml").write_bytes(yaml_safe_json(metadata))
    helm.run("dependency", "update", f"--repository-cache={folder / 'cache'}", "--", str(folder / "chart"))
    return folder / "chart"


def unpack_chart(chart: Json, folder: Path, revision: Revision) -> None:
    """The chart of a release's record."""
    try:
        files = {
            "Chart.yaml": yaml_safe_json(chart["metadata"]),
            "values.yaml": yaml_safe_json(chart.get("values") or {}),
        }
        if chart.get("schema"):
            files["values.schema.json"] = base64.b64decode(chart["schema"])
        for file in (chart.get("templates") or []) + (chart.get("files") or []):
            files[file["name"]] = base64.b64decode(file.get("data") or "")
        for name, data in files.items():
            target = (folder / name).resolve()
            target.relative_to(folder.resolve())  # A record is cluster data, and may not write elsewhere.
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
    except (KeyError, TypeError, ValueError, OSError):
        raise KdriftError(f"The chart in the record of {revision} is damaged. Pass chart= too.") from None
