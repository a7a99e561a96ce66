"""The peak memory of an audit of fifty objects of 1 MB, with every report: `python -m benchmarks.memory`."""

import base64
import random
import sys

import yaml

from benchmarks.audit import timed
from benchmarks.inventory import PEAK
from benchmarks.workload import url
from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import obj

COUNT, LINES = 50, 15_000
OURS = f"""
import re, sys, kdrift_nb as kd
snapshot = kd.collect(kd.manifests(sys.argv[1]))
audit = snapshot.audit()
assert len(audit.drift) == {COUNT}, audit
snapshot.save(sys.argv[1] + ".kdrift")
for report in (audit.to_html, audit.to_markdown, audit.to_junit, audit.to_sarif, audit.report):
    report()
print({PEAK}, len(audit.to_json()) // 10**6, {PEAK})
"""


def text(number, separator):
    rng = random.Random(number)
    return separator.join(rng.randbytes(32).hex() for _ in range(LINES))


def encoded(value):
    return base64.b64encode(value.encode()).decode()


def measure(sandbox, name, kind, separator):
    """Each object has one value, to whose end somebody has added."""
    folder, stored = sandbox.home / name, encoded if kind == "Secret" else str
    folder.mkdir()
    for number in range(COUNT):
        value = text(number, separator)
        body = obj(kind, f"{name}-{number}", metadata={"namespace": "default"}, data={"it": stored(value)})
        (folder / f"{number}.yaml").write_text(yaml.dump(body, Dumper=yaml.CSafeDumper))
        sandbox.request("PATCH", f"{url(body)}?fieldManager=deployer", body, "application/apply-patch+yaml")
        edit = {"data": {"it": stored(f"{value}{separator}more")}}
        sandbox.request("PATCH", f"{url(body)}?fieldManager=kubectl-edit", edit, "application/merge-patch+json")
    took, output = timed([sys.executable, "-c", OURS, str(folder)], sandbox.environment(), 0)
    peak, size, with_json = output.split()
    print(f"{COUNT} {kind}s of 1 MB, in {LINES if separator else 1:,} lines: {took:.0f} s, peak {peak} MB", end="")
    print(f", and {with_json} MB with a JSON report of {size} MB", flush=True)


if __name__ == "__main__":
    for arguments in (("blob", "Secret", ""), ("text", "ConfigMap", "\n"), ("lines", "Secret", "\n")):
        with Sandbox(controllers=False, audit_policy=None) as sandbox:
            measure(sandbox, *arguments)
