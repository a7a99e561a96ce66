"""Finds and runs the helm program."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sources.base import Reader
from kdrift_nb.sources.helm.revisions import decode_release
from kdrift_nb.sources.helm.set_flag import integer_flags

_NAMES = ("helm", "helm3", "helm4")
_INSTALL = "Put helm on PATH."


def program_of_version(major: int) -> str | None:
    """Charts can tell Helm 3 from Helm 4, and the two print some values differently."""
    return next((name for name in _NAMES if (path := shutil.which(name)) and _major_version(path) == major), None)


def any_program() -> str:
    return next(filter(shutil.which, _NAMES), _NAMES[0])


@lru_cache(maxsize=8)
def _major_version(path: str) -> int | None:
    with contextlib.suppress(KdriftError):
        output = programs.run([path, "version", "--short"], what="Asking helm for its version", install=_INSTALL)
        if found := re.search(rb"v([0-9]+)\.", output):
            return int(found[1])
    return None


class HelmProgram(NamedTuple):
    """Runs dry-runs of one release, on the audit's kubeconfig and context."""

    program: str
    reader: Reader
    namespace: str
    name: str
    driver: Gvk
    scrub: Callable[[str], str]  # For its error messages.

    def dry_run(self, verb: str, chart: str, values: Json, flags: Sequence[str], folder: Path | None = None) -> Json:
        """The release record that `helm install` or `helm upgrade` would make. It runs in `folder`."""
        files = [str(file.absolute()) for file in self.reader.kubeconfig_files]
        command = [self.program, verb, f"--namespace={self.namespace}", "--dry-run=server", "--output=json"]
        command += ["--values=-", *integer_flags(values), *flags]
        if len(files) == 1:
            command.append(f"--kubeconfig={files[0]}")  # KUBECONFIG cannot hold a path with a colon.
        what = f"Previewing the {verb} of release {self.namespace}/{self.name}"
        output = programs.run(
            [*command, "--", self.name, chart],
            what=what,
            install=_INSTALL,
            stdin=yaml_safe_json(values),
            env=self._environment(files),
            folder=folder,
            scrub=self.scrub,
        )
        try:  # Pulling a chart from a registry prints some lines first.
            return decode_release(output[output.index(b'{"name"') :])
        except (ValueError, TypeError):
            raise KdriftError(f"{what} failed: helm printed no release. Helm 3.13 or later is needed.") from None

    def _environment(self, kubeconfig_files: list[str]) -> dict[str, str]:
        # HELM_KUBEAPISERVER and its like would send helm to another cluster, and HELM_DEBUG makes it print values.
        env = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DEBUG"))}
        if kubeconfig_files:
            env |= {"KUBECONFIG": os.pathsep.join(kubeconfig_files), "HELM_KUBECONTEXT": self.reader.context}
        return env | {"HELM_DRIVER": self.driver.kind.lower()}
