"""Runs the real Helm in a space's folder."""

import contextlib
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import kdrift_nb as kd
from kdrift_nb.sandbox.tools import fetch
from tests.harness import config_map

SETTINGS = config_map("settings", colour="{{ .Values.colour }}", size="{{ .Values.size }}", fixed="yes")
VALUES = {"colour": "red", "size": "s"}


def use_helm(version, space):
    """Puts that version of helm first on the PATH of the space's scripts."""
    package = {3: "kubernetes-helm 3.19.*", 4: "kubernetes-helm 4.*"}[version]
    space.env["PATH"] = f"{fetch(package) / 'bin'}{os.pathsep}{space.env['PATH']}"


def install(space, *templates, flags=""):
    space.chart("chart", templates or [SETTINGS], VALUES)
    space.sh(f"helm install app ./chart {flags}")


def audit_of(*arguments, **options):
    return kd.collect(kd.helm(*arguments, **options)).audit()


@contextlib.contextmanager
def chart_repository(space, chart, versions):
    """Serves the chart in these versions on the loopback address, and yields the URL."""
    for version in versions:
        space.sh(f"helm package {chart} --version={version} --destination=repository")
    space.sh("helm repo index repository")
    handler = partial(SimpleHTTPRequestHandler, directory=space.folder / "repository")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
