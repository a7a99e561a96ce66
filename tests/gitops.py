"""Stands in for the controllers of Argo CD and Flux, which tests cannot run.

It deploys with kubectl under their manager names, and writes the status that they would. Flux's objects come from the
real `flux build`.
"""

import functools
import json
import os
import shutil
import subprocess

import pytest
import yaml

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import wait_for
from kdrift_nb.sandbox.tools import fetch
from tests.harness import drift, merged, obj, verdicts

ARGO = "argocd.argoproj.io"
FLUX = "kustomize.toolkit.fluxcd.io"
HERE = "https://kubernetes.default.svc"
GIT = {"kind": "GitRepository", "name": "git"}
PRUNE = {"automated": {"prune": True}}
_PACKAGES = ("flux 2.8.*", "kustomize", "kubernetes-helm 4.*")
_FLUX_KINDS = (
    "GitRepository",
    "OCIRepository",
    "HelmRepository",
    "HelmChart",
    "ExternalArtifact",
    "Kustomization",
    "HelmRelease",
)
_ANY_FIELDS = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}


def _definition(group, version, kind):
    """Of a kind that takes any fields."""
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": _ANY_FIELDS}],
    }
    return obj("CustomResourceDefinition", f"{plural}.{group}", "apiextensions.k8s.io/v1", spec=spec)


APPLICATION_CRD = _definition("argoproj.io", "v1alpha1", "Application")
_SET_CRD = _definition("argoproj.io", "v1alpha1", "ApplicationSet")
_GENERATOR_CRD = _definition("source.extensions.fluxcd.io", "v1beta1", "ArtifactGenerator")


def annotated(body, key, value):
    return merged(body, {"metadata": {"annotations": {key: value}}})


def url_of(folder):
    return f"https://git.test.example/team/{folder}.git"


def with_programs(path):
    """A PATH that starts with flux, kustomize and helm."""
    return os.pathsep.join([*(str(fetch(package) / "bin") for package in _PACKAGES), path])


def commit(space, folder="git"):
    """Commits all in a clone, which it makes if need be. Returns the commit."""
    if not (space.folder / folder / ".git").exists():
        space.sh(f"git init -q -b main {folder} && git -C {folder} remote add origin {url_of(folder)}")
    return space.sh(f"""
        cd {folder}
        export GIT_CONFIG_GLOBAL=/dev/null
        git add --all
        git -c user.name=test -c user.email=test@test.example commit -q --allow-empty -m Change
        git rev-parse HEAD""").strip()


def _install(space, definitions):
    def absent():
        kinds = [
            (body, body["spec"], one["name"])
            for body in definitions
            for one in body["spec"]["versions"]
            if one["storage"]
        ]
        return [
            body
            for body, spec, version in kinds
            if not space.direct.serves(f"{spec['group']}/{version}", spec["names"]["kind"])
        ]

    space.provide(*absent())
    wait_for(lambda: not absent(), "the CRDs")


@functools.cache
def _flux_definitions():
    command = [fetch(_PACKAGES[0]) / "bin/flux", "install", "--export"]
    bundle = yaml.load_all(subprocess.run(command, capture_output=True, check=True).stdout, yaml.CSafeLoader)
    definitions = [body for body in bundle if body and body["kind"] == "CustomResourceDefinition"]
    return [_GENERATOR_CRD, *(one for one in definitions if one["spec"]["names"]["kind"] in _FLUX_KINDS)]


@pytest.fixture(scope="module")
def without_leftover_kinds(sandbox):
    """Other tests take a first look at the same cluster."""
    yield
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

    def names():
        found = (body["metadata"]["name"] for body in sandbox.request("GET", path)["items"])
        return [name for name in found if name.endswith(("argoproj.io", "fluxcd.io"))]

    for name in names():
        sandbox.request("DELETE", f"{path}/{name}")
    wait_for(lambda: not names(), "the CRDs to go")  # The next module could else take one that is going for its own.


@pytest.fixture
def argo(space, monkeypatch, without_leftover_kinds):
    space.env["PATH"] = with_programs(space.env["PATH"])
    monkeypatch.setenv("PATH", space.env["PATH"])
    _install(space, [APPLICATION_CRD, _SET_CRD])
    return Argo(space)


@pytest.fixture
def flux(space, monkeypatch, without_leftover_kinds):
    space.env["PATH"] = with_programs(space.env["PATH"])
    monkeypatch.setenv("PATH", space.env["PATH"])
    _install(space, _flux_definitions())
    return Flux(space)


