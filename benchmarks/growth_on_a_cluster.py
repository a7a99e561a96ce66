"""The rows of the growth table that need a cluster. Each size of each row gets a namespace in one sandbox."""

import atexit
import json
import os
import subprocess
from functools import cache

import kdrift_nb as kd
from benchmarks.gitops import apply, install
from benchmarks.growth_cases import case
from benchmarks.preview import install_release, reconcile, release
from kdrift_nb.sandbox.control_plane import Sandbox
from tests.gitops import HERE, kustomization, url_of, with_programs
from tests.harness import config_map, merged, obj

COMMIT = "git add -A; git -c user.name=bench -c user.email=bench@bench.example commit -qm Change; git rev-parse HEAD"


@cache
def sandbox():
    started = Sandbox(controllers=False, audit_policy=None).__enter__()
    atexit.register(started.__exit__, None, None, None)
    os.environ.update(started.environment())
    os.environ["PATH"] = with_programs(os.environ["PATH"])
    install(started, os.environ)
    return started


class Place:
    """A namespace, and a clone."""

    def __init__(self, name):
        self.name, self.folder = name, sandbox().home / name
        apply(sandbox(), obj("Namespace", name))
        self.folder.mkdir()
        self.sh("git init -qb master")

    def sh(self, script):
        return subprocess.check_output(["bash", "-ec", script], cwd=self.folder, text=True).strip()

    def placed(self, body):
        return merged(body, {"metadata": {"namespace": self.name}})

    def write(self, path, body):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(json.dumps(body))


def audit(*sources, status):
    def work():
        found = kd.collect(*sources).audit()
        assert found.status == status, found.to_text()

    return work


@cache
def argo_applications(size):
    """The repository has every folder from the start, and a commit for each application."""
    place = Place(f"argo-{size}")
    bodies = {f"app-{number}": place.placed(config_map(f"app-{number}", a="1")) for number in range(size)}
    for name, body in bodies.items():
        place.write(f"apps/{name}/map.json", body)
    for name, body in bodies.items():
        source, commit = (
            {"repoURL": url_of("git"), "path": f"apps/{name}"},
            place.sh(f"date > apps/{name}/note; {COMMIT}"),
        )
        spec = {"source": source, "destination": {"server": HERE}}
        row = {"version": "v1", "kind": "ConfigMap", "namespace": place.name, "name": name, "status": "Synced"}
        status = {"resources": [row], "history": [{"source": source, "revision": commit}]}
        apply(sandbox(), body, "argocd-controller")
        apply(sandbox(), place.placed(obj("Application", name, "argoproj.io/v1alpha1", spec=spec, status=status)))
    place.write("apps/app-0/map.json", place.placed(config_map("app-0", a="2")))
    place.sh(COMMIT)
    return place


@case("{} Argo CD applications, each synced at its own commit", 30)
def at_own_commits(size):
    place = argo_applications(size)
    return audit(kd.argocd(namespace=place.name, repo=place.folder), status="in-sync")


@case("a preview of {} Argo CD applications, each synced at its own commit", 30)
def previewed_at_own_commits(size):
    place = argo_applications(size)
    return audit(kd.argocd(namespace=place.name, repo=place.folder, revision="HEAD"), status="drifted")


@case("a Flux preview beside {} HelmReleases", 10)
@cache
def flux_preview(size):
    """They are in the namespace `default`, so the larger size adds to those of the smaller."""
    place, here = Place(f"flux-{size}"), {"metadata": {"namespace": "default"}}
    root = merged(kustomization("root", targetNamespace="default"), here)
    place.sh("rm -rf ../web && helm create ../web && rm -r ../web/templates/tests")
    rendered = place.sh("helm install app-name ../web -n default --set-string image.tag=1 --dry-run=client -o json")
    bodies = [merged(config_map(a="1"), here), *(release(f"app-{number}") for number in range(size))]
    for number, body in enumerate(bodies):
        place.write(f"root/{number}.yaml", body)
    apply(sandbox(), root)
    reconcile(sandbox(), root, bodies, place.sh(COMMIT))
    for number in range(size):
        install_release(sandbox(), f"app-{number}", rendered)
    place.write("root/0.yaml", config_map(a="2"))
    place.sh(COMMIT)
    return audit(kd.flux(namespace="default", repo=place.folder, revision="HEAD"), status="drifted")


@case("a Helm upgrade of {} objects and as many hooks", 10)
@cache
def helm_upgrade(size):
    place = Place(f"helm-{size}")
    place.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "it", "version": "1.0.0"})
    hook = {"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}}
    for number in range(size):
        place.write(f"chart/templates/{number}.yaml", config_map(f"map-{number}", a="{{ .Values.a }}"))
        place.write(f"chart/templates/hook-{number}.yaml", merged(config_map(f"hook-{number}"), hook))
    place.sh(f"helm install it chart -n {place.name} --set a=1")
    return audit(kd.helm("it", namespace=place.name, chart=place.folder / "chart", values={"a": "2"}), status="drifted")


@case("a Terraform plan that deletes {} objects, each with a dependant", 30)
@cache
def terraform_plan(size):
    place, changes = Place(f"plan-{size}"), []
    for number in range(size):
        body = place.placed(config_map(f"owner-{number}", a="1"))
        uid = apply(sandbox(), body, "Terraform")["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": f"owner-{number}", "uid": uid}
        apply(sandbox(), place.placed(merged(config_map(f"part-{number}"), {"metadata": {"ownerReferences": [owner]}})))
        resource = {"address": f"kubernetes_manifest.r{number}", "mode": "managed", "type": "kubernetes_manifest"}
        change = {"actions": ["delete"], "before": {"manifest": body}, "after": None}
        changes.append(resource | {"name": f"r{number}", "change": change})
    place.write("plan.json", {"format_version": "1.2", "planned_values": {}, "resource_changes": changes})
    return audit(kd.terraform(place.folder / "plan.json"), status="drifted")
