"""An audit is clean only if all that the user named was compared."""

import json
import os

import pytest

import kdrift_nb as kd
from tests.harness import CLIENT_SIDE, config_map, drift, merged, obj, records, warned
from tests.proxy import status


@pytest.fixture
def beside_a_good_object(space):
    space.deploy(config_map("good"))
    return lambda *sources: kd.collect(kd.manifests("app.json"), *sources).audit()


def errors(audit):
    return {row["resource"]: row["error"] for row in records(audit.resources) if row["status"] == "error"}


@pytest.mark.parametrize("content", [b"", b"\n", b"\xef\xbb\xbf", "\r\n".encode("utf-16")])
def test_an_empty_file_beside_a_good_one_in_one_source(space, content):
    space.deploy(config_map("good"))
    (space.folder / "rendered.yaml").write_bytes(content)
    assert list(errors(kd.collect(kd.manifests("app.json", "rendered.yaml")).audit())) == ["source/rendered.yaml"]


def test_a_pipe_from_a_step_that_failed(space):
    space.deploy(config_map("good"))
    reading, writing = os.pipe()
    os.close(writing)
    with os.fdopen(reading):
        assert kd.collect(kd.manifests("app.json", f"/dev/fd/{reading}")).audit().status == "error"


def test_a_folder_of_empty_files_beside_a_good_file(space):
    space.deploy(config_map("good"))
    space.write("rendered/all.yaml", "# Source: chart/templates/all.yaml\n")
    assert list(errors(kd.collect(kd.manifests("app.json", "rendered")).audit())) == ["source/rendered"]


def test_a_named_file_that_is_commented_out_warns(space):
    space.deploy(config_map("good"))
    space.write("off.yaml", "# kind: ConfigMap\n")
    audit = kd.collect(kd.manifests("app.json", "off.yaml")).audit()
    assert (audit.status, audit.warnings["code"].tolist()) == ("in-sync", ["empty-source"])


def test_a_source_with_only_comments(space, beside_a_good_object):
    space.write("off.yaml", "# kind: ConfigMap\n")
    assert list(errors(beside_a_good_object(kd.manifests("off.yaml")))) == ["source/off.yaml"]


def test_an_empty_kustomization(space, beside_a_good_object):
    space.write("k/kustomization.yaml", "resources: []\nnamePrefix: my-")
    assert list(errors(beside_a_good_object(kd.kustomize("k")))) == ["source/k"]


@pytest.mark.parametrize(
    ("resource_type", "key"),
    [("random_pet", "source/state.json"), ("kubernetes_novelty", "source/kubernetes_novelty.it")],
)
def test_a_terraform_state_that_gives_no_object(space, beside_a_good_object, resource_type, key):
    resource = {"mode": "managed", "type": resource_type, "name": "it", "instances": [{"attributes": {"id": "1"}}]}
    space.write("state.json", json.dumps({"version": 4, "serial": 1, "resources": [resource]}))
    assert list(errors(beside_a_good_object(kd.terraform("state.json")))) == [key]


@pytest.mark.parametrize("source", [kd.last_applied, lambda namespace: kd.helm(None, namespace)])
class TestASearchThatFindsNothing:
    def test_in_a_mistyped_namespace_is_an_error(self, beside_a_good_object, source):
        [error] = errors(beside_a_good_object(source("mistyped"))).values()
        assert "no namespace 'mistyped'" in error

    def test_in_a_namespace_that_exists_warns(self, space, beside_a_good_object, source):
        audit = beside_a_good_object(source(space.name))
        assert (audit.status, audit.warnings["code"].tolist()) == ("in-sync", ["empty-source"])


def test_a_namespace_whose_existence_cannot_be_read_warns(space, proxy):
    proxy.inject(r"GET /api/v1/namespaces/mistyped$", status(403))
    assert warned(kd.collect(kd.helm(None, "mistyped")).audit(), "empty-source")


@pytest.mark.parametrize("order", [1, -1])
def test_files_outrank_last_applied(space, order):
    space.deploy(config_map(a="old"), how=CLIENT_SIDE)
    space.declare(config_map(a="new"))
    audit = kd.collect(*[kd.manifests("app.json"), kd.last_applied()][::order]).audit()
    assert (drift(audit, "declared"), len(audit.warnings)) == ({"data.a": "new"}, 0)


def test_last_applied_counts_what_was_applied_on_the_server_and_no_source_declares(space, beside_a_good_object):
    space.provide(config_map("unseen"))
    [warning] = warned(beside_a_good_object(kd.last_applied()), "not-compared")
    assert warning["message"].startswith("1 object was applied on the server")


@pytest.mark.parametrize("name", [None, "stuck"])
def test_a_release_whose_only_record_is_superseded(space, name):
    space.chart("chart", [config_map()])
    space.sh(
        "helm install stuck ./chart; helm upgrade stuck ./chart; kubectl delete secret sh.helm.release.v1.stuck.v2"
    )
    assert list(errors(kd.collect(kd.helm(name)).audit())) == [f"secret/{space.name}/sh.helm.release.v1.stuck"]


def test_a_healthy_release_with_hooks_and_crds_has_no_warning(space):
    space.chart("chart", [config_map(), merged(obj("Secret"), {"metadata": {"annotations": {"helm.sh/hook": "test"}}})])
    space.write("chart/crds/none.yaml", "# No CRD yet.")
    space.sh("helm install app ./chart --skip-crds")
    audit = kd.collect(kd.helm("app")).audit()
    assert (audit.status, len(audit.warnings)) == ("in-sync", 0)


def test_a_headline_with_drift_counts_untracked_too(space):
    space.declare(config_map("absent"))
    space.write("off.json", [config_map("off")])
    audit = kd.collect(kd.manifests("app.json"), kd.manifests("off.json", enable_resources=False)).audit()
    assert repr(audit).startswith("Drift in 1 of 2 resources; 1 untracked and not compared")
