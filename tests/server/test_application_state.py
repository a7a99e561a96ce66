"""What the state of an application, as its controller reports it, means for an audit."""

import pytest

import kdrift_nb as kd
from tests.gitops import ARGO, annotated, commit, errors
from tests.harness import config_map, drift, everything_shown, obj, verdicts, warned

RED = config_map(colour="red")
PASSWORD = "pear-canyon-3307"
FAILED = {"operationState": {"phase": "Failed", "message": "one or more objects failed to apply"}}


def said(audit):
    return " ".join(row["message"] for row in warned(audit, "release-state"))


@pytest.mark.parametrize(
    ("status", "why", "words"),
    [
        (FAILED, "its last sync failed", "failed to apply"),
        (
            {"conditions": [{"type": "InvalidSpecError", "message": "no project"}]},
            "Argo CD cannot render it",
            "project",
        ),
        ({"conditions": [{"type": "UnknownError"}]}, "Argo CD reports an error", "UnknownError"),
        ({"operationState": {"phase": "Running"}}, None, "Running"),
        ({"sync": {"status": "OutOfSync"}, "conditions": [{"type": "OrphanedResourceWarning"}]}, None, "OutOfSync"),
    ],
)
def test_the_state_of_an_argo_cd_application(argo, status, why, words):
    argo.deploy(RED, status=status)
    audit = argo.audit()
    assert drift(audit, "name", "why") == ({".": ("app", why)} if why else {})
    assert words in said(audit)


def test_a_failed_application_gets_advice_and_no_patch(argo):
    argo.deploy(RED, status=FAILED)
    script = argo.audit().revert_script()
    assert ("It has failed" in script, "kubectl" in script) == (True, False)


def test_an_application_that_is_not_reconciled_is_a_warning(space, argo):
    argo.deploy(RED)
    space.sh(f"kubectl annotate application/app {ARGO}/skip-reconcile=true")
    audit = argo.audit()
    assert (audit.status, "is not reconciled" in said(audit)) == ("in-sync", True)


def test_a_failure_holds_whatever_declares_the_application_and_an_error_outranks_it(space, argo):
    argo.deploy(RED, status=FAILED)
    space.declare(obj("Application", "app", "argoproj.io/v1alpha1"))
    for listed_only in (False, True):
        files = kd.manifests("app.json", enable_resources=not listed_only)
        audit = kd.collect(kd.argocd("app", space.name), files, compare="local").audit()
        assert drift(audit, "why")["."] == "its last sync failed"
    assert "has no revision" in errors(argo.audit(revision="nowhere"))["app"]
    assert argo.audit(enable_resources=False).drift.empty


def test_what_argo_cd_lists_while_it_cannot_render_is_no_orphan(space, argo):
    message = f"`helm template . --set word={PASSWORD}` failed"
    status = {
        "conditions": [{"type": "ComparisonError", "message": message}],
        "resources": [argo.row(RED, status="Unknown", requiresPruning=True)],
    }
    source = {"helm": {"parameters": [{"name": "word", "value": PASSWORD}]}}
    argo.deploy(RED, status=status, source=source, syncPolicy={"automated": {"prune": True}})
    audit = argo.audit(repo=None)
    assert verdicts(audit) == {"app": ("drifted", "unknown"), "it": ("in-sync", "none")}
    assert "helm template" in said(audit)
    assert PASSWORD not in everything_shown(audit, space.folder)


def test_the_metadata_that_argo_cd_gives_a_namespace_is_compared(space, argo):
    policy = {"managedNamespaceMetadata": {"labels": {"level": "high"}}}
    argo.deploy(RED, options=["CreateNamespace=true"], syncPolicy=policy)
    namespace = obj("Namespace", "$NS", metadata={"labels": {"level": "high"}})
    namespace = annotated(namespace, f"{ARGO}/sync-options", "ServerSideApply=true")
    space.deploy(namespace, how="kubectl apply --server-side --field-manager=argocd-controller -f")
    assert argo.audit().status == "in-sync"
    space.sh("kubectl label namespace $NS --overwrite level=low")
    assert drift(argo.audit(), "declared", "live") == {"metadata.labels.level": ("high", "low")}


def test_the_state_of_a_kustomization(flux):
    flux.deploy(RED)
    for condition, why, words in [
        ({"reason": "BuildFailed", "message": "no such file"}, "its last reconciliation failed", "no such file"),
        ({"reason": "Stuck", "condition": "Stalled", "status": "True"}, "its last reconciliation failed", "Stuck"),
        ({"reason": "DependencyNotReady"}, None, "waits for a dependency"),
        ({"reason": "Progressing", "status": "Unknown"}, None, "is being reconciled"),
    ]:
        flux.report("kustomization/app", **condition)
        audit = flux.audit()
        assert drift(audit, "name", "why") == ({".": ("app", why)} if why else {})
        assert words in said(audit)


def test_a_source_that_cannot_be_fetched_fails_its_application(flux):
    flux.deploy(RED)
    flux.report("gitrepository/git", "AuthenticationFailed", "the key has expired")
    audit = flux.audit()
    assert drift(audit, "name", "why") == {".": ("app", "Flux cannot fetch its source")}
    assert "the key has expired" in said(audit)


def test_the_message_of_a_failed_release_shows_no_secret(space, flux):
    space.chart("git/chart", [RED])
    space.provide(obj("Secret", "values", stringData={"values.yaml": f"{{word: {PASSWORD}, pin: q7z}}"}))
    flux.release(valuesFrom=[{"kind": "Secret", "name": "values"}])
    flux.report("helmrelease/app", "UpgradeFailed", f"cannot use {PASSWORD} or q7z here")
    audit = flux.audit(repo=None)
    assert verdicts(audit) == {"app": ("drifted", "unknown"), "it": ("in-sync", "none")}
    assert "cannot use (secret) or (secret) here" in said(audit)
    assert PASSWORD not in everything_shown(audit, space.folder)


def test_a_release_that_somebody_upgraded_by_hand_is_drift(space, flux):
    space.chart("git/chart", [config_map(colour="{{ .Values.colour }}")])
    flux.release({"colour": "red"})
    space.sh("./helm-controller upgrade app git/chart --set colour=blue")
    audit = flux.audit(repo=None)
    assert drift(audit, "name", "why") == {
        ".": ("app", "somebody else deployed it"),
        "data.colour": ("it", "a declared field differs"),
    }
    assert "revision 2" in said(audit)


def test_kinds_that_cannot_be_listed_are_an_error_where_flux_does_not_prune(space, flux):
    flux.deploy(RED, prune=False)
    commit(space)
    viewer = space.allow("get,list", "configmaps,kustomizations,helmreleases,gitrepositories")
    audit = kd.collect(kd.flux("app", space.name, repo="git"), kubeconfig=viewer).audit()
    assert "With prune off in Kustomization" in errors(audit)["objects left behind by Flux"]
