"""`kdrift-nb lab`: JupyterLab with the notebooks, on a sandbox or on the user's own cluster."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import webbrowser
from collections.abc import Iterator
from pathlib import Path

from kdrift_nb.cluster.kubeconfig import choose_context
from kdrift_nb.errors import KdriftError
from kdrift_nb.sandbox.control_plane import Sandbox, free_ports, wait_for
from kdrift_nb.sandbox.shop import Shop
from kdrift_nb.sandbox.tools import NoControlPlane
from kdrift_nb.sandbox.watchdog import watchdog
from kdrift_nb.snapshot.archive import demo

_PACKAGE = Path(__file__).parent.parent
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SHUTDOWN_SECONDS = 20
_QUIET = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.log_level=ERROR",
    "--ServerApp.log_level=ERROR",
]


def copy_notebooks(folder: Path) -> None:
    """Copies the notebooks that come with the package. It never overwrites a file."""
    shipped = _PACKAGE / "notebooks"
    if not shipped.is_dir():
        shipped = _PACKAGE.parent / "notebooks"  # In a clone, they are beside the package.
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
    """Runs JupyterLab. Gives its process, and a URL with `{}` in place of a notebook's path."""
    [port] = free_ports(1)
    token = secrets.token_hex(24)
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", *_QUIET]
    with watchdog("kdrift-lab-", grace_seconds=_SHUTDOWN_SECONDS) as (config_folder, watch):
        _turn_off_announcements(config_folder)
        config_path = str(config_folder)
        if env.get("JUPYTER_CONFIG_PATH"):
            config_path = env["JUPYTER_CONFIG_PATH"] + os.pathsep + config_path
        # In its own process session, the server does not get Ctrl-C, and so does not ask for a confirmation.
        process = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder.absolute()}", *flags],
            env=env | {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_PATH": config_path},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            watch(process.pid)
            wait_for(lambda: _is_listening(process, port), "JupyterLab")
            yield process, f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}"
        finally:
            _shut_down(process)


def _turn_off_announcements(config_folder: Path) -> None:
    """Without this setting, JupyterLab asks whether to fetch its news."""
    page = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
    (config_folder / "labconfig").mkdir()
    (config_folder / "labconfig/page_config.json").write_text(json.dumps(page), encoding="utf-8")


def _is_listening(process: "subprocess.Popen[bytes]", port: int) -> bool:
    if process.poll() is not None:
        raise KdriftError("JupyterLab stopped as it started. Its own message is above.")
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _shut_down(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()  # On this signal, JupyterLab stops its kernels first.
    try:
        process.wait(_SHUTDOWN_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _stop(*_: object) -> None:
    for number in _STOP_SIGNALS:  # A second Ctrl-C must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _start_sandbox(stack: contextlib.ExitStack) -> dict[str, str]:
    """Returns the environment for the notebooks, which is empty if this platform has no control plane."""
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


def _has_display() -> bool:
    return sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ


def lab(context: str | None, *, browser: bool) -> int:
    """Runs until it is interrupted, and returns the exit code. With no `context`, it starts a sandbox."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        env = dict(os.environ)
        if context is not None:
            env["KDRIFT_CONTEXT"] = choose_context(None, context).name
        copy_notebooks(Path("notebooks"))
        if context is None:
            env = _start_sandbox(stack) or env
        process, url = stack.enter_context(jupyter(Path(), env))
        url = url.format("notebooks/drift.ipynb")
        print(f"\nOpen {url}\nCtrl-C stops everything.", flush=True)
        if browser and _has_display():  # With no display, Python would start a text browser in this terminal.
            webbrowser.open(url)
        return process.wait()
    return 0
