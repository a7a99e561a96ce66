"""Times kdrift-nb and kubectl diff in turn, as whole processes: `python -m benchmarks.audit [SIZE ...]`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial

from benchmarks.workload import edit_again, fill, ref
from kdrift_nb.sandbox.control_plane import Sandbox

# For each way to deploy the workload, the kubectl diff that foretells the next such apply.
PEERS = {
    "server-side": ["kubectl", "diff", "--server-side", "--force-conflicts", "--concurrency=32", "-R", "-f"],
    "client-side": ["kubectl", "diff", "--concurrency=32", "-R", "-f"],
}
OURS = """
import json, re, sys
import kdrift_nb as kd
mode, path = sys.argv[1:3]
if mode in ("load", "load, fields"):
    snapshot = kd.load(path)
elif mode == "second look":
    snapshot = kd.collect(kd.manifests(path), digest_key="bench", previous=f"{path}.kdrift")
else:
    snapshot = kd.collect(kd.manifests(path), digest_key="bench" if sys.argv[3:] else None, compare=mode)
audit = snapshot.audit()
assert "error" not in set(audit.resources["status"])
fields = audit.fields if mode == "load, fields" else audit.drift
print(json.dumps({
    "drifted": sorted(set(audit.drift.index.get_level_values("resource"))),
    "rows": len(fields),
    "frame_mb": fields.memory_usage(deep=True).sum() / 1e6,
    "peak_mb": int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6,
}))
if sys.argv[3:]:
    snapshot.save(sys.argv[3])
"""


# As in a notebook: it takes a first look, and then a second for each line that it reads.
KERNEL = """
import json, sys, time
import kdrift_nb as kd
audit = kd.collect(kd.manifests(sys.argv[1])).audit()
print(flush=True)
for _ in sys.stdin:
    start = time.perf_counter()
    audit = kd.collect(kd.manifests(sys.argv[1]), previous=audit.snapshot).audit()
    print(json.dumps([time.perf_counter() - start, sorted(set(audit.drift.index.get_level_values(0)))]), flush=True)
"""


def timed(command, env, exit_code):
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode != exit_code:
        raise SystemExit(f"{command[0]} exited with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def measure(folder, tampered, peer, env, rounds, edit):
    """Prints the medians, and returns them. `edit` changes 20 of the tampered objects again."""
    env = {name: value for name, value in env.items() if name != "PYTHONDONTWRITEBYTECODE"}  # As once installed.
    saved, seconds, reports = f"{folder}.kdrift", defaultdict(list), {}
    timed([sys.executable, "-c", OURS, "auto", str(folder), saved], env, 0)  # Also warms the server up.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KERNEL, str(folder)], env=env, **pipes) as kernel:
        kernel.stdout.readline()
        for number in range(rounds):
            edit(number)
            seconds["kubectl diff"].append(timed([*peer, str(folder)], env, 1)[0])
            for mode in ("auto", "second look", "local", "load", "load, fields"):
                path = saved if mode.startswith("load") else folder
                took, output = timed([sys.executable, "-c", OURS, mode, str(path)], env, 0)
                seconds[mode].append(took)
                reports[mode] = json.loads(output)
            print(file=kernel.stdin, flush=True)
            took, drifted = json.loads(kernel.stdout.readline())
            seconds["in a kernel"].append(took)
            if drifted != tampered or any(report["drifted"] != tampered for report in reports.values()):
                raise SystemExit("The drifted resources are not exactly the tampered ones.")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        line = f"  {name:13}{median:7.2f} s ({min(seconds[name]):.2f} to {max(seconds[name]):.2f})"
        line += f"  {median / medians['kubectl diff']:.2f} of the peer"
        if report := reports.get(name):
            line += f", peak {report['peak_mb']:.0f} MB, {report['frame_mb']:.1f} MB in {report['rows']:,} rows"
        print(line, flush=True)
    return medians


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--deployed", action="append", choices=PEERS)
    args = parser.parse_args()
    for way in args.deployed or PEERS:
        results = []
        for size in args.sizes:
            with Sandbox(controllers=False, audit_policy=None) as sandbox:
                folder = sandbox.home / "workload"
                edited = fill(sandbox, folder, size, client_side=way == "client-side")
                print(f"{size:,} objects, applied {way}, {len(edited)} edited by hand", flush=True)
                keys, edit = sorted(map(str, map(ref, edited))), partial(edit_again, sandbox, edited[:20])
                results.append(measure(folder, keys, PEERS[way], sandbox.environment(), args.rounds, edit))
        if len(results) > 1:
            growth = results[-1]["auto"] / results[0]["auto"]
            print(f"{args.sizes[-1] / args.sizes[0]:g} times the objects took {growth:.1f} times as long.")
