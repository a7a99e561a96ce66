"""Where schemas come from, and what they say."""

import pytest

import kdrift_nb as kd
from scripts import record_builtin
from tests import proxy as faults
from tests.harness import MAIN, Space, config_map, crd, drift, obj, records, workload

KEYED = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["id"],
    "items": {
        "type": "object",
        "required": ["id"],
        "properties": {"id": {"type": "string"}, "n": {"type": "integer", "default": 3}},
    },
}
PORT = f'{MAIN}.ports[containerPort=80,protocol="TCP"].name'


def deploy_and_edit(space, gizmo):
    space.deploy(workload(container={"ports": [{"containerPort": 80, "name": "a"}]}), gizmo)
    space.patch("deploy/it", [{"op": "replace", "path": "/spec/template/spec/containers/0/ports/0/name", "value": "b"}])
    space.patch(f"gizmos.{space.group}/it", {"spec": {"parts": [{"id": "x", "n": 2}]}})


@pytest.mark.parametrize(
    ("mode", "sources", "never"),
    [
        ("auto", ["openapi-v3"] * 2, ("/v2", "customresourcedefinitions", "/v3/apis/batch")),
        ("legacy", ["openapi-v2", "crd"], ("/v3",)),
    ],
)
def test_each_source_gives_the_same_paths(space, mode, sources, never):
    deploy_and_edit(space, space.install({"parts": KEYED})(parts=[{"id": "x", "n": 1}]))
    audit = space.audit(schema=mode)
    assert list(drift(audit)) == [PORT, 'spec.parts[id="x"].n']
    assert list(audit.schemas["source"]) == sources
    assert not [line for line in space.requests() for part in never if part in line]


def test_legacy_uses_v2_where_crds_are_forbidden(space):
    space.deploy(space.install({"parts": KEYED})(parts=[{"id": "x"}]))
    space.wait(f"kubectl get --raw /openapi/v2 | grep -c {space.group}")
    audit = space.audit(schema="legacy", kubeconfig=space.allow("get", f"gizmos.{space.group}"))
    audit.check()
    assert records(audit.schemas)[0]["source"] == "openapi-v2"
    assert "forbidden" in records(audit.schemas)[0]["reason"]


@pytest.mark.parametrize("compare", ["server", "local"])
def test_an_audit_runs_on_kubernetes_1_22(old_sandbox, tmp_path, compare):
    space = Space(old_sandbox, compare, tmp_path)
    space.provide(crd(space.group, {"parts": KEYED}))
    space.wait(f"kubectl get gizmos.{space.group} && kubectl get --raw /openapi/v2 | grep -c {space.group}")
    deploy_and_edit(space, obj("Gizmo", api=f"{space.group}/v1", spec={"parts": [{"id": "x", "n": 1}]}))
    config = space.kubeconfig("admin")
    audit = space.audit(kubeconfig=config, compare=compare)
    assert audit.snapshot.server_version.startswith("v1.22")
    assert list(drift(audit)) == [PORT, 'spec.parts[id="x"].n']
    assert list(audit.schemas["source"]) == ["openapi-v2", "crd"]


def test_insisting_on_v3_fails_on_kubernetes_1_22(old_sandbox, tmp_path):
    space = Space(old_sandbox, "insisting", tmp_path)
    space.declare(config_map())
    with pytest.raises(kd.KdriftError, match="OpenAPI v3"):
        space.audit(kubeconfig=space.kubeconfig("admin"), schema="v3")


def test_a_404_on_the_index_falls_back_to_v2(space, proxy):
    space.deploy(config_map())
    proxy.inject("/openapi/v3$", faults.status(404), times=1)
    assert list(space.audit().schemas["source"]) == ["openapi-v2"]
    assert proxy.count("/openapi/v2") == 1


@pytest.mark.parametrize("code", [403, 503])
def test_another_failure_of_the_index_raises_and_does_not_fall_back(space, proxy, code):
    space.deploy(config_map())
    proxy.inject("/openapi/v3$", faults.status(code))
    with pytest.raises(kd.KdriftError, match=f"openapi/v3.*{code}"):
        space.audit()
    assert proxy.count("/openapi/v2") == 0


def test_a_failure_of_one_group_is_an_error_and_does_not_fall_back(space, proxy):
    space.deploy(config_map())
    proxy.inject("/openapi/v3/api", faults.status(503))
    assert list(space.audit().resources["status"]) == ["error"]
    assert proxy.count("/openapi/v2") == 0


def test_schema_fields_stop_at_a_recursive_schema(space):
    space.deploy(crd(space.group, {}))
    paths = space.audit().schema_fields.index.get_level_values("path")
    assert "spec.versions[*].schema.openAPIV3Schema.not" in paths
    assert not paths.str.contains("not.not", regex=False).any()


def test_the_table_of_built_in_types_is_what_kubernetes_gives(sandbox):
    assert record_builtin.as_text(record_builtin.record(sandbox)) == record_builtin.TABLE.read_text()
