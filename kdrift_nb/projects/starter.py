"""The files that a new project starts with. None of them overwrites a file."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.projects.project import FILE_NAME
from kdrift_nb.rules.rules_file import as_yaml

_PACKAGE = Path(__file__).parent.parent
_RULES_NAME = "rules.yaml"
_RULES = "# The differences that are accepted. The explorer's Ignore adds to this file.\nignore: []\n"
_HEADER = "# What kdrift-nb audits: in the notebooks, with `kdrift-nb audit`, and in CI. Paths start at this folder.\n"
_NO_CONTEXT = "# context: prod  # Without one, it is the kubeconfig's current context.\n"


def project_files(context: str | None, sources: str) -> dict[Path, bytes]:
    """`sources` is that part of the project file."""
    parts = [
        _HEADER,
        as_yaml({"context": context}) if context else _NO_CONTEXT,
        f"rules: {_RULES_NAME}\n",
        sources,
    ]
    return {Path(FILE_NAME): "".join(parts).encode(), Path(_RULES_NAME): _RULES.encode()}


def notebook_files() -> dict[Path, bytes]:
    shipped = _PACKAGE / "notebooks"
    if not shipped.is_dir():
        shipped = _PACKAGE.parent / "notebooks"  # In a clone, they are beside the package.
    notebooks = sorted([*shipped.glob("*.ipynb"), *shipped.glob("reports/*.ipynb")])
    return {file.relative_to(shipped.parent): file.read_bytes() for file in notebooks}


def create_absent(folder: Path, files: Mapping[Path, bytes]) -> list[Path]:
    """Returns those that it created."""
    created = []
    for name, content in files.items():
        target = folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError), target.open("xb") as file:
                file.write(content)
                created.append(name)
        except OSError as error:
            raise KdriftError(f"Cannot write {target}: {error.strerror}. Start in another folder.") from None
    return created
