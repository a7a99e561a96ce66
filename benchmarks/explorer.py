"""Times the explorer on 250,000 rows, in JupyterLab and Chromium: `python -m benchmarks.explorer`."""

import dataclasses
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

import kdrift_nb as kd
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import LiveMetadata, Location, Manager, Record, SourceKind
from kdrift_nb.sandbox.lab import jupyter
from kdrift_nb.snapshot.codec import encode

RESOURCES, KEYS = 10_000, 25
# The peer is the least that any widget can take: one line of HTML.
CELLS = [
    "import ipywidgets, kdrift_nb as kd\naudit = kd.load('big.kdrift').audit()\nprint(len(audit.drift), 'rows')",
    *["audit.explore()", "ipywidgets.HTML('<i class=peer>peer</i>')"] * 3,
]


def record(number):
    """The worst case: every row is drift."""
    ref = Ref(Gvk("", "v1", "ConfigMap"), f"team-{number // 50:03}", f"map-{number:05}")
    declared, live = ({"data": {f"key{n}": f"{side}-{number}-{n}" for n in range(KEYS)}} for side in ("old", "new"))
    held = {"f:data": {f"f:{key}": {} for key in live["data"]}}
    manager = Manager.of({"manager": f"tool-{number % 7}", "time": "2026-01-01T00:00:00Z", "fieldsV1": held})
    location = Location(SourceKind.OTHER, "generated")
    return encode(Record(ref, location, declared=declared, live=live, metadata=LiveMetadata((manager,))))


def timed(page, action, condition):
    start = time.perf_counter()
    action()
    page.wait_for_function(condition)
    return time.perf_counter() - start


def timed_ignore(page, explorer, number):
    """From the answer to its question until the count of ignored differences is painted."""
    explorer.locator("button[data-ignore]").first.click()
    reason = explorer.locator(".kd-question input").first
    reason.fill("Measured")
    counted = f"document.querySelector('.kd-explorer').textContent.includes('differences: {number} change')"
    return timed(page, lambda: reason.press("Enter"), counted)


def measure(page):
    def run_cell():
        page.keyboard.press("Shift+Enter")

    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-InputPrompt").first.click()
    timed(page, run_cell, "document.body.innerText.includes('250000 rows')")
    paints, peers = [], []
    for count in (1, 2, 3):
        paints.append(timed(page, run_cell, f"document.querySelectorAll('.kd-resource').length == {count}"))
        peers.append(timed(page, run_cell, f"document.querySelectorAll('.peer').length == {count}"))
    print(f"first paint {paints[0]:.2f} s, then {max(paints[1:]):.2f} s; a one-line widget {max(peers):.2f} s")
    explorer, shown = page.locator(".kd-explorer").first, "document.querySelector('.kd-resource').textContent"
    menu, search = explorer.locator("select").first, explorer.get_by_placeholder("Search", exact=True)
    everything = "document.querySelector('.kd-pager').textContent.includes('10,000 of')"
    numbers = range(11, 16)
    by_menu = [
        timed(page, lambda n=n: menu.select_option(f"team-0{n}"), f"{shown}.includes('m-0{n}')") for n in numbers
    ]
    timed(page, lambda: menu.select_option("All namespaces"), everything)
    by_text = [timed(page, lambda n=n: search.fill(f"new-{n}-"), f"{shown}.includes('map-000{n}')") for n in numbers]
    timed(page, lambda: search.fill(""), everything)
    ignores = [timed_ignore(page, explorer, number) for number in range(1, 6)]
    for name, times in (("filter by menu", by_menu), ("filter by text", by_text), ("Ignore", ignores)):
        print(f"{name}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        contents = dataclasses.replace(kd.demo().contents, lines=tuple(map(record, range(RESOURCES))))
        dataclasses.replace(kd.demo(), contents=contents).save(folder / "big.kdrift")
        cells, kernel = list(map(nbformat.v4.new_code_cell, CELLS)), {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), folder / "big.ipynb")
        with jupyter(folder, os.environ | {"JUPYTER_CONFIG_DIR": name}) as (_, url):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport={"width": 1280, "height": 6000})
            tab.set_default_timeout(120_000)
            tab.goto(url.format("big.ipynb"))
            measure(tab)
