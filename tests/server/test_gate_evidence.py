"""Each condition of the gate needs its evidence. The real deployer judges `fails` and what is pruned."""

import json
from xml.etree import ElementTree

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests import terraform
from tests.gitops import ARGO, FLUX, annotated
from tests.harness import APPLY, CLIENT_SIDE, config_map, crd, gizmo, job, merged, obj, records, verdicts, workload
from tests.helm import audit_of, install

CLAIM = obj(
    "PersistentVolumeClaim",
    "orders",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)
MISSPELT = workload(container={"resourses": {"limits": {"cpu": 1}}})
BAD_PORT = workload(container={"ports": [{"containerPort": 99999}]})
NEW_SELECTOR = merged(
    workload(), {"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}}}}
)
NAMESPACE = obj("Namespace", "$NS-next")
APPLY_SET = "KUBECTL_APPLYSET=true kubectl apply -n $NS --server-side --prune --applyset=shop -f app.json"


def in_next_namespace(body):
    return merged(body, {"metadata": {"namespace": "$NS-next"}})


def fails(audit):
    return {row["kind"]: row["fails"] for row in records(audit.resources)}


def gate(capsys, fail_on, *flags):
    code = main(["audit", "-f", "app.json", "--fail-on", fail_on, *map(str, flags)])
    return code, capsys.readouterr().out


@pytest.mark.parametrize("how", [CLIENT_SIDE, APPLY])
@pytest.mark.parametrize(
    ("objects", "code", "words"),
    [
        ([workload(replicas=2)], 0, "The gate passes"),
        ([BAD_PORT], 1, "between 1 and 65535"),
        ([MISSPELT], 1, "resourses, and its deployer is strict"),
        ([NEW_SELECTOR], 1, "applying fails: it needs a replacement"),
        ([in_next_namespace(workload())], 1, "-next is not there"),
        ([NAMESPACE, in_next_namespace(workload())], 0, "The gate passes"),
        ([NAMESPACE, in_next_namespace(BAD_PORT)], 1, "between 1 and 65535"),
        ([gizmo()], 1, "no source of this audit declares its CRD"),
    ],
    ids=["fine", "invalid", "misspelt", "immutable", "no namespace", "new namespace", "invalid there", "no CRD"],
)
def test_rejected_fails_exactly_where_kubectl_does(space, capsys, how, objects, code, words):
    space.deploy(workload(), how=how)
    space.declare(*objects)
    found, report = gate(capsys, "rejected")
    assert (found, words in report) == (code, True), report
    assert space.sh(f"{how} app.json", check=False).returncode == code


def test_an_unknown_field_that_kubectl_was_told_to_take_fails_nothing(space):
    space.deploy(MISSPELT, how="kubectl apply --validate=false -f")
    assert fails(space.audit()) == {"Deployment": False}


def test_helm_fails_on_an_unknown_field_only_with_a_server_side_apply(space, helm_version):
    install(space, workload())
    space.chart("chart", [MISSPELT])
    audit = audit_of("app", chart="chart")
    has_failed = space.sh("helm upgrade app ./chart", check=False).returncode != 0
    assert (fails(audit), has_failed) == ({"Deployment": helm_version == 4}, helm_version == 4)


def test_helm_fails_where_a_replacement_is_needed(space, helm_version):
    install(space, workload())
    space.chart("chart", [NEW_SELECTOR])
    audit = audit_of("app", chart="chart")
    assert (verdicts(audit), fails(audit)) == ({"it": ("drifted", "replace")}, {"Deployment": True})
    for report in (repr(audit), audit.to_markdown(), audit.to_html(), audit.to_junit(), audit.to_sarif()):
        assert "pplying fails: it needs a replacement" in report
    assert "UPGRADE FAILED" in space.sh("helm upgrade app ./chart", check=False).stderr


@pytest.mark.parametrize(
    ("spec", "body", "words"),
    [
        ({}, job(), "applying fails: it needs a replacement"),
        ({"force": True}, job(), "applying replaces it"),
        ({}, annotated(job(), f"{FLUX}/force", "enabled"), "applying replaces it"),
    ],
    ids=["not forced", "forced", "forced by the object"],
)
def test_flux_replaces_only_with_force(flux, spec, body, words):
    flux.deploy(body, **spec)
    flux.push(merged(body, job({"image": "app:2"})))
    audit = flux.audit(revision="HEAD")
    assert (fails(audit), words in audit.to_markdown()) == ({"Job": "fails" in words}, True)


@pytest.mark.parametrize(("options", "has_failed"), [("", True), ("Force=true", False)])
def test_argocd_replaces_only_with_force(argo, options, has_failed):
    body = annotated(job(), f"{ARGO}/sync-options", options)
    argo.deploy(body)
    argo.push(merged(body, job({"image": "app:2"})))
    assert fails(argo.audit(revision="HEAD")) == {"Job": has_failed}


def test_a_namespace_that_argocd_is_told_to_create_fails_nothing(argo):
    argo.deploy(config_map(), options=["CreateNamespace=true"])
    argo.push(config_map(), in_next_namespace(workload()))
    assert fails(argo.audit(revision="HEAD")) == {"ConfigMap": False, "Deployment": False}


def test_rejected_cannot_be_decided_for_a_change_with_no_dry_run(space, capsys):
    space.deploy(workload(), config_map(a="1"))
    reader = space.allow("get,list", "deployments,configmaps")
    assert gate(capsys, "rejected", "--kubeconfig", reader)[0] == 0
    space.declare(BAD_PORT, config_map(a="1"))
    code, report = gate(capsys, "rejected", "--kubeconfig", reader)
    assert (code, "cannot decide rejected" in report, "no dry-run" in report) == (2, True, True)
    assert gate(capsys, "delete", "--kubeconfig", reader)[0] == 0

    audit, key = space.audit(kubeconfig=reader), f"deployment.apps/{space.name}/it"
    assert fails(audit) == {"ConfigMap": False, "Deployment": None}
    with pytest.raises(kd.DriftError, match=key):
        audit.check(fail_on="rejected")
    decided = json.loads(audit.to_json(fail_on="rejected"))["gate"]
    assert (decided["passed"], [one["resource"] for one in decided["undecided"]]) == (False, [key])
    assert "The gate cannot decide" in audit.to_markdown(fail_on="rejected")
    assert ElementTree.fromstring(audit.to_junit(fail_on="rejected")).get("errors") == "1"
    [invocation] = json.loads(audit.to_sarif(fail_on="rejected"))["runs"][0]["invocations"]
    assert key in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_an_object_of_a_kind_that_the_files_define_does_not_fail(space):
    space.declare(crd(space.group, {}), gizmo())
    assert fails(space.audit()) == {"CustomResourceDefinition": False, "Gizmo": False}


def test_a_member_of_an_apply_set_that_the_files_drop_is_deleted(space, capsys):
    make = space.install({})
    space.declare(config_map(a="1"), CLAIM, make("old"))
    space.sh(f"{APPLY_SET}; kubectl create configmap outsider")
    assert gate(capsys, "delete")[0] == 0
    space.declare(config_map(a="1"))
    audit = space.audit()
    dropped = ("orphaned", "delete")
    assert verdicts(audit) == {"it": ("in-sync", "none"), "orders": dropped, "old": dropped}
    assert sorted(impact.partition(":")[0] for impact in audit.resources["impact"].dropna()) == ["data-loss", "unknown"]
    assert gate(capsys, "data-loss")[0] == 1
    assert space.sh(APPLY_SET).count("pruned") == 2


def test_the_parent_of_an_apply_set_is_no_stray(space):
    space.declare(config_map(a="1"))
    space.sh(APPLY_SET)
    audit = kd.collect(kd.manifests("app.json"), kd.inventory()).audit()
    assert (audit.status, audit.inventory.loc[f"secret/{space.name}/shop", "claimed_by"]) == ("in-sync", "ApplySet")


def test_deletions_cannot_be_decided_where_an_apply_set_cannot_be_listed(space, capsys):
    space.declare(config_map(a="1"), CLAIM)
    space.sh(APPLY_SET)
    space.declare(config_map(a="1"))
    code, report = gate(capsys, "delete", "--kubeconfig", space.allow("get,list", "configmaps"))
    assert (code, "ApplySet" in report) == (2, True)


@pytest.mark.parametrize("prune", [True, False])
def test_deletions_cannot_be_decided_for_files_that_flux_prunes(space, flux, capsys, prune):
    flux.deploy(config_map(a="1"), CLAIM, prune=prune)
    space.declare(config_map(a="1"))
    code, report = gate(capsys, "delete,data-loss")
    assert (code, "--flux" in report) == ((2, True) if prune else (0, False))
    assert gate(capsys, "drift")[0] == 0


@pytest.mark.parametrize("prune", [True, False])
def test_deletions_cannot_be_decided_for_files_that_argocd_prunes(space, argo, capsys, prune):
    argo.push(config_map(a="1"), CLAIM)
    argo.sync(config_map(a="1"), CLAIM, name=space.name, syncPolicy={"automated": {"prune": prune}})
    space.declare(config_map(a="1"))
    code, report = gate(capsys, "delete")
    assert (code, "--argocd" in report) == ((2, True) if prune else (0, False))


def test_deletions_cannot_be_decided_for_the_rendered_files_of_a_release(space, capsys):
    install(space, config_map(a="1"), CLAIM)
    space.declare(config_map(a="1"))
    code, report = gate(capsys, "delete")
    assert (code, "--helm" in report) == (2, True)


def test_deletions_cannot_be_decided_for_an_application_that_the_files_change(space, argo, capsys):
    application = obj("Application", api="argoproj.io/v1alpha1", spec={"source": {"path": "a"}})
    space.deploy(application)
    assert gate(capsys, "delete")[0] == 0
    space.declare(merged(application, {"spec": {"source": {"path": "b"}}}))
    code, report = gate(capsys, "delete")
    assert (code, "what Argo CD then deletes is not known" in report) == (2, True)


@pytest.mark.parametrize("creates", ["true", "false"])
def test_a_release_that_terraform_installs_fails_unless_it_creates_its_namespace(space, creates):
    space.chart("chart", [config_map(a="1")])
    arguments = f'name = "app"\nchart = "./chart"\nnamespace = "$NS-next"\ncreate_namespace = {creates}'
    space.write("main.tf", f'resource "helm_release" "app" {{\n{arguments}\n}}')
    terraform.prepare(space, provider="helm", apply=False)
    audit = terraform.plan(space)
    has_failed = space.sh("$TF apply plan.bin", check=False).returncode != 0
    assert (fails(audit), has_failed) == ({"ConfigMap": creates == "false"}, creates == "false")
