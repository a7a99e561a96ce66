"""Chooses a context as kubectl does.

The `kubernetes` client does not: of several files it takes the last one's current context, which is another cluster.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.documents import read_documents
from kdrift_nb.io.files import FilePath, as_path
from kdrift_nb.model.values import Json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    files: tuple[Path, ...]  # None in a Pod that uses its service account.
    cluster: Json = field(repr=False)
    user: Json = field(repr=False)


def choose_context(kubeconfig: FilePath | None, name: str | None) -> Context:
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config" if kubeconfig is None else str(as_path(kubeconfig))
    named = [as_path(part).absolute() for part in listed.split(os.pathsep) if part]
    files = tuple(path for path in named if kubeconfig is not None or path.exists())
    if not files:
        if name is None and os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists():
            return _in_pod()
        raise KdriftError(f"There is no kubeconfig at {listed}. Set KUBECONFIG, or name a kubeconfig file.")
    current, sections = _merged(files)
    name = name or current
    if name not in sections["context"]:
        problem = f"has no context {name!r}" if name else "has no current context"
        known = ", ".join(sorted(sections["context"])) or "none"
        raise KdriftError(f"The kubeconfig {listed} {problem}. Name one of its contexts: {known}.")
    context = sections["context"][name]
    cluster = sections["cluster"].get(str(context.get("cluster")), {})
    if not isinstance(cluster.get("server"), str):
        raise KdriftError(f"The context {name!r} in {listed} names no cluster with a server. Check the kubeconfig.")
    if context.get("user") and str(context["user"]) not in sections["user"]:
        raise KdriftError(f"The context {name!r} names the user {context['user']!r}, whom {listed} does not define.")
    user = sections["user"].get(str(context.get("user")), {})
    return Context(name, str(context.get("namespace") or "default"), files, cluster, user)


def _merged(files: tuple[Path, ...]) -> tuple[str, dict[str, dict[str, Json]]]:
    """The first file to set the current context, or to define a name, wins."""
    current = ""
    sections: dict[str, dict[str, Json]] = {"cluster": {}, "user": {}, "context": {}}
    for file in files:
        for document, line in read_documents(file)[:1]:
            try:
                current = current or str(document.get("current-context") or "")
                for section, found in sections.items():
                    for entry in document.get(f"{section}s") or ():
                        found.setdefault(str(entry["name"]), _anchored(entry.get(section) or {}, file.parent))
            except (AttributeError, KeyError, TypeError):
                raise KdriftError(
                    f"{file}, line {line}: this is not a kubeconfig, whose clusters, users and contexts are lists of "
                    "named entries."
                ) from None
    return current, sections


def _anchored(entry: Any, folder: Path) -> Json:
    """Paths are relative to the file that holds them."""
    anchored: Json = entry | {key: str(folder / entry[key]) for key in _FILE_KEYS if entry.get(key)}
    if os.sep in (plugin := entry.get("exec") or {}).get("command", ""):
        anchored["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return anchored


def _in_pod() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    namespace = SERVICE_ACCOUNT / "namespace"
    default = namespace.read_text(encoding="utf-8").strip() if namespace.exists() else "default"
    return Context("in-cluster", default, (), cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})
