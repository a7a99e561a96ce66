"""Helm repositories as the helm program keeps them: the user's own, an index, and the choice of a version."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import orjson

from kdrift_nb.io import programs
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import Json, dig, members, yaml_safe_json
from kdrift_nb.sources.gitops.git import temporary_folder
from kdrift_nb.sources.helm.program import INSTALL_HELM, any_program

REPOSITORY, CHART = "repository", "chart"  # What helm is told that they are called.
INDEX_FILE = f"{REPOSITORY}-index.yaml"
_EXACT = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+([-+][\w.+-]*)?")


class Entry(NamedTuple):
    """One version of a chart in an index."""

    link: str
    digest: str


Index = dict[str, dict[str, Entry]]  # By a chart's name and version.


def is_exact(version: str) -> bool:
    return _EXACT.fullmatch(version) is not None


def isolated_helm() -> dict[str, str | None]:
    """Variables with which helm has no cluster and no plugin, so that no program of the user's handles a URL."""
    settings = dict.fromkeys(name for name in os.environ if name.startswith("HELM_"))
    return settings | {"HELM_NO_PLUGINS": "1", "KUBECONFIG": os.devnull}


def users_repositories() -> list[Json]:
    """Those that `helm repo add` has stored, with their logins."""
    command = [any_program(), "env", "HELM_REPOSITORY_CONFIG"]
    file = Path(os.fsdecode(programs.run(command, what="Fetching a chart", install=INSTALL_HELM)).strip())
    documents = parse_documents(file.read_bytes(), file.name) if file.is_file() else []
    return [entry for value, _ in documents for _, entry in members(dig(value, "repositories"))]


def with_only(repository: Json, folder: Path, versions: dict[str, str] | None = None) -> list[str]:
    """The flags with which helm knows this repository alone. `versions` are the links of its one chart."""
    (folder / "repositories.yaml").write_bytes(yaml_safe_json({"repositories": [repository | {"name": REPOSITORY}]}))
    if versions is not None:
        entries = [
            {"apiVersion": "v2", "name": CHART, "version": version, "urls": [link]}
            for version, link in versions.items()
        ]
        (folder / INDEX_FILE).write_bytes(yaml_safe_json({"apiVersion": "v1", "entries": {CHART: entries}}))
    return [f"--repository-config={folder / 'repositories.yaml'}", f"--repository-cache={folder}"]


def index_in(data: bytes, name: str) -> Index:
    charts = (chart for value, _ in parse_documents(data, name) for chart in members(dig(value, "entries")))
    return {
        str(chart): {
            str(entry.get("version")): Entry(str(entry["urls"][0]), str(entry.get("digest") or ""))
            for _, entry in reversed(list(members(entries)))  # Of two with one version, the first counts.
            if isinstance(dig(entry, "urls"), list) and entry["urls"]
        }
        for chart, entries in charts
    }


def highest_version(versions: Iterable[str], wanted: str) -> str | None:
    """helm decides what a range means, with the library that both controllers use."""
    links = dict.fromkeys(versions, "none")
    if is_exact(wanted) and (same := [one for one in links if one.removeprefix("v") == wanted.removeprefix("v")]):
        return same[0]
    with temporary_folder() as folder:
        output = programs.run(
            [any_program(), "search", "repo", f"--version={wanted}", "--output=json", *with_only({}, folder, links)],
            what=f"Finding the version {wanted}",
            install=INSTALL_HELM,
            env=isolated_helm(),
        )
    return next((str(found["version"]) for found in orjson.loads(output)), None)
