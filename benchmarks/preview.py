"""Times a preview that changes one of 100 HelmReleases, against flux-local: `python -m benchmarks.preview`."""

import base64
import contextlib
import gzip
import json
import statistics
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import yaml

from benchmarks.audit import timed
from benchmarks.gitops import apply, install
from benchmarks.workload import ref, url
from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.tools import fetch
from tests.gitops import FLUX, flux_source, kustomization, with_programs
from tests.harness import merged, obj

COUNT, ROUNDS = 100, 3
HERE = {"metadata": {"namespace": "default"}}
OURS = """
import kdrift_nb as kd
audit = kd.collect(kd.flux(repo=".", revision="HEAD")).audit()
assert "error" not in set(audit.resources["status"])
print(sorted(set(audit.drift.index.get_level_values("resource"))))
"""
CHANGED = ["deployment.apps/default/app-0-web", "helmrelease.helm.toolkit.fluxcd.io/default/app-0"]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def flux_local():
    """It needs a newer Python than kdrift-nb does, so it has an environment of its own."""
    programs = fetch("python 3.13.*", "pip") / "bin"
    if not (programs / "flux-local").exists():
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", "flux-local"], check=True)
    return programs / "flux-local"


def release(name, tag="1"):
    chart = {"spec": {"chart": "web", "version": "0.1.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
    spec = {"interval": "1m", "chart": chart, "values": {"image": {"tag": tag}}}
    return obj("HelmRelease", name, "helm.toolkit.fluxcd.io/v2", spec=spec, **HERE)


def set_status(sandbox, body, status):
    sandbox.request("PATCH", f"{url(body)}/status", {"status": status}, "application/merge-patch+json")


def reconcile(sandbox, owner, objects, revision):
    name = owner["metadata"]["name"]
    for body in objects:
        labels = {f"{FLUX}/name": name, f"{FLUX}/namespace": "default"}
        apply(sandbox, merged(body, {"metadata": {"labels": labels}}), "kustomize-controller")
    entries = [{"id": f"{at}_{own}_{gvk.group}_{gvk.kind}", "v": gvk.version} for gvk, at, own in map(ref, objects)]
    set_status(sandbox, owner, {"lastAppliedRevision": revision, "inventory": {"entries": entries}})


def install_release(sandbox, name, rendered):
    """`rendered` is helm's record of a release named app-name."""
    record = json.loads(rendered.replace("app-name", name))
    labels = {"helm.toolkit.fluxcd.io/name": name, "helm.toolkit.fluxcd.io/namespace": "default"}
    objects = [merged(body, {"metadata": {"labels": labels}}) for body in yaml.safe_load_all(record["manifest"])]
    record |= {"manifest": yaml.safe_dump_all(objects), "apply_method": "ssa"}
    for body in objects:
        apply(sandbox, merged(body, HERE), "helm-controller")
    stored = {"release": base64.b64encode(gzip.compress(json.dumps(record).encode())).decode()}
    metadata = {"namespace": "default", "labels": {"owner": "helm", "name": name, "status": "deployed"}}
    apply(sandbox, obj("Secret", f"sh.helm.release.v1.{name}.v1", stringData=stored, metadata=metadata))
    snapshot = {"name": name, "namespace": "default", "version": 1, "status": "deployed", "chartName": "web"}
    snapshot |= dict.fromkeys(("digest", "configDigest", "chartVersion"), "0.1.0")
    snapshot |= dict.fromkeys(("firstDeployed", "lastDeployed"), "2026-01-01T00:00:00Z")
    set_status(sandbox, release(name), {"history": [snapshot]})


def peak_megabytes(command, env):
    """Of the program and all that it starts, together. A page that several of them share counts once."""
    with psutil.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error):
                for member in (process, *process.children(recursive=True)):
                    with contextlib.suppress(psutil.Error):
                        total += member.memory_full_info().pss
            peak = max(peak, total)
            time.sleep(0.05)
    return peak / 1e6


def measure(sandbox, charts_url, *, has_own_kustomizations):
    env = {name: value for name, value in sandbox.environment().items() if name != "PYTHONDONTWRITEBYTECODE"}
    env |= {"PATH": with_programs(env["PATH"]), "XDG_CACHE_HOME": str(sandbox.home / "cache")}
    clone, names = sandbox.home / "git", [f"app-{number}" for number in range(COUNT)]

    def sh(script):
        return subprocess.check_output(["bash", "-ec", script], env=env, cwd=sandbox.home, text=True).strip()

    def write(path, *objects):
        (clone / path).parent.mkdir(parents=True, exist_ok=True)
        (clone / path).write_text(yaml.safe_dump_all(objects))

    def owner(name):
        return merged(kustomization(name, targetNamespace="default"), HERE)

    def file_of(name):
        return f"{name if has_own_kustomizations else 'root'}/{name}.yaml"

    install(sandbox, env)
    sh("helm create web && rm -r web/templates/tests && helm package web -d charts && helm repo index charts")
    rendered = sh("helm install app-name web -n default --set-string image.tag=1 --dry-run=client -o json")
    of_root = [merged(flux_source("HelmRepository", "charts", url=charts_url), HERE)]
    of_root += map(owner, names) if has_own_kustomizations else ()
    write("cluster/root.yaml", owner("root"))
    write("root/all.yaml", *of_root)
    for name in names:
        write(file_of(name), release(name))
    commit = "git -C git add -A && git -C git -c user.name=bench -c user.email=bench@bench.example commit -qm Change"
    revision = sh(f"git init -qb master git && {commit} && git clone -q git before && git -C git rev-parse HEAD")
    apply(sandbox, owner("root"))
    releases = [] if has_own_kustomizations else list(map(release, names))
    reconcile(sandbox, owner("root"), [*of_root, *releases], revision)
    for name in names:
        if has_own_kustomizations:
            reconcile(sandbox, owner(name), [release(name)], revision)
        install_release(sandbox, name, rendered)
    write(file_of(names[0]), release(names[0], "2"))
    sh(commit)

    peer = [flux_local(), "diff", "hr", "-A", "--path", "cluster", "--path-orig", "../before/cluster"]
    ours, times = [sys.executable, "-c", OURS], []
    with contextlib.chdir(clone):
        for _ in range(ROUNDS + 1):  # The first warms the caches.
            (theirs, shown), (own, output) = timed(peer, env, 0), timed(ours, env, 0)
            if "nginx:2" not in str(shown) or str(CHANGED) not in str(output):
                raise SystemExit(f"The changed objects were not found.\n{shown}\n{output}")
            times.append((own, theirs))
        memory = peak_megabytes(ours, env)
    own, theirs = map(statistics.median, zip(*times[1:], strict=True))
    layout = "a Kustomization for each" if has_own_kustomizations else "one Kustomization"
    print(
        f"{layout}: kd.flux {own:.1f} s and {memory:.0f} MB, flux-local {theirs:.1f} s: {own / theirs:.2f} of the peer"
    )


if __name__ == "__main__":
    for has_own in (False, True):
        with Sandbox(controllers=False, audit_policy=None) as sandbox:
            handler = partial(Quiet, directory=sandbox.home / "charts")
            with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                measure(sandbox, f"http://127.0.0.1:{server.server_port}", has_own_kustomizations=has_own)
                server.shutdown()
