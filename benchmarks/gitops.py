"""Times an audit of 100 applications against rendering each and kubectl diff: `python -m benchmarks.gitops`."""

import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import yaml

from benchmarks.audit import PEERS, timed
from benchmarks.workload import ANY_EDIT, CRD, GROUP, ref, team, url
from kdrift_nb.sandbox.control_plane import Sandbox, wait_for
from tests.gitops import APPLICATION_CRD, FLUX, HERE, url_of, with_programs
from tests.harness import merged, obj

COUNT, ROUNDS = 100, 3
OURS = """
import json, sys
import kdrift_nb as kd
audit = kd.collect(getattr(kd, sys.argv[1])(namespace="default", repo=sys.argv[2])).audit()
assert "error" not in set(audit.resources["status"])
print(json.dumps(sorted(set(audit.drift.index.get_level_values("resource")))))
"""
# An Application is a folder, a kustomization or a chart in turn. Each form has its files, and its command.
FORMS = (
    ("all.yaml", {}, "cat {folder}/all.yaml"),
    ("all.yaml", {"kustomization.yaml": "resources: [all.yaml]"}, "kustomize build {folder}"),
    ("templates/all.yaml", {"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"}, "helm template app {folder}"),
)


def apply(sandbox, body, manager="bench"):
    return sandbox.request("PATCH", f"{url(body)}?fieldManager={manager}", body, "application/apply-patch+yaml")


def write_repository(folder, forms):
    """Each application is a namespace with 10 objects. Returns them by application, and the commit."""
    applications = {}
    for number in range(COUNT):
        objects = [body for _, body in team(number)]
        name, (file, others, _) = f"app-{number}", forms[number % len(forms)]
        applications[name] = [objects[0], *objects[5:15]]
        for path, text in (others | {file: yaml.safe_dump_all(applications[name])}).items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(text)
    script = "git init -q && git add -A && git -c user.name=bench -c user.email=bench@bench.example commit -qm Add"
    return applications, subprocess.check_output(
        f"{script} && git rev-parse HEAD", shell=True, cwd=folder, text=True
    ).strip()


def sync_with_argo(sandbox, name, objects, commit):
    for body in objects:
        apply(sandbox, body, "argocd-controller")
    source = {"repoURL": url_of("git"), "path": name}
    rows = [
        {**gvk._asdict(), "namespace": where, "name": own, "status": "Synced"} for gvk, where, own in map(ref, objects)
    ]
    spec = {"source": source, "destination": {"server": HERE}, "syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}
    status = {"resources": rows, "history": [{"source": source, "revision": commit}]}
    apply(
        sandbox,
        obj("Application", name, "argoproj.io/v1alpha1", metadata={"namespace": "default"}, spec=spec, status=status),
    )
    return FORMS[int(name.removeprefix("app-")) % len(FORMS)][2].format(folder=name)


def sync_with_flux(sandbox, name, objects, commit):
    labels = {"metadata": {"labels": {f"{FLUX}/name": name, f"{FLUX}/namespace": "default"}}}
    for body in objects:
        apply(sandbox, merged(body, labels), "kustomize-controller")
    spec = {"interval": "1m", "prune": True, "path": name, "sourceRef": {"kind": "GitRepository", "name": "git"}}
    kustomization = obj("Kustomization", name, f"{FLUX}/v1", metadata={"namespace": "default"}, spec=spec)
    apply(sandbox, kustomization)
    entries = [
        {"id": f"{where}_{own}_{gvk.group}_{gvk.kind}", "v": gvk.version} for gvk, where, own in map(ref, objects)
    ]
    status = {"lastAppliedRevision": f"main@sha1:{commit}", "inventory": {"entries": entries}}
    sandbox.request("PATCH", f"{url(kustomization)}/status", {"status": status}, "application/merge-patch+json")
    (sandbox.home / f"{name}.json").write_text(json.dumps(kustomization))
    return f"flux build kustomization {name} -n default --path {name} --kustomization-file ../{name}.json --dry-run"


def install(sandbox, env):
    bundle = yaml.load_all(timed(["flux", "install", "--export"], env, 0)[1], yaml.CSafeLoader)
    definitions = [CRD, APPLICATION_CRD, *(body for body in bundle if body and body["kind"] == CRD["kind"])]
    for body in definitions:
        apply(sandbox, body)
    paths = {f"apis/{group}" for group in (f"{GROUP}/v1", f"{FLUX}/v1", "source.toolkit.fluxcd.io/v1")}
    wait_for(lambda: paths <= sandbox.request("GET", "/openapi/v3")["paths"].keys(), "the CRDs")
    spec = {"url": url_of("git"), "interval": "1m"}
    apply(
        sandbox,
        obj("GitRepository", "git", "source.toolkit.fluxcd.io/v1", metadata={"namespace": "default"}, spec=spec),
    )


def measure(sandbox, tool, sync, forms):
    env = {name: value for name, value in sandbox.environment().items() if name != "PYTHONDONTWRITEBYTECODE"}
    env["PATH"] = with_programs(env["PATH"])
    install(sandbox, env)
    clone, rendered = sandbox.home / "git", sandbox.home / "rendered"
    applications, commit = write_repository(clone, forms)
    with ThreadPoolExecutor(8) as pool:
        commands = list(pool.map(lambda name: sync(sandbox, name, applications[name], commit), applications))
    edited = [objects[1] for objects in list(applications.values())[::5]]
    for body in edited:
        sandbox.request("PATCH", f"{url(body)}?fieldManager=kubectl-edit", ANY_EDIT, "application/merge-patch+json")
    rendered.mkdir()
    script = "\n".join(
        [f"cd {clone}", *(f"{command} > {rendered}/{number}.yaml" for number, command in enumerate(commands))]
    )
    renders, diffs, ours = [], [], []
    for _ in range(ROUNDS + 1):  # The first warms up.
        renders.append(timed(["bash", "-ec", script], env, 0)[0])
        diffs.append(timed([*PEERS["server-side"], str(rendered)], env, 1)[0])
        took, output = timed([sys.executable, "-c", OURS, tool, str(clone)], env, 0)
        ours.append(took)
        if json.loads(output) != sorted(str(ref(body)) for body in edited):
            raise SystemExit("The drifted resources are not exactly the edited ones.")
    render, diff, own = (statistics.median(times[1:]) for times in (renders, diffs, ours))
    ratio = own / (render + diff)
    print(f"kd.{tool}: {own:.1f} s. Rendering {render:.1f} s and kubectl diff {diff:.1f} s: {ratio:.2f} of the peer")


if __name__ == "__main__":
    for arguments in (("argocd", sync_with_argo, FORMS), ("flux", sync_with_flux, FORMS[:2])):
        with Sandbox(controllers=False, audit_policy=None) as sandbox:
            measure(sandbox, *arguments)
