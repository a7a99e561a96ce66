"""Finds the helm program, and has it render a release. It only reads."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from kdrift_nb.deployers.helm import hook_events
from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sources.base import Reader, objects_in
from kdrift_nb.sources.helm.revisions import decode_release
from kdrift_nb.sources.helm.values import from_documents, integer_flags

INSTALL_HELM = "Put helm 3.16 or later on PATH."
_NAMES = ("helm", "helm3", "helm4")
_SOURCE = re.compile(rb"(?m)^(?=# Source: )")
_OF_CRDS = re.compile(rb"# Source: ([^/\n]+/(charts/[^/\n]+/)*)?crds/")


def program_of_version(major: int) -> str | None:
    """Charts can tell Helm 3 from Helm 4, and the two print some values differently."""
    return next((name for name in _NAMES if (path := shutil.which(name)) and _major_version(path) == major), None)


def any_program() -> str:
    return next(filter(shutil.which, _NAMES), _NAMES[0])


@lru_cache(maxsize=8)
def _major_version(path: str) -> int | None:
    with contextlib.suppress(KdriftError):
        output = programs.run([path, "version", "--short"], what="Asking helm for its version", install=INSTALL_HELM)
        if found := re.search(rb"v([0-9]+)\.", output):
            return int(found[1])
    return None


def pointed_at(reader: Reader) -> tuple[list[str], dict[str, str]]:
    """The flags and variables with which helm reads the audited cluster."""
    files = [str(file.absolute()) for file in reader.kubeconfig_files]
    # HELM_KUBEAPISERVER and its like would send helm to another cluster, and HELM_DEBUG makes it print values.
    env = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DEBUG"))}
    if files:
        env |= {"KUBECONFIG": os.pathsep.join(files), "HELM_KUBECONTEXT": reader.context}
    return [f"--kubeconfig={files[0]}"] if len(files) == 1 else [], env  # KUBECONFIG cannot hold a path with a colon.


def crds_and_others(output: bytes, name: str) -> tuple[list[Json], list[Json]]:
    """Of what `helm template --include-crds` prints."""
    pieces = _SOURCE.split(output)
    crds, others = (b"".join(one for one in pieces if bool(_OF_CRDS.match(one)) is wanted) for wanted in (True, False))
    return _objects(crds, name), _objects(others, name)


def _objects(text: bytes, name: str) -> list[Json]:
    return [body for body, _ in objects_in(parse_documents(text, name), name)]


class HelmProgram(NamedTuple):
    """Renders the install or upgrade of one release, on the audit's kubeconfig and context."""

    program: str
    verb: str
    reader: Reader
    namespace: str
    name: str
    driver: Gvk
    scrub: Callable[[str], str]  # For its error messages.

    @property
    def what(self) -> str:
        return f"Previewing the {self.verb} of release {self.namespace}/{self.name}"

    def dry_run(self, chart: str, values: Json, flags: Sequence[str]) -> Json:
        """The release record that it would make. helm refuses an object of a kind that is not served."""
        output = self._render(self.verb, chart, values, ["--dry-run=server", "--output=json", *flags])
        try:
            return decode_release(output[output.index(b'{"name"') :])
        except (ValueError, TypeError):
            raise KdriftError(f"{self.what} failed: helm printed no release. {INSTALL_HELM}") from None

    def template(self, chart: str, values: Json, flags: Sequence[str], new_kinds: Sequence[Gvk]) -> Json:
        """The same record, for a cluster that has these kinds too by then."""
        flags = [*flags, *self._capabilities(new_kinds)]
        try:
            output = self._render("template", chart, values, [*flags, "--dry-run=server"])
        except KdriftError:  # Helm 4 then asks the server for each kind. With no server, `lookup` finds nothing.
            output = self._render("template", chart, values, flags)
        objects = _objects(output, f"The output of {self.name}")
        own = {
            key: from_documents(parse_documents(self.run("show", key, "--", chart), chart), chart)
            for key in ("chart", "values")
        }
        return {
            "name": self.name,
            "namespace": self.namespace,
            "config": values,
            "chart": {"metadata": own["chart"], "values": own["values"]},
            "manifest": "".join(f"---\n{yaml_safe_json(body).decode()}\n" for body in objects if not hook_events(body)),
            "hooks": [{"manifest": yaml_safe_json(body).decode()} for body in objects if hook_events(body)],
        } | ({"apply_method": "ssa"} if _major_version(shutil.which(self.program) or "") == 4 else {})

    def crds(self, chart: str, values: Json) -> list[Json]:
        """Those in crds/ of the chart, and of the subcharts that these values turn on."""
        name = f"The crds/ of {self.name}"
        if not (of_all := self.run("show", "crds", "--", chart)).strip():
            return []
        with contextlib.suppress(KdriftError):  # The chart may need its own kinds, or the cluster.
            flags = ["--include-crds", "--no-hooks", *self._capabilities([])]
            return crds_and_others(self._render("template", chart, values, flags), name)[0]
        return _objects(of_all, name)

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        flags, env = pointed_at(self.reader)
        return programs.run(
            [self.program, *flags, *arguments],
            what=self.what,
            install=INSTALL_HELM,
            stdin=stdin,
            env=env | {"HELM_DRIVER": self.driver.kind.lower()},
            scrub=self.scrub,
        )

    def _capabilities(self, new_kinds: Sequence[Gvk]) -> list[str]:
        versions = [*self.reader.api_versions(), *(text for gvk in new_kinds for text in (gvk.api_version, str(gvk)))]
        flags = [f"--kube-version={self.reader.server_version}", *(f"--api-versions={one}" for one in versions)]
        return [*flags, "--is-upgrade"] if self.verb == "upgrade" else flags

    def _render(self, verb: str, chart: str, values: Json, flags: Sequence[str]) -> bytes:
        own = [f"--namespace={self.namespace}", "--values=-", *integer_flags(values)]
        return self.run(verb, *own, *flags, "--", self.name, chart, stdin=yaml_safe_json(values))
