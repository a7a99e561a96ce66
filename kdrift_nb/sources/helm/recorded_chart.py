"""The chart that a release's record holds, as a folder that helm can render."""

import base64
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, dig, yaml_safe_json
from kdrift_nb.sources.helm import unstable
from kdrift_nb.sources.helm.program import HelmProgram
from kdrift_nb.sources.helm.revisions import Revision, objects_of


@contextlib.contextmanager
def recorded_chart(helm: HelmProgram, revision: Revision, deployed: Json) -> Iterator[str]:
    """Raises unless the chart gives the deployed objects again, but for the values that differ at each render."""
    ask = f"The chart in the record of {revision} does not give the deployed objects again"
    ask += " (a record holds no subcharts and no post-renderer). Pass chart= too."
    if dig(deployed["chart"], "metadata", "dependencies"):
        raise KdriftError(ask)
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as folder:
        _unpack(deployed["chart"], Path(folder), revision)
        try:
            is_faithful = _gives_deployed_objects(helm, folder, revision, deployed)
        except KdriftError as error:
            raise KdriftError(f"{error}\n{ask}") from None
        if not is_faithful:
            raise KdriftError(ask)
        yield folder


def _gives_deployed_objects(helm: HelmProgram, folder: str, revision: Revision, deployed: Json) -> bool:
    def render() -> Json:
        return helm.dry_run("upgrade", folder, deployed["config"], ["--reset-values"])

    def differences(one: Json, other: Json) -> unstable.Differences:
        left, right = (objects_of(side, revision.location) for side in (one, other))
        return unstable.differences_of_renders(left, right, revision.namespace)

    first = render()
    if not (differing := differences(first, deployed)):
        return True
    drawn = differences(first, unstable.rendered_again(render, first))
    return all(paths <= drawn.get(key, set()) for key, paths in differing.items())


def _unpack(chart: Json, folder: Path, revision: Revision) -> None:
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
