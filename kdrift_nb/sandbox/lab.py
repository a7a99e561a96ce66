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

from kdrift_nb.api import starter
from kdrift_nb.api.project import FILE_NAME, nearest_file, project
from kdrift_nb.api.settings import PROJECT_VARIABLE
from kdrift_nb.api.snapshot import demo
from kdrift_nb.errors import KdriftError
from kdrift_nb.render.safe import one_line
from kdrift_nb.sandbox.control_plane import Sandbox, free_ports, wait_for
from kdrift_nb.sandbox.shop import Shop
from kdrift_nb.sandbox.tools import NoControlPlane
from kdrift_nb.sandbox.watchdog import watchdog

_SANDBOX_FOLDER = Path("kdrift-sandbox")
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_SHUTDOWN_SECONDS = 20
_QUIET = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.log_level=ERROR",
    "--ServerApp.log_level=ERROR",
]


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
    print(f"The shop's sources, its {FILE_NAME} and its rules are in {_SANDBOX_FOLDER}/.")
    return shop.as_project(_SANDBOX_FOLDER.absolute())


def _prepare(context: str | None, stack: contextlib.ExitStack) -> dict[str, str]:
    """Writes the files that are absent, and returns the environment for the notebooks."""
    env = dict(os.environ)
    if context is not None:
        env["KDRIFT_CONTEXT"] = context
    has_project = bool(env.get(PROJECT_VARIABLE) or nearest_file([Path.cwd()]))
    if context is not None and not has_project:
        files, note = starter.new_project({"context": context})
        starter.create_absent(Path(), files)
        print(one_line(f"Wrote {FILE_NAME}, for a first look at what is deployed. {note}".strip()))
    starter.create_absent(Path(), starter.notebook_files())
    if context is None and not has_project:
        return _start_sandbox(stack) or env
    print(repr(project(context=context)))
    return env


def _has_display() -> bool:
    return sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ


def lab(context: str | None, *, browser: bool) -> int:
    """Runs until it is interrupted, and returns the exit code. With no project or context, it starts a sandbox."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        env = _prepare(context, stack)
        process, url = stack.enter_context(jupyter(Path(), env))
        url = url.format("notebooks/drift.ipynb")
        print(f"\nOpen {url}\nCtrl-C stops everything.", flush=True)
        if browser and _has_display():  # With no display, Python would start a text browser in this terminal.
            webbrowser.open(url)
        return process.wait()
    return 0
