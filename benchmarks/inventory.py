"""Times an inventory against kubectl get, and the reader of audit logs against jq: `python -m benchmarks.inventory`."""

import json
import statistics
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.audit import timed
from benchmarks.workload import fill
from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.tools import fetch

SIZE, ROUNDS, LOG_BYTES = 10_000, 3, 10**9
PEAK = "int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) * 1024 // 10**6"
INVENTORY = (
    f"import re, kdrift_nb as kd; print(len(kd.collect(kd.inventory(all_namespaces=True)).audit().inventory), {PEAK})"
)
LOG = f"import re, sys, kdrift_nb as kd; print(len(kd.audit_log(sys.argv[1])), {PEAK})"


def inventory(sandbox):
    fill(sandbox, sandbox.home / "workload", SIZE)
    names = sandbox.run("kubectl", "api-resources", "--verbs=list,delete", "-o", "name").split()
    kinds = ",".join(name for name in names if not name.startswith(("events", "leases")))
    env, ours, peers = sandbox.environment(), [], []
    for _ in range(ROUNDS):
        took, listed = timed(["kubectl", "get", kinds, "-A", "-o", "json"], env, 0)
        peers.append(took)
        took, output = timed([sys.executable, "-c", INVENTORY], env, 0)
        ours.append(took)
        count, peak = map(int, output.split())
        if count != len(json.loads(listed)["items"]):
            raise SystemExit("The inventory and kubectl have different numbers of objects.")
    own, peer = statistics.median(ours), statistics.median(peers)
    print(f"{count:,} objects: {own:.1f} s, kubectl get {peer:.1f} s, {own / peer:.2f} of the peer, peak {peak} MB")


def write_log(file, sample):
    """The worst case: every event is a write, to one of 50,000 objects."""
    start, number = datetime(2026, 1, 1, tzinfo=UTC), 0
    with file.open("w") as opened:
        while opened.tell() < LOG_BYTES:
            for _ in range(1000):
                number += 1
                target = sample["objectRef"] | {"name": f"object-{number % 50_000}"}
                time = (start + timedelta(milliseconds=number)).isoformat()
                print(json.dumps(sample | {"objectRef": target, "stageTimestamp": time}), file=opened)


def log(sample):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "audit.log")
        write_log(file, sample)
        peer, _ = timed([fetch("jq") / "bin/jq", "-r", ".user.username", file], None, 0)
        own, output = timed([sys.executable, "-c", LOG, file], None, 0)
    count, peak = map(int, output.split())
    print(f"1 GB of log, {count:,} writes: {own:.1f} s, jq {peer:.1f} s, {own / peer:.2f} of the peer, peak {peak} MB")


if __name__ == "__main__":
    with Sandbox(controllers=False) as sandbox:
        inventory(sandbox)
        event = json.loads(sandbox.audit_log.read_text().splitlines()[-1])
    log(event)