def application(name="child", **spec):
    source = {"repoURL": url_of("git"), "targetRevision": "main", "path": "child"}
    spec = merged({"source": source, "destination": {"server": HERE, "namespace": "$NS"}}, spec)
    return obj("Application", name, "argoproj.io/v1alpha1", spec=spec)


def kustomization(name="child", **spec):
    spec = {"interval": "1m", "prune": True, "path": name, "sourceRef": GIT, "targetNamespace": "$NS"} | spec
    return obj("Kustomization", name, f"{FLUX}/v1", spec=spec)


def flux_source(kind, name, **spec):
    return obj(kind, name, "source.toolkit.fluxcd.io/v1", spec={"interval": "1m"} | spec)


class Argo:
    def __init__(self, space):
        self.space = space

    def push(self, *objects, path="app"):
        """Commits these objects as the folder's only file."""
        self.space.write(f"git/{path}/all.yaml", "\n---\n".join(map(json.dumps, objects)))
        return commit(self.space)

    def deploy(self, *objects, options=(), **spec):
        self.push(*objects)
        self.sync(*objects, options=options, **spec)

    def sync(self, *objects, name="app", source=None, options=(), status=None, **spec):
        """Syncs the clone's HEAD, which is to render as these objects."""
        space, revision = self.space, self.space.sh("git -C git rev-parse HEAD").strip()
        source = {"repoURL": url_of("git"), "targetRevision": "main", "path": "app"} | (source or {})
        for body in objects:
            self.send(body, name, options)
        rows = [self.row(body) for body in objects]
        revision = source["targetRevision"] if "chart" in source else revision
        synced = {"source": source, "revision": revision}
        base = {"source": source, "destination": {"server": HERE, "namespace": space.name}}
        status = {
            "resources": rows,
            "history": [synced],
            "sync": {"comparedTo": base, "revision": revision},
            "operationState": {"phase": "Succeeded"},
        } | (status or {})
        spec = merged(base | {"syncPolicy": {"syncOptions": list(options)}}, spec)
        space.provide(obj("Application", name, "argoproj.io/v1alpha1", spec=spec, status=status))

    def row(self, body, **more):
        group, _, version = body["apiVersion"].rpartition("/")
        found = {"group": group, "version": version, "kind": body["kind"], "name": body["metadata"]["name"]}
        is_hook = f"{ARGO}/hook" in body["metadata"].get("annotations", {})
        state = {"hook": True, "requiresPruning": True} if is_hook else {"status": "Synced"}
        return found | {"namespace": self.space.name} | state | more

    def send(self, body, name="app", options=()):
        space, row = self.space, self.row(body)
        marked = annotated(
            body, f"{ARGO}/tracking-id", f"{name}:{row['group']}/{row['kind']}:{space.name}/{row['name']}"
        )
        if row.get("hook"):
            marked["metadata"]["finalizers"] = [f"{ARGO}/hook-finalizer"]
        space.write("sent.json", [marked])
        if "Replace=true" in options:
            verb = "replace" if space.sh("kubectl get -f sent.json --ignore-not-found") else "create"
            space.sh(f"kubectl {verb} -f sent.json --field-manager=argocd-application-controller")
        else:
            mode = "--server-side --force-conflicts " if "ServerSideApply=true" in options else ""
            space.send("sent.json", [marked], f"kubectl apply {mode}--field-manager=argocd-controller -f")
        if row.get("hook"):
            space.patch("-f sent.json", {"metadata": {"finalizers": None}}, "argocd-application-controller")

    def audit(self, name="app", repo="git", **options):
        return kd.collect(kd.argocd(name, self.space.name, repo=repo, **options)).audit()


