"""Times kdrift-nb and kubectl diff in turn, as whole processes: `python -m benchmarks.audit [SIZE ...]`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict

from benchmarks.workload import fill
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
snapshot = kd.load(path) if mode == "load" else kd.collect(kd.manifests(path), compare=mode)
audit = snapshot.audit()
assert "error" not in set(audit.resources["status"])
fields = audit.fields
print(json.dumps({
    "drifted": sorted(set(audit.drift.index.get_level_values("resource"))),
    "rows": len(fields),
    "frame_mb": fields.memory_usage(deep=True).sum() / 1e6,
    "peak_mb": int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6,
}))
if sys.argv[3:]:
    snapshot.save(sys.argv[3])
"""


def timed(command, env, exit_code):
    start = time.perf_counter()
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode != exit_code:
        raise SystemExit(f"{command[0]} exited with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def measure(folder, tampered, peer, env, rounds):
    """Prints the medians, and returns them."""
    env = {name: value for name, value in env.items() if name != "PYTHONDONTWRITEBYTECODE"}  # As once installed.
    saved, seconds, reports = f"{folder}.kdrift", defaultdict(list), {}
    timed([sys.executable, "-c", OURS, "auto", str(folder), saved], env, 0)  # Also warms the server up.
    for _ in range(rounds):
        seconds["kubectl diff"].append(timed([*peer, str(folder)], env, 1)[0])
        for mode, path in (("auto", folder), ("local", folder), ("load", saved)):
            took, output = timed([sys.executable, "-c", OURS, mode, str(path)], env, 0)
            seconds[mode].append(took)
            reports[mode] = json.loads(output)
            if reports[mode]["drifted"] != tampered:
                raise SystemExit(f"{mode}: the drifted resources are not exactly the tampered ones")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        line = f"  {name:13}{median:7.2f} s ({min(seconds[name]):.2f} to {max(seconds[name]):.2f})"
        if report := reports.get(name):
            line += f"  {median / medians['kubectl diff']:.2f} of the peer, peak {report['peak_mb']:.0f} MB"
            line += f", fields {report['frame_mb']:.1f} MB in {report['rows']:,} rows"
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
            with Sandbox(controllers=False, flags=()) as sandbox:
                folder = sandbox.home / "workload"
                edited = fill(sandbox, folder, size, client_side=way == "client-side")
                print(f"{size:,} objects, applied {way}, {len(edited)} edited by hand", flush=True)
                results.append(measure(folder, edited, PEERS[way], sandbox.environment(), args.rounds))
        if len(results) > 1:
            growth = results[-1]["auto"] / results[0]["auto"]
            print(f"{args.sizes[-1] / args.sizes[0]:g} times the objects took {growth:.1f} times as long.")
