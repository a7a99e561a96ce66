"""Headless Chromium, and `kdrift-nb lab` as a process."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import psutil
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@contextlib.contextmanager
def browser_page():
    """A page that may reach only loopback."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-component-update"]
        )
        found = browser.new_page(viewport={"width": 1280, "height": 3000})
        found.set_default_timeout(60_000)
        outside = []
        found.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield found
        browser.close()
    assert outside == []


@contextlib.contextmanager
def running_lab(folder, *arguments, stop=signal.SIGTERM):
    """Gives the URL and what was printed. Afterwards none of its processes and temporary folders may be left."""
    (folder / "tmp").mkdir()
    homes = {name: str(folder / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    command = [sys.executable, "-m", "kdrift_nb", "lab", "--no-browser", *arguments]
    env = os.environ | homes | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = []
            for line in process.stdout:
                printed.append(line)
                if line.startswith("Open "):
                    break
            yield printed[-1].split()[1], "".join(printed)
        finally:
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(stop)
            process.wait(60)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 0)
    assert psutil.wait_procs(children, timeout=40)[1] == []
    assert not list((folder / "tmp").glob("kdrift-*"))


def run_all(page, url):
    page.goto(url)
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()


def lines_in(locator):
    """How many lines an element's text takes."""
    script = """element => {
      const range = document.createRange();
      range.selectNodeContents(element);
      return new Set([...range.getClientRects()].map(box => Math.round(box.top / 5))).size;
    }"""
    return locator.evaluate(script)
