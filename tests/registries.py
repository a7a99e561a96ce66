"""A Helm repository and an OCI registry on the loopback address, and a chart to put in them."""

import base64
import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from kdrift_nb.io import files
from kdrift_nb.sandbox.control_plane import wait_for
from kdrift_nb.sources.gitops.addresses import Address
from kdrift_nb.sources.gitops.fetching import Fetcher
from tests.harness import config_map, merged, obj

CLAIM = obj(
    "PersistentVolumeClaim",
    "disk",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)
# helm-controller adds these before Helm records the release. The stand-in does not, so its charts have them.
_OF_FLUX = {"helm.toolkit.fluxcd.io/name": "app", "helm.toolkit.fluxcd.io/namespace": "$NS"}


def write_chart(space, folder="chart", *more, colour="red", for_flux=False):
    """A ConfigMap with the colour and the chart's version, and a claim unless `disk` is false."""
    labels = {"metadata": {"labels": _OF_FLUX}} if for_flux else {}
    shown = config_map(colour="{{ .Values.colour }}", version="{{ .Chart.Version }}")
    space.chart(folder, [merged(body, labels) for body in (shown, *more)], {"colour": colour, "disk": True})
    space.write(
        f"{folder}/templates/disk.yaml",
        f"{{{{ if .Values.disk }}}}\n{json.dumps(merged(CLAIM, labels))}\n{{{{ end }}}}",
    )


@pytest.fixture(autouse=True)
def fetches_only_from_loopback(monkeypatch, tmp_path_factory):
    """Each test has a cache of its own, too."""
    run, cache = Fetcher._run, tmp_path_factory.getbasetemp() / f"cache-{os.urandom(8).hex()}"

    def checked(self, url, *arguments, **options):
        if not Address.of(url).is_loopback:
            pytest.fail(f"The test would contact {url}.")
        return run(self, url, *arguments, **options)

    monkeypatch.setattr(Fetcher, "_run", checked)
    monkeypatch.setattr(files, "cache_folder", lambda: cache)


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        shelf = self.server.shelf
        shelf.requests.append(self.path)
        if (
            shelf.login
            and self.headers.get("Authorization") != f"Basic {base64.b64encode(shelf.login.encode()).decode()}"
        ):
            self.send_error(401)
        elif shelf.fault and self.path.endswith(".tgz"):
            with contextlib.suppress(OSError):
                shelf.fault(self)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


class Shelf:
    """Serves a folder, which is a Helm repository once a chart is published."""

    def __init__(self, space, name):
        self.space, self.folder = space, space.folder / name
        self.folder.mkdir()
        self.requests, self.login, self.fault = [], None, None
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=self.folder))
        self._server.shelf = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, version, chart="chart", flags=""):
        self.space.sh(
            f"helm package {chart} --version={version} -d {self.folder} && helm repo index {self.folder} {flags}"
        )

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def shelf(space):
    with contextlib.closing(Shelf(space, "shelf")) as running:
        yield running


@pytest.fixture
def other_shelf(space):
    with contextlib.closing(Shelf(space, "other-shelf")) as running:
        yield running


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, **options):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(answers, str(command[0]))
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def registry_host(tmp_path_factory):
    program = shutil.which("docker-registry", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    assert program, "These tests need docker-registry. Run `make registry`."
    folder, port = tmp_path_factory.mktemp("registry"), free_port()
    settings = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    (folder / "settings.yaml").write_text(json.dumps(settings))
    with serving([program, "serve", folder / "settings.yaml"], port):
        yield f"127.0.0.1:{port}"


class Registry:
    """The space's own path in the registry."""

    def __init__(self, space, host):
        self.space, self.path = space, f"{host}/{space.name}"
        self.url = f"oci://{self.path}"

    def publish(self, version, chart="chart"):
        """Returns the digest."""
        said = self.space.sh(f"""
            helm package {chart} --version={version} -d packed > /dev/null
            helm push packed/demo-{version}.tgz {self.url} --plain-http 2>&1""")
        return said.split()[-1]

    def push(self, folder, tag):
        """As a Flux artifact. Returns the digest."""
        said = self.space.sh(
            f"flux push artifact {self.url}/files:{tag} --path={folder} --source=a --revision=a -o json"
        )
        return json.loads(said)["digest"]


@pytest.fixture
def registry(space, registry_host):
    return Registry(space, registry_host)


@pytest.fixture
def git_server(space):
    """The URL below which the space's clones can be fetched."""
    port = free_port()
    program = Path(space.sh("git --exec-path").strip(), "git-daemon")
    with serving(
        [program, "--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={space.folder}"], port
    ):
        yield f"git://127.0.0.1:{port}"