class Flux:
    def __init__(self, space):
        self.space = space

    def push(self, *objects, path="app"):
        self.space.write(f"git/{path}/all.yaml", "\n---\n".join(map(json.dumps, objects)))
        return commit(self.space)

    def declare(self, name="app", repository=None, **spec):
        source_ref = {"kind": "GitRepository", "name": "git"}
        spec = {"interval": "1m", "prune": True, "path": name, "sourceRef": source_ref, "targetNamespace": "$NS"} | spec
        source = {"url": url_of("git"), "interval": "1m"} | (repository or {})
        self.space.provide(
            obj("GitRepository", "git", "source.toolkit.fluxcd.io/v1", spec=source),
            obj(
                "Kustomization",
                name,
                f"{FLUX}/v1",
                spec={key: value for key, value in spec.items() if value is not None},
            ),
        )

    def run(self, verb, name="app", flags=""):
        """The real flux, on a copy of the work tree. It reads the Kustomization and its variables from the cluster."""
        shutil.rmtree(self.space.folder / "copy", ignore_errors=True)
        shutil.copytree(self.space.folder / "git", self.space.folder / "copy", ignore=shutil.ignore_patterns(".git"))
        return self.space.sh(f"flux {verb} kustomization {name} -n $NS --path copy/{name} {flags}", check=False)

    def reconcile(self, name="app", flags="", **spec):
        """Applies what `flux build` makes of HEAD. It prunes nothing."""
        self.declare(name, **spec)
        built = self.run("build", name, flags)
        assert built.returncode == 0, built.stderr
        objects = list(filter(None, yaml.safe_load_all(built.stdout)))
        self.space.deploy(
            *objects, how="kubectl apply --server-side --force-conflicts --field-manager=kustomize-controller -f"
        )
        entries = []
        for body in objects:
            group, _, version = body["apiVersion"].rpartition("/")
            parts = (body["metadata"].get("namespace", ""), body["metadata"]["name"], group, body["kind"])
            entries.append({"id": "_".join(parts).replace(":", "__"), "v": version})
        self.applied(name, entries)

    def applied(self, name="app", entries=()):
        revision = "main@sha1:" + self.space.sh("git -C git rev-parse HEAD").strip()
        status = {"lastAppliedRevision": revision, "lastAttemptedRevision": revision, "inventory": {"entries": entries}}
        self.space.patch(f"kustomization/{name} --subresource=status", {"status": status}, "kustomize-controller")

    def fetched(self):
        """The GitRepository has an artifact of HEAD."""
        revision = "main@sha1:" + self.space.sh("git -C git rev-parse HEAD").strip()
        artifact = {"revision": revision, "path": "a", "url": "a", "digest": "sha256:" + "0" * 64}
        status = {"artifact": artifact | {"lastUpdateTime": "2026-01-01T00:00:00Z"}}
        self.space.patch("gitrepository/git --subresource=status", {"status": status}, "source-controller")

    def report(self, target, reason, message="", status="False", condition="Ready"):
        """Gives an object this one condition."""
        found = {"type": condition, "status": status, "reason": reason, "message": message}
        conditions = [found | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
        self.space.patch(f"{target} --subresource=status", {"status": {"conditions": conditions}}, "controller")

    def deploy(self, *objects, **spec):
        self.push(*objects)
        self.reconcile(**spec)

    def release(self, values=None, chart=None, **spec):
        """Installs the chart in git/chart as helm-controller does, which adds its labels before Helm records it."""
        space = self.space
        source_ref = {"kind": "GitRepository", "name": "git"}
        chart = {"spec": {"chart": "./chart", "sourceRef": source_ref} | (chart or {})}
        space.provide(
            obj("GitRepository", "git", "source.toolkit.fluxcd.io/v1", spec={"url": url_of("git"), "interval": "1m"}),
            obj(
                "HelmRelease",
                "app",
                "helm.toolkit.fluxcd.io/v2",
                spec={"interval": "1m", "chart": chart, "values": values or {}} | spec,
            ),
        )
        self.install(values)

    def install(self, values=None, chart="git/chart", **history):
        """For the HelmRelease app, which is in the cluster already."""
        space = self.space
        space.write("values.json", [values or {}])
        shutil.copy(shutil.which("helm", path=space.env["PATH"]), space.folder / "helm-controller")
        space.sh(f"./helm-controller install app {chart} -f values.json")
        digest, now = "sha256:" + "0" * 64, "2026-01-01T00:00:00Z"
        snapshot = {"name": "app", "namespace": space.name, "version": 1, "status": "deployed", "digest": digest}
        snapshot |= {"configDigest": digest, "chartName": "demo", "chartVersion": "0.1.0"}
        snapshot |= {"firstDeployed": now, "lastDeployed": now} | history
        space.patch("helmrelease/app --subresource=status", {"status": {"history": [snapshot]}}, "helm-controller")

    def audit(self, name="app", repo="git", **options):
        return kd.collect(kd.flux(name, self.space.name, repo=repo, **options)).audit()


def errors(audit):
    """Each error row's message, by the resource's name."""
    failed = audit.resources[audit.resources["status"] == "error"]
    return dict(zip(failed["name"], failed["error"], strict=True))


def changes(audit):
    """The action on each resource that has one, by its name. There must be no error."""
    assert errors(audit) == {}
    return {name: action for name, (_, action) in verdicts(audit).items() if action not in ("none", "unknown")}


def declared(audit, path):
    """The declared value of the one drifted field at this path."""
    return drift(audit, "declared")[path]


def data_of(audit, name):
    """The declared data of the object of this name."""
    return next(record.declared["data"] for record in audit.snapshot.contents.records() if record.ref.name == name)
