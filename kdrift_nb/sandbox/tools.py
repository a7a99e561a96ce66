"""Finds the sandbox's programs on PATH, or fetches them from conda-forge once."""

import asyncio
import platform
import shutil
import sys
from pathlib import Path

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import cache_folder, locked, make_folder

_KUBERNETES = "1.34.*"
PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": f"kubernetes-server {_KUBERNETES}",
    "kube-controller-manager": f"kubernetes-server {_KUBERNETES}",
    "kubectl": f"kubernetes-client {_KUBERNETES}",
    "kubectl-convert": f"kubernetes-client {_KUBERNETES}",
    "helm": "kubernetes-helm 4.*",
}


class NoControlPlane(KdriftError):
    """conda-forge has no control plane for this platform."""


def find_tools(*names: str) -> dict[str, str]:
    """The path of each program, by its name."""
    paths = {name: path for name in names if (path := shutil.which(name))}
    absent = [name for name in names if name not in paths]
    if absent and platform.system() != "Linux":
        raise NoControlPlane(f"{', '.join(absent)} is not on PATH, and conda-forge has a control plane for Linux only.")
    for name in absent:
        paths[name] = str(fetch(PACKAGES[name]) / "bin" / name)
    return paths


def fetch(*specs: str) -> Path:
    """The folder in the user's cache where these conda-forge packages are installed."""
    cache = cache_folder()
    prefix = cache / "+".join(spec.replace(" ", "-").removesuffix(".*") for spec in specs)
    marker = prefix / ".complete"
    if marker.exists():
        return prefix
    with locked(make_folder(cache)):
        if not marker.exists():  # Another process may have fetched them while this one waited.
            print(f"Fetching {', '.join(specs)} from conda-forge, once ...", file=sys.stderr, flush=True)
            asyncio.run(_install(specs, prefix, cache))
            marker.touch()
    return prefix


async def _install(specs: tuple[str, ...], prefix: Path, cache: Path) -> None:
    import rattler
    from rattler.exceptions import SolverError

    try:
        gateway = rattler.Gateway(cache_dir=cache / "index")
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)
    except SolverError as error:
        raise NoControlPlane(f"conda-forge has no {', '.join(specs)} for this platform.") from error
    except Exception as error:  # rattler's errors share no base class.
        raise KdriftError(
            f"Cannot fetch {', '.join(specs)} from conda-forge: {error}\n"
            f"Check the network, or put these programs on PATH: {', '.join(PACKAGES)}."
        ) from error
