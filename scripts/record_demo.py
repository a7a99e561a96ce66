"""Records the snapshots of `kd.demo()` from a sandbox, and the saved outputs of report.ipynb: `make demo`."""

import gzip
import os
import secrets
import time
from pathlib import Path

import nbclient
import nbformat

from kdrift_nb.api.snapshot import DEMO_LOG
from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.shop import Shop
from kdrift_nb.sources.inventory import inventory

ROOT = Path(__file__).absolute().parent.parent

if __name__ == "__main__":
    key = secrets.token_hex(32)  # One for all stages, so that their secrets compare. It is not kept.
    with Sandbox() as sandbox:
        shop = Shop(sandbox)
        for stage in shop.stages():
            time.sleep(2)  # Controllers settle, and the stages get different times.
            shop.snapshot(key).save(ROOT / f"kdrift_nb/snapshot/demo/{stage}.kdrift")
        shop.snapshot(key, inventory(all_namespaces=True)).save(ROOT / "kdrift_nb/snapshot/demo/inventory.kdrift")
        events = sandbox.audit_log.read_bytes().splitlines(keepends=True)
        DEMO_LOG.write_bytes(gzip.compress(b"".join(line for line in events if b"dryRun=" not in line), mtime=0))
        os.environ["PATH"] = sandbox.environment()["PATH"]
        shop.plan_snapshot().save(ROOT / "kdrift_nb/snapshot/demo/terraform.kdrift")
    report = ROOT / "notebooks/reports/report.ipynb"
    notebook = nbformat.read(report, as_version=4)
    nbclient.NotebookClient(notebook, store_widget_state=False, record_timing=False).execute()
    nbformat.write(notebook, report)
