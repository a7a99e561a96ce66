"""Renders an upgrade with the real helm program, which only reads."""

import base64
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.values import Json, to_json, yaml_safe_json
from kdrift_nb.sources.base import Reader
from kdrift_nb.sources.helm.revisions import Revision, decode_release, objects_of


def render(
    reader: Reader, revision: Revision, deployed: Json, chart: str | None, values: Json, scrub: Callable[[str], str]
) -> Json:
    """The release record that the upgrade would make."""

    if deployed["namespace"] not in ("", revision.namespace):
        raise KdriftError(
            f"The {revision} is stored in another namespace than {deployed['namespace']!r}, where it is installed. "
            "The helm program cannot preview such a release. Leave out chart and values to audit it as it is deployed."
        )

    def upgrade(reference: str, given: Json) -> Json:
        flags = ["--namespace", revision.namespace, "--dry-run=server", "--reset-values", "--output=json", "--values=-"]
        if len(reader.kubeconfig_files) == 1:
            flags.append(f"--kubeconfig={reader.kubeconfig_files[0]}")  # KUBECONFIG cannot hold a path with a colon.
        output = programs.run(
            ["helm", "upgrade", *flags, "--", revision.name, reference],
            what=f"Previewing the upgrade of {revision}",
            install="Put helm on PATH, or leave out chart and values to audit the release as it is deployed.",
            stdin=yaml_safe_json(given),
            env=_environment(reader, revision),
            scrub=scrub,
        )
        try:  # Pulling a chart from a registry prints some lines first.
            return decode_release(output[output.index(b'{"name"') :])
        except (ValueError, TypeError):
            raise KdriftError(f"helm did not print a release for {revision}. Helm 3.13 or later is needed.") from None

    if chart:
        return upgrade(chart, values)
    ask = f"The chart in the record of {revision} does not give the deployed objects again"
    ask += " (a record holds no subcharts and no post-renderer, and random values differ). Pass chart= too."
    if deployed["chart"].get("metadata", {}).get("dependencies"):
        raise KdriftError(ask)
    with tempfile.TemporaryDirectory(prefix="kdrift-chart-") as folder:
        _unpack(deployed["chart"], Path(folder), revision)
        try:
            again = objects_of(upgrade(folder, deployed["config"]), revision.location)
        except KdriftError as error:
            raise KdriftError(f"{error}\n{ask}" if shutil.which("helm") else str(error)) from None
        if sorted(map(to_json, again)) != sorted(map(to_json, objects_of(deployed, revision.location))):
            raise KdriftError(ask)
        return upgrade(folder, values)


def _environment(reader: Reader, revision: Revision) -> dict[str, str]:
    """What makes helm use the audit's kubeconfig and context."""
    # HELM_KUBEAPISERVER and its like would send helm to another cluster, and HELM_DEBUG makes it print values.
    env = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DEBUG"))}
    if reader.kubeconfig_files:
        env |= {"KUBECONFIG": os.pathsep.join(map(str, reader.kubeconfig_files)), "HELM_KUBECONTEXT": reader.context}
    return env | {"HELM_DRIVER": revision.driver.kind.lower()}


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
