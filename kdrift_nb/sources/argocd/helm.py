"""An Application's chart, with its value files, inline values and parameters."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json, yaml_safe_json
from kdrift_nb.sources.argocd.job import Job
from kdrift_nb.sources.gitops.charts import Capabilities, TemplateRequest, render_chart
from kdrift_nb.sources.gitops.rendered import Rendered

_REF = re.compile(r"\$([\w-]+)/(.*)")


def render_helm(job: Job) -> Rendered:
    settings, cluster = job.source.get("helm") or {}, job.capabilities()
    flags = [*_value_files(job, settings), "--values=-", *_parameters(job, settings)]
    if not settings.get("skipCrds"):
        flags.append("--include-crds")
    inline = settings.get("valuesObject")  # It replaces `values`: the two do not merge.
    release = TemplateRequest(
        name=settings.get("releaseName") or job.name,
        namespace=settings.get("namespace") or job.namespace or "default",
        capabilities=Capabilities(
            kube_version=settings.get("kubeVersion") or re.split("[-+]", cluster.kube_version)[0],
            api_versions=settings.get("apiVersions") or cluster.api_versions,
        ),
        flags=flags,
        stdin=str(settings.get("values") or "").encode() if inline is None else yaml_safe_json(inline),
    )
    return render_chart(job.export, job.folder, release)


def _value_files(job: Job, settings: Json) -> Iterator[str]:
    for text in settings.get("valueFiles") or ():
        files = _files(job, text)
        if not files and not settings.get("ignoreMissingValueFiles"):
            raise KdriftError(f"The commit has no value file {text!r}.")
        for file in files:
            quoted = str(file).replace('"', '""')
            yield f'--values="{quoted}"'  # Helm reads the flag as a line of CSV.


def _files(job: Job, text: str) -> list[Path]:
    """From the chart's folder, with `/` from the repository's root, or with `$REF/` from another source's root."""
    export, start = job.export, job.folder
    if (ref := _REF.fullmatch(text)) and ref[1] not in job.variables:
        export, text = job.export_of_ref(ref[1]), f"/{ref[2]}"
    text = job.expanded(text)
    if "://" in text:
        raise KdriftError("One of its value files is a URL, and kdrift-nb fetches nothing.")
    if text.startswith("/"):
        start, text = export.root, text.lstrip("/")
    if (file := export.resolved(text, start)).is_file():
        return [file]
    names = sorted(glob.glob(text, root_dir=start, recursive=True))  # noqa: PTH207 (Path.glob refuses some patterns)
    return [file for name in names if (file := export.resolved(name, start)).is_file()]


def _parameters(job: Job, settings: Json) -> Iterator[str]:
    for parameter in settings.get("parameters") or ():
        flag = "--set-string" if parameter.get("forceString") else "--set"
        yield f"{flag}={parameter.get('name')}={_escaped(job.expanded(parameter.get('value') or ''))}"
    for parameter in settings.get("fileParameters") or ():
        name, files = str(parameter.get("name")), _files(job, str(parameter.get("path")))
        if len(files) != 1 or re.search("[,=]", name):  # With those, a name could bring in another file.
            raise KdriftError(f"The file parameter {name!r} names no file of the commit.")
        path = re.sub(r"([\\,])", r"\\\1", str(files[0]))
        yield f"--set-file={name}={path}"


def _escaped(value: str) -> str:
    """A comma is part of the value, except in a list such as `{a,b}`."""
    return value if value.startswith("{") and value.endswith("}") else re.sub(r"(?<!\\),", r"\\,", value)
