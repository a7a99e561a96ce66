"""What `kustomize build` gives."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.io.yaml_reader import parse_documents, read_documents
from kdrift_nb.model.records import DeploySettings, Location, SourceKind
from kdrift_nb.model.values import dig, scalars
from kdrift_nb.redaction.messages import scrub_quoted
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, objects_in, optional_text

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_INPUT_KEYS = (
    *("patches", "patchesStrategicMerge", "patchesJson6902", "replacements"),
    *("configMapGenerator", "secretGenerator", "generators", "transformers", "validators", "configurations"),
)


def kustomize(
    path: FilePath, namespace: str | None = None, field_manager: str | None = None, *, enable_resources: bool = True
) -> Source:
    """The objects of a kustomization's folder, built by `kustomize` or, without that, by `kubectl kustomize`.

    Parameters
    ----------
    path : the folder.
    namespace : for objects that name none. By default it is the context's.
    field_manager : names the deployer, which is otherwise inferred.
    enable_resources : False only lists the objects, as `untracked`.

    In the folder of the sandbox that `kdrift-nb lab` starts:

    >>> import kdrift_nb as kd
    >>> from pathlib import Path
    >>> _ = Path("kustomization.yaml").write_text("resources: [deploy/web.yaml]")
    >>> kd.collect(kd.kustomize(".")).audit().resources.loc["deployment.apps/shop/web", "status"]
    'drifted'
    """
    return _Kustomize(
        as_path(path),
        optional_text(namespace, "namespace"),
        optional_text(field_manager, "field_manager"),
        enable_resources=enable_resources,
    )


def inputs_of(kustomization: Path) -> set[Path]:
    """The files that a kustomization reads, and does not deploy as they are: its patches, for the most part."""
    try:
        documents = read_documents(kustomization)
    except KdriftError:  # Reading it as a manifest says why.
        return set()
    parts = [dig(value, key) for value, _ in documents for key in _INPUT_KEYS]
    names = (text.rpartition("=")[2] for text in scalars(parts) if isinstance(text, str) and "\n" not in text)
    return {Path(os.path.normpath(kustomization.parent / name)) for name in names}


@dataclass(frozen=True)
class _Kustomize(Source):
    path: Path
    namespace: str | None
    field_manager: str | None

    @property
    def label(self) -> str:
        return str(self.path)

    def load(self, reader: Reader) -> Loaded:
        folder = self.path.parent if self.path.is_file() and self.path.stem.lower() == "kustomization" else self.path
        if not folder.is_dir():
            raise KdriftError(f"{self.path} is not a folder. Name the one that holds kustomization.yaml.")
        has_only_kubectl = not shutil.which("kustomize") and shutil.which("kubectl")
        command = ["kubectl", "kustomize"] if has_only_kubectl else ["kustomize", "build"]
        output = programs.run(
            [*command, str(folder.absolute())],
            what=f"Building {folder}",
            install="Put kustomize or kubectl on PATH.",
            scrub=scrub_quoted,
        )
        location = Location(SourceKind.KUSTOMIZATION, str(folder))
        deploy = DeploySettings(manager=self.field_manager)
        found = objects_in(parse_documents(output, str(location)), str(location))
        return Loaded([Desired.of(body, location, self.namespace, deploy=deploy) for body, _ in found])
