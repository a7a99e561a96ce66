"""A hub's applications, audited on the clusters that they deploy to."""

import base64

import pytest
import yaml

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.sandbox.control_plane import Sandbox
from tests.gitops import ARGO, FLUX, HERE, PRUNE, annotated, application, changes, errors
from tests.harness import config_map, merged, obj, verdicts

RED, BLUE = config_map(colour="red"), config_map(colour="blue")
EDGE = "https://edge.test.example"
FINALIZER = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}


@pytest.fixture(scope="module")
def spoke():
    with Sandbox(controllers=False, audit_policy=None) as running:
        yield running


@pytest.fixture
def on_spoke(space, spoke, monkeypatch):
    """The kubeconfig has the contexts hub and edge. Returns a function that applies an object on the edge."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "edge",
        "clusters": [],
        "users": [],
        "contexts": [],
    }
    for name, file in (("hub", space.kubeconfig("auditor")), ("edge", spoke.environment()["KUBECONFIG"])):
        own = yaml.safe_load(space.sh(f"kubectl config view --raw --minify --flatten --kubeconfig {file}"))
        for section in ("cluster", "user"):
            config[f"{section}s"].append(own[f"{section}s"][0] | {"name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name, "namespace": space.name}})
    space.write("both.yaml", [config])
    monkeypatch.setenv("KUBECONFIG", str(space.folder / "both.yaml"))
    spoke.request("POST", "/api/v1/namespaces", obj("Namespace", space.name))

    def apply(body, manager):
        path = f"/api/v1/namespaces/{space.name}/configmaps/{body['metadata']['name']}?fieldManager={manager}"
        spoke.request("PATCH", path, body, "application/apply-patch+yaml")

    return apply


def register(space, name, server):
    data = {key: base64.b64encode(text.encode()).decode() for key, text in {"name": name, "server": server}.items()}
    space.provide(obj("Secret", name, data=data, metadata={"labels": {f"{ARGO}/secret-type": "cluster"}}))


@pytest.fixture
def child(space, argo, on_spoke):
    """On the hub, the Application app declares this one, which deploys RED to the edge."""
    body = merged(
        application(destination={"server": EDGE}, syncPolicy={"syncOptions": ["ServerSideApply=true"]}), FINALIZER
    )
    register(space, "edge", EDGE)
    argo.push(RED, path="child")
    argo.push(body, config_map("of-hub"))
    argo.sync(name="child", status={"resources": [argo.row(RED)]}, **body["spec"])
    argo.sync(body, config_map("of-hub"), syncPolicy=PRUNE)
    on_spoke(annotated(RED, f"{ARGO}/tracking-id", f"child:/ConfigMap:{space.name}/it"), "argocd-controller")
    yield body
    space.patch("application/child", {"metadata": {"finalizers": None}})


def audit(space, context, call=kd.argocd, **options):
    return kd.collect(call(None, space.name, repo="git", **options), context=context).audit()


def test_each_cluster_gets_its_own_applications(space, child):
    assert "--destination in-cluster" in errors(audit(space, "hub"))["child"]
    for options in ({"destination": "in-cluster"}, {"hub": "hub"}):
        assert verdicts(audit(space, "hub", **options)) == dict.fromkeys(("child", "of-hub"), ("in-sync", "none"))
    for destination in (None, "edge", f"{EDGE}/"):
        assert verdicts(audit(space, "edge", hub="hub", destination=destination)) == {"it": ("in-sync", "none")}
    [message] = errors(audit(space, "edge", hub="hub", destination="egde")).values()
    assert f"They deploy to edge, {EDGE}" in message
    assert (
        main(["audit", "--argocd", "-n", space.name, "--git-repo", "git", "--hub", "hub", "--destination", "edge"]) == 0
    )


def test_a_preview_takes_the_settings_from_the_hubs_parent(space, argo, child):
    argo.push(BLUE, path="next")
    argo.push(config_map("fresh"), path="fresh")
    added = application("added", source={"path": "fresh"}, destination={"server": EDGE})
    argo.push(merged(child, {"spec": {"source": {"path": "next"}}}), added)
    assert changes(audit(space, "edge", hub="hub", revision="HEAD")) == {"it": "update", "fresh": "create"}
    on_hub = changes(audit(space, "hub", hub="hub", revision="HEAD"))
    assert on_hub == {"child": "update", "added": "create", "of-hub": "delete"}
    argo.push(config_map("of-hub"))
    assert changes(audit(space, "edge", hub="hub", revision="HEAD")) == {"it": "delete"}


def test_a_fleet_of_a_hub_and_its_spoke(space, child, on_spoke):
    on_spoke(config_map(size="l"), "kubectl")
    fleet = kd.fleet(kd.argocd(None, space.name, repo="git", hub="hub"), contexts=["hub", "edge"], out="fleet")
    assert fleet.clusters["status"].to_dict() == {"hub": "in-sync", "edge": "drifted"}


def test_the_local_cluster_under_another_name(space, argo):
    argo.push(RED)
    argo.sync(RED)
    space.patch("application/app", {"spec": {"destination": {"server": None, "name": "home"}}})
    assert "another cluster" in errors(argo.audit())["app"]
    register(space, "home", HERE)
    assert changes(argo.audit()) == {}


def test_a_kustomization_with_a_kubeconfig(space, flux, on_spoke):
    flux.push(RED)
    flux.declare(kubeConfig={"secretRef": {"name": "edge-kubeconfig"}})
    flux.applied(entries=[{"id": f"{space.name}_it__ConfigMap", "v": "v1"}])
    labels = {f"{FLUX}/name": "app", f"{FLUX}/namespace": space.name}
    on_spoke(merged(RED, {"metadata": {"labels": labels}}), "kustomize-controller")
    flux.push(BLUE)
    assert verdicts(audit(space, "edge", kd.flux, hub="hub")) == {"it": ("in-sync", "none")}
    assert changes(audit(space, "edge", kd.flux, hub="hub", revision="HEAD")) == {"it": "update"}
