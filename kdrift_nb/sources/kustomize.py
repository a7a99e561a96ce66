"""What `kustomize build` gives."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.documents import parse_documents
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.records import Deploy
from kdrift_nb.redaction.finder import scrub_quoted
from kdrift_nb.sources.base import Desired, Loaded, Reader, Source, objects_in, optional_text


def kustomize(
    path: FilePath, namespace: str | None = None, field_manager: str | None = None, *, enable_resources: bool = True
) -> Source:
    """The objects of a kustomization's folder, built by `kustomize` or, without that, by `kubectl kustomize`."""
    return _Kustomize(
        as_path(path),
        optional_text(namespace, "namespace"),
        optional_text(field_manager, "field_manager"),
        enable_resources=enable_resources,
    )


@dataclass(frozen=True)
class _Kustomize(Source):
    path: Path
    namespace: str | None
    field_manager: str | None

    def load(self, reader: Reader) -> Loaded:
        folder = self.path.parent if self.path.is_file() and self.path.stem.lower() == "kustomization" else self.path
        if not folder.is_dir():
            raise KdriftError(f"{self.path} is not a folder. Name the one that holds kustomization.yaml.")
        by_kubectl = not shutil.which("kustomize") and shutil.which("kubectl")
        output = programs.run(
            [*(("kubectl", "kustomize") if by_kubectl else ("kustomize", "build")), str(folder.absolute())],
            what=f"Building {folder}",
            install="Put kustomize or kubectl on PATH.",
            scrub=scrub_quoted,
        )
        name, deploy = f"kustomize {folder}", Deploy(manager=self.field_manager)
        objects = objects_in(parse_documents(output, name), name)
        return Loaded([Desired(body, name, self.namespace, deploy=deploy) for body, _ in objects])
