"""What a plan really does: to which cluster, to releases that it leaves alone, and with what it cannot know yet."""

import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.gitops import changes, errors
from tests.harness import config_map, drift, everything_shown, obj, row, verdicts, warned
from tests.helm import use_helm
from tests.registries import CLAIM
from tests.terraform import audit_of, plan, prepare

PASSWORD = "quince-lantern-4471"
SHOWN = config_map(colour="{{ .Values.colour }}", size="s")


def definition(kind="Bell"):
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    spec = {
        "group": "$NS.test.example",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": versions,
    }
    return obj("CustomResourceDefinition", f"{plural}.$NS.test.example", "apiextensions.k8s.io/v1", spec=spec)


def release(name="app", chart="./chart", more=""):
    return f"""
resource "helm_release" "{name}" {{
  name      = "{name}"
  namespace = "$NS"
  chart     = "{chart}"
  wait      = false
  {more}
}}
"""


@pytest.fixture
def helm_3(space, monkeypatch):
    use_helm(3, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    space.chart("chart", [SHOWN], {"colour": "red"})


def two_clusters(space, near, far):
    """A plan that creates a ConfigMap of one name, and one of its own, through each of two providers."""
    changed, blocks, providers = [], [], {}
    for alias, arguments in (("near", near), ("far", far)):
        providers[f"kubernetes.{alias}"] = {"name": "kubernetes", "alias": alias, "expressions": arguments}
        for name in ("it", alias):
            address = f"kubernetes_manifest.{alias}_{name}"
            manifest = config_map(name, site=alias)
            manifest["metadata"]["namespace"] = space.name
            change = {"actions": ["create"], "before": None, "after": {"manifest": manifest}}
            changed.append({"address": address, "mode": "managed", "type": "kubernetes_manifest", "change": change})
            blocks.append({"address": address, "mode": "managed", "provider_config_key": f"kubernetes.{alias}"})
    configuration = {"provider_config": providers, "root_module": {"resources": blocks}}
    variables = {"context": {"value": "sandbox"}}
    space.write(
        "plan.json",
        [
            {
                "format_version": "1.2",
                "resource_changes": changed,
                "configuration": configuration,
                "variables": variables,
            }
        ],
    )


def constant(**arguments):
    return {key: {"constant_value": value} for key, value in arguments.items()}


@pytest.mark.parametrize("by", ["context", "variable", "host", "default"])
def test_a_resource_of_another_cluster_is_untracked(space, by):
    near = {
        "context": constant(config_context="sandbox"),
        "variable": {"config_context": {"references": ["var.context"]}},
        "host": constant(host=f"{space.sandbox.url}/"),
        "default": {},
    }
    two_clusters(space, near[by], constant(config_context="edge"))
    audit = audit_of("plan.json")
    assert {name: status for name, (status, _) in verdicts(audit).items()} == {
        "it": "missing",
        "near": "missing",
        "far": "untracked",
    }
    assert audit.resources.loc[f"configmap/{space.name}/it", "declared_in"].endswith("near_it")


@pytest.mark.parametrize(
    ("near", "far"),
    [
        ({"host": {"references": ["module.near.url"]}}, {"host": {"references": ["module.far.url"]}}),
        (constant(config_path="a", config_context="sandbox"), constant(config_path="b", config_context="sandbox")),
        (constant(config_context="sandbox"), {}),
        (constant(config_context="one"), constant(config_context="other")),
    ],
)
def test_where_the_file_does_not_tell_the_error_asks_for_providers(space, capsys, near, far):
    two_clusters(space, near, far)
    with pytest.raises(kd.KdriftError, match=r"kubernetes\.far, kubernetes\.near.*--provider"):
        audit_of("plan.json")
    assert main(["audit", "--terraform", "plan.json", "--provider", "kubernetes.far", "-o", "json"]) == 1
    statuses = {one["name"]: one["status"] for one in json.loads(capsys.readouterr().out)["resources"]}
    assert (statuses["far"], statuses["near"]) == ("missing", "untracked")
    with pytest.raises(kd.KdriftError, match="no such configuration"):
        kd.collect(kd.terraform("plan.json", providers=["kubernetes.fra"]))


def test_helm_providers_in_a_real_plan_and_state(space, helm_3):
    config = json.loads(space.sh("kubectl config view --raw -o json"))
    config["contexts"][0]["name"] = config["current-context"] = "edge"
    space.write("edge.kubeconfig", [config])
    providers = """
provider "helm" { kubernetes = { config_context = "sandbox" } }
provider "helm" {
  alias      = "edge"
  kubernetes = { config_path = "edge.kubeconfig", config_context = "edge" }
}"""
    space.chart("far", [config_map("far")])
    space.write("main.tf", providers + release() + release("far", "./far", "provider = helm.edge"))
    prepare(space, provider="helm")
    expected = {"it": ("in-sync", "none"), "sh.helm.release.v1.far": ("untracked", "unknown")}
    assert verdicts(plan(space)) == expected
    with pytest.raises(kd.KdriftError, match=r"helm, helm\.edge"):
        audit_of(".")
    assert verdicts(kd.collect(kd.terraform(".", providers=["helm"])).audit()) == expected


def test_a_deposed_object_that_the_plan_deletes(space):
    space.provide(CLAIM)
    manifest = CLAIM | {"metadata": {"name": "disk", "namespace": space.name}}
    change = {"actions": ["delete"], "before": {"manifest": manifest}, "after": None}
    deposed = {
        "address": "kubernetes_manifest.it",
        "mode": "managed",
        "type": "kubernetes_manifest",
        "deposed": "1a",
        "change": change,
    }
    space.write("plan.json", [{"format_version": "1.2", "resource_changes": [deposed]}])
    with pytest.raises(kd.DriftError, match="disk"):
        audit_of("plan.json").check(fail_on="data-loss")


def test_a_release_that_the_plan_leaves_alone_and_how_to_get_its_objects_back(space, helm_3):
    space.chart("chart", [SHOWN, config_map("gone")], {"colour": "red"})
    space.write("main.tf", release())
    prepare(space, provider="helm")
    space.sh("""kubectl delete configmap gone; kubectl patch configmap it -p '{"data": {"size": "l"}}'""")
    audit = plan(space)
    assert verdicts(audit) == {"it": ("drifted", "none"), "gone": ("missing", "none")}
    assert ["`description`" in one["message"] for one in warned(audit, "not-reverted")] == [True, True]
    space.write("main.tf", release(more='description = "Put back"'))
    assert changes(plan(space)) == {"it": "update", "gone": "create"}
    space.sh("$TF apply plan.bin")
    assert audit_of(".").status == "in-sync"
    space.sh("helm upgrade app chart --set colour=blue && $TF apply -refresh-only -auto-approve")
    assert drift(audit_of("."), "declared", "live") == {"data.colour": ("red", "blue")}


def test_an_operator_with_its_configuration_in_one_plan(space, helm_3):
    space.chart("operator", [definition()])
    space.chart("chart", [obj("Bell", "front", "$NS.test.example/v1")])
    space.write(
        "chart/templates/if.yaml",
        '{{ if .Capabilities.APIVersions.Has "$NS.test.example/v1" }}\n'
        + json.dumps(config_map("seen"))
        + "\n{{ end }}",
    )
    space.write("main.tf", release(more="depends_on = [helm_release.operator]") + release("operator", "./operator"))
    prepare(space, provider="helm", apply=False)
    audit = plan(space)
    assert changes(audit) == dict.fromkeys((f"bells.{space.name}.test.example", "front", "seen"), "create")
    audit.check(fail_on="rejected")
    space.sh("$TF apply plan.bin")
    assert set(verdicts(audit_of(".")).values()) == {("in-sync", "none")}


def test_values_that_are_known_only_after_apply(space, helm_3):
    def with_unknown(arguments):
        space.write("main.tf", 'resource "terraform_data" "it" { input = timestamp() }' + release(more=arguments))
        return plan(space)

    space.chart(
        "chart", [SHOWN | {"data": SHOWN["data"] | {"url": "x://{{ .Values.host }}"}}], {"colour": "red", "host": "a"}
    )
    space.write("chart/templates/if.yaml", "{{ if .Values.extra }}\n" + json.dumps(config_map("extra")) + "\n{{ end }}")
    space.write("main.tf", release(more='set = [{ name = "extra", value = "false" }]'))
    prepare(space, provider="helm")
    audit = with_unknown(
        'set = [{ name = "host", value = terraform_data.it.output }, { name = "colour", value = "blue" }]'
    )
    assert (changes(audit), drift(audit, "declared")) == ({"it": "update"}, {"data.colour": "blue"})
    assert row(audit, "data.url")["ignored_as"] == "computed"
    assert audit.exit_code(fail_on="replace,delete,rejected") == 0
    for arguments in (
        'set = [{ name = "extra", value = terraform_data.it.output }]',
        "values = [terraform_data.it.output]",
    ):
        audit = with_unknown(arguments)
        assert (errors(audit), audit.exit_code(), audit.exit_code(fail_on="delete")) == ({}, 1, 2)
        assert "is previewed in part" in warned(audit, "not-compared")[0]["message"]


def test_a_post_renderer_runs_only_if_the_user_names_it(space, helm_3):
    space.write("paint.sh", '#!/bin/sh\ntouch ran\nsed "s/red/$1/"\n')
    Path("paint.sh").chmod(0o755)
    space.write("main.tf", release(more='postrender = { binary_path = "./paint.sh", args = ["green"] }'))
    prepare(space, provider="helm")
    space.write("main.tf", release(more='postrender = { binary_path = "./paint.sh", args = ["blue"] }'))
    space.sh("$TF plan -out=plan.bin && $TF show -json plan.bin > plan.json && rm ran")
    [message] = errors(audit_of("plan.json")).values()
    assert ("--post-renderer" in message, Path("ran").exists()) == (True, False)
    audit = kd.collect(kd.terraform("plan.json", post_renderer="./paint.sh")).audit()
    assert drift(audit, "declared", "live") == {"data.colour": ("blue", "green")}


def test_dependency_update_and_a_repository_with_a_password(space, helm_3, shelf):
    shelf.publish("0.1.0")
    space.chart("part", [config_map("of-part")])
    dependency = {"name": "demo", "version": "0.1.0", "repository": "file://../part"}
    space.write(
        "umbrella/Chart.yaml", [{"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": [dependency]}]
    )
    shelf.login = f"reader:{PASSWORD}"
    login = f'repository = "{shelf.url}"\nrepository_username = "reader"\nrepository_password = "{PASSWORD}"'
    space.write("main.tf", release(chart="demo", more=login) + release("top", "./umbrella", "dependency_update = true"))
    prepare(space, provider="helm", apply=False)
    space.sh(
        "$TF plan -out=plan.bin && $TF show -json plan.bin > plan.json && rm -rf umbrella/charts umbrella/Chart.lock"
    )
    audit = audit_of("plan.json")
    assert changes(audit) == {"it": "create", "of-part": "create"}
    assert (PASSWORD in everything_shown(audit, space.folder), Path("umbrella/charts").exists()) == (False, False)


def test_the_crds_of_a_subchart_come_from_the_chart_where_it_is_at_hand(space, helm_3):
    for name, kind in (("on", "Bell"), ("off", "Horn")):
        space.write(
            f"chart/charts/{name}/Chart.yaml", [{"apiVersion": "v2", "name": f"part-{name}", "version": "1.0.0"}]
        )
        space.write(f"chart/charts/{name}/crds/it.yaml", [definition(kind)])
    dependencies = [
        {"name": "part-on", "version": "1.0.0"},
        {"name": "part-off", "version": "1.0.0", "condition": "horns"},
    ]
    space.write(
        "chart/Chart.yaml", [{"apiVersion": "v2", "name": "demo", "version": "0.1.0", "dependencies": dependencies}]
    )
    space.write("chart/values.yaml", "{colour: red, horns: false}")
    space.write("main.tf", release())
    prepare(space, provider="helm")
    name = f"bells.{space.name}.test.example"
    space.sh(f"kubectl delete crd {name}")
    audit = audit_of(".")
    assert verdicts(audit) == {"it": ("in-sync", "none"), name: ("missing", "none")}
    assert "helm show crds" in warned(audit, "not-reverted")[0]["message"]
