"""`kdrift-nb lab`: JupyterLab with the notebooks, on a sandbox or on the user's own cluster."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.errors import KdriftError
from kdrift_nb.sandbox.control_plane import Sandbox, free_ports, wait_for
from kdrift_nb.sandbox.shop import Shop
from kdrift_nb.sandbox.tools import NoControlPlane
from kdrift_nb.snapshot.archive import demo

_PACKAGE = Path(__file__).parent.parent
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_QUIET = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.log_level=ERROR",
    "--ServerApp.log_level=ERROR",
]


def copy_notebooks(folder: Path) -> None:
    """Never over a file that is there."""
    shipped = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
    try:
        for notebook in (*shipped.glob("*.ipynb"), *shipped.glob("reports/*.ipynb")):
            target = folder / notebook.relative_to(shipped)
            target.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError), target.open("xb") as file:
                file.write(notebook.read_bytes())
    except OSError as error:
        raise KdriftError(
            f"Cannot copy the notebooks to {folder}: {error.strerror}. Start in another folder."
        ) from None


@contextlib.contextmanager
def jupyter(folder: Path, env: dict[str, str]) -> Iterator[tuple["subprocess.Popen[bytes]", str]]:
    """Gives the server's process, and a URL with `{}` for a notebook's path."""
    [port], token = free_ports(1), secrets.token_hex(24)
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", *_QUIET]
    settings = tempfile.TemporaryDirectory(prefix="kdrift-lab-")  # Without this, JupyterLab offers its news.
    Path(settings.name, "labconfig").mkdir()
    page = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
    Path(settings.name, "labconfig/page_config.json").write_text(json.dumps(page), encoding="utf-8")
    config_path = os.pathsep.join(filter(None, [env.get("JUPYTER_CONFIG_PATH"), settings.name]))
    # In a session of its own, so that Ctrl-C reaches only us, and the server asks for no confirmation.
    process = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder.absolute()}", *flags],
        env=env | {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_PATH": config_path},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )

    def is_up() -> bool:
        if process.poll() is not None:
            raise KdriftError("JupyterLab stopped as it started. Its own message is above.")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_up, "JupyterLab")
        yield process, f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}"
    finally:
        process.terminate()  # It stops its kernels first.
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        settings.cleanup()


def _stop(*_: object) -> None:
    for number in _STOPS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _start_sandbox(stack: contextlib.ExitStack) -> dict[str, str]:
    try:
        sandbox = Sandbox()
    except NoControlPlane as error:
        print(f"{error}\nThe notebooks use the recorded demo, kd.demo(), in place of a sandbox.\n\n{demo().audit()!r}")
        return {}
    print("Starting etcd, kube-apiserver and kube-controller-manager on loopback ...", flush=True)
    shop = Shop(stack.enter_context(sandbox))
    for stage in shop.stages():
        print(f"The shop is {stage}.", flush=True)
    print(f"\n{shop.snapshot().audit()!r}\n\nFor kubectl in another terminal: export KUBECONFIG={sandbox.kubeconfig}")
    return shop.environment()


def lab(context: str | None, *, browser: bool) -> int:
    for number in _STOPS:
        signal.signal(number, _stop)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        own = {} if context is None else {"KDRIFT_CONTEXT": choose_context(None, context).name}
        copy_notebooks(Path("notebooks"))
        env = _start_sandbox(stack) if context is None else {}
        process, url = stack.enter_context(jupyter(Path(), env or dict(os.environ) | own))
        url = url.format("notebooks/drift.ipynb")
        print(f"\nOpen {url}\nCtrl-C stops everything.", flush=True)
        # With no display, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            webbrowser.open(url)
        return process.wait()
    return 0
