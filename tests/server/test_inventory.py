"""Each claim of the inventory."""

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.sandbox.control_plane import Sandbox, wait_for
from tests.harness import APPLY, CLIENT_SIDE, config_map, everything_shown, merged, obj, records, service, workload


def take(rules=None, *sources, **options):
    return kd.collect(*sources, kd.inventory(), **options).audit(rules)


def claims(audit):
    """By kind and name, in the test's own namespace."""
    return {f"{row['kind']}/{row['name']}": (row["claim"], row["claimed_by"]) for row in records(audit.inventory)}


def create(space, body, manager):
    space.write("made.json", [body])
    space.sh(f"kubectl create --field-manager={manager} -f made.json")


def marked(name, **metadata):
    return merged(config_map(name, a="1"), {"metadata": metadata})


def test_a_fresh_cluster_has_only_system_objects():
    with Sandbox() as fresh:
        wait_for(lambda: len(fresh.request("GET", "/api/v1/serviceaccounts")["items"]) >= 4, "the default accounts")
        audit = kd.collect(kd.inventory(all_namespaces=True), kubeconfig=fresh.kubeconfig).audit()
    audit.check()
    assert set(audit.inventory["claim"]) == {"system"}
    assert repr(audit).startswith("No unmanaged object")


@pytest.fixture(scope="module")
def inherited(shared_space):
    """A namespace with one object of each story."""
    with shared_space("inherited") as space:
        disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        store = workload("StatefulSet", "db", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": disk}])
        space.deploy(store, service("db"), config_map("dropped", a="1"))
        space.declare(store, service("db"))
        hook = marked("{{ .Release.Name }}-hook", annotations={"helm.sh/hook": "pre-install"})
        kept = marked("{{ .Release.Name }}-{{ .Values.name }}", annotations={"helm.sh/resource-policy": "keep"})
        space.chart("chart", [hook, kept], {"name": "old"})
        space.sh("""
            for name in audited other gone; do helm install $name ./chart; done
            helm upgrade audited ./chart --set name=new
            helm uninstall gone --keep-history
            kubectl create deployment stray --image=app:1
            kubectl create serviceaccount bare""")
        tracked = {"argocd.argoproj.io/tracking-id": "tills:/ConfigMap:$NS/by-argo"}
        flux = {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
        helm = {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "$NS"}
        token = {"annotations": {"kubernetes.io/service-account.name": "bare"}}
        for body, manager in [
            (marked("by-argo", annotations=tracked), "argocd-controller"),
            (marked("by-old-argo", labels={"app.kubernetes.io/instance": "tills"}), "argocd-controller"),
            (marked("argo-copy", annotations=tracked), "kubectl-create"),
            (marked("helm-copy", annotations=helm), "kubectl-create"),
            (marked("by-flux", labels=flux), "kustomize-controller"),
            (marked("by-terraform"), "HashiCorp"),
            (marked("by-operator"), "some-operator"),
            (marked("add-on", labels={"addonmanager.kubernetes.io/mode": "Reconcile"}), "kubectl-create"),
            (obj("Secret", "token", type="kubernetes.io/service-account-token", metadata=token), "kubectl-create"),
        ]:
            create(space, body, manager)
        space.wait("kubectl get pvc/data-db-0 endpoints/db pod/db-0 cm/kube-root-ca.crt sa/default")
        space.wait("kubectl get secret/token -o jsonpath={.data.token} | grep .")
        # Later changes, which make the maker's entry the newer one.
        space.sh("sleep 1; kubectl label cm/by-operator pvc/data-db-0 seen=yes; sleep 1")
        space.patch("cm/by-operator", {"data": {"a": "2"}}, manager="some-operator")
        space.patch("secret/token", {"metadata": {"labels": {"a": "b"}}}, manager="kubectl-create")
        return take(None, kd.manifests("app.json"), kd.helm("audited"))


@pytest.mark.parametrize(
    ("name", "claim", "claimed_by"),
    [
        ("StatefulSet/db", "declared", "app.json:1"),
        ("ConfigMap/audited-new", "declared", "release inherited/audited, revision 2"),
        ("ConfigMap/other-old", "deployed", "release inherited/other"),
        ("ConfigMap/audited-hook", "deployed", "release inherited/audited"),
        ("ConfigMap/by-argo", "deployed", "Application tills"),
        ("ConfigMap/by-old-argo", "deployed", "Application tills"),
        ("ConfigMap/by-flux", "deployed", "Kustomization flux-system/apps"),
        ("ConfigMap/by-terraform", "deployed", "Terraform"),
        ("Pod/db-0", "owned", "statefulset.apps/inherited/db"),
        ("PersistentVolumeClaim/data-db-0", "owned", "statefulset.apps/inherited/db"),
        ("Endpoints/db", "owned", "service/inherited/db"),
        ("Secret/sh.helm.release.v1.gone.v1", "owned", "release inherited/gone"),
        ("ServiceAccount/default", "system", None),
        ("ConfigMap/kube-root-ca.crt", "system", None),
        ("ConfigMap/add-on", "system", None),
        ("ConfigMap/by-operator", "controller", "some-operator"),
    ],
)
def test_a_claim(inherited, name, claim, claimed_by):
    assert claims(inherited)[name] == (claim, claimed_by)


def test_exactly_the_strays_are_unmanaged(inherited):
    by_hand, left_behind = {"stray", "bare", "token", "argo-copy", "helm-copy"}, {"dropped", "audited-old", "gone-old"}
    assert set(inherited.resources.query("status == 'unmanaged'")["name"]) == by_hand | left_behind
    assert set(inherited.inventory.query("claim == 'none'")["name"]) == by_hand | left_behind


def test_the_summary_gives_the_coverage(inherited):
    assert "Coverage: 11 of 19 (57%)" in repr(inherited)


def test_a_saved_snapshot_gives_the_same_inventory(inherited, tmp_path):
    inherited.snapshot.save(tmp_path / "it")
    assert kd.load(tmp_path / "it").audit().inventory.equals(inherited.inventory)


def test_the_rules_say_who_is_a_person(inherited):
    assert claims(inherited.snapshot.audit(kd.Rules(people=["some-*"])))["ConfigMap/by-operator"][0] == "none"
    assert claims(inherited.snapshot.audit(kd.Rules(controllers=["ci"])))["ConfigMap/dropped"][0] == "controller"


def test_suggested_rules_accept_the_strays(inherited):
    inherited.snapshot.audit(inherited.suggest_rules()).check()


def test_the_revert_script_only_gives_advice(inherited):
    script = inherited.revert_script()
    assert ("Nothing declares it" in script, "kubectl" in script) == (True, False)


@pytest.mark.parametrize("view", ["to_html", "to_markdown", "to_json", "to_junit", "to_sarif", "report", "_repr_html_"])
def test_every_report_has_the_strays(inherited, view):
    assert "deployment.apps/inherited/stray" in getattr(inherited, view)()


def test_no_annotations_value_is_kept(space):
    note = {"annotations": {"note": "the-door-code"}}
    space.deploy(obj("Secret", stringData={"a": "a-password"}, metadata=note), how=CLIENT_SIDE)
    shown = everything_shown(take(), space.folder)
    assert ("secret/" in shown, "the-door-code" in shown, "a-password" in shown) == (True, False, False)


def test_a_kind_that_may_not_be_listed_is_an_error_and_no_release_is_taken_for_gone(space):
    space.chart("chart", [config_map(a="1")])
    space.sh("helm install app ./chart")
    audit = take(kubeconfig=space.allow("list", "configmaps"))
    assert audit.resources.loc[f"secret/{space.name}/*", "status"] == "error"
    assert claims(audit)["ConfigMap/it"][0] == "deployed"


def test_a_mistyped_namespace_is_an_error(space):
    assert kd.collect(kd.inventory("no-such-namespace")).audit().status == "error"


def test_a_stray_appears_and_is_resolved(space):
    before = take()
    space.sh("kubectl create configmap stray")
    during = take()
    space.sh("kubectl delete configmap stray")
    assert [kd.changes(*pair)["state"].tolist() for pair in ((before, during), (during, take()))] == [
        ["appeared"],
        ["resolved"],
    ]


def test_the_flag_adds_to_the_projects_sources(space, capsys):
    space.deploy(config_map(a="1"), how=APPLY)
    space.write("kdrift.yaml", "sources: [manifests: app.json]")
    assert main(["audit", "--inventory"]) == 0
    space.sh("kubectl create configmap stray")
    assert main(["audit", "--inventory"]) == 1
    assert f"declared nowhere:\n  configmap/{space.name}/stray: unmanaged" in capsys.readouterr().out


def test_a_fleet_counts_the_strays(space):
    assert kd.fleet(kd.inventory(), contexts=["sandbox"], out="a").clusters["status"].item() == "in-sync"
    space.sh("kubectl create configmap stray")
    assert kd.fleet(kd.inventory(), contexts=["sandbox"], out="b").clusters["unmanaged"].item() == 1
