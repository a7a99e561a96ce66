"""Flux's objects, held against the real `flux build` and `flux diff`."""

import base64
import re

import pytest
import yaml

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.gitops import FLUX, annotated, commit, errors
from tests.harness import MAIN, config_map, drift, everything_shown, obj, row, verdicts, warned, workload

RED, BLUE = config_map(colour="red"), config_map(colour="blue")
PASSWORD = "fig-meadow-5519"
VARIABLES = {"substituteFrom": [{"kind": "ConfigMap", "name": "plain"}, {"kind": "Secret", "name": "hidden"}]}


def test_it_declares_what_flux_build_prints(space, flux):
    space.provide(config_map("plain", SIZE="3", COLOUR="grey", KEPT="x"), obj("Secret", "hidden"))
    space.write("git/app/web.yaml", yaml.safe_dump(workload(replicas="${SIZE}")))
    space.write(
        "git/app/.hidden/a.yml", [config_map("a", upper="${COLOUR^^}", default="${UNSET:=d}", text="$${KEPT} $KEPT")]
    )
    space.write("git/app/b.yaml", [annotated(config_map("b", raw="${KEPT}"), f"{FLUX}/substitute", "disabled")])
    space.write(
        "git/app/sub/kustomization.yaml", "{resources: [../../base], configMapGenerator: [{name: made, files: [k=f]}]}"
    )
    space.write("git/app/sub/f", "content")
    space.write("git/base/kustomization.yaml", "resources: [c.yaml]")
    space.write("git/base/c.yaml", [config_map("c")])
    commit(space)
    flux.reconcile(
        namePrefix="p-",
        images=[{"name": "app", "newTag": "2"}],
        patches=[{"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/paused, value: true}"}],
        commonMetadata={"labels": {"team": "a"}},
        postBuild=VARIABLES | {"substitute": {"COLOUR": "red"}},
    )
    before = space.sh("find git -printf '%p %T@\\n'")
    audit = flux.audit()
    built = list(filter(None, yaml.safe_load_all(flux.run("build").stdout)))
    declared = [record.declared for record in audit.snapshot.contents.records()]
    assert len(built) == 5
    assert sorted(declared, key=lambda body: body["metadata"]["name"]) == sorted(
        built, key=lambda body: body["metadata"]["name"]
    )
    assert set(verdicts(audit).values()) == {("in-sync", "none")}
    assert flux.run("diff").returncode == 0
    assert space.sh("find git -printf '%p %T@\\n'") == before
    space.assert_nothing_was_written()


def test_a_preview_has_the_changes_that_flux_diff_shows(space, flux):
    flux.deploy(RED, config_map("edited", a="1"), config_map("same"), config_map("old"), config_map("deleted"))
    space.patch("configmap/edited", {"data": {"a": "2"}})
    space.sh("kubectl delete configmap/deleted")
    flux.push(BLUE, config_map("edited", a="1"), config_map("same"), config_map("new"), config_map("deleted"))
    audit = flux.audit(revision="HEAD")
    words = {"update": "drifted", "create": "created", "delete": "deleted"}
    foretold = {name: words[action] for name, (_, action) in verdicts(audit).items() if action != "none"}
    assert foretold == dict(re.findall(r"ConfigMap/[^/]+/(\S+) (\w+)", flux.run("diff").stdout))
    origins = dict(zip(audit.drift["name"], audit.drift["origin"], strict=True))
    assert origins == {"it": "source", "new": "source", "old": "source", "edited": "cluster", "deleted": "cluster"}


@pytest.mark.parametrize(
    ("switch", "manager", "verdict"),
    [
        ("ssa=Override", "kubectl-set", ("drifted", "update")),
        ("ssa=merge", "kubectl-set", ("drifted", "none")),
        ("ssa=Override", "k9s", ("drifted", "none")),
        ("ssa=Override", "tracing-injector", ("in-sync", "none")),
    ],
)
def test_flux_removes_only_what_kubectl_added(space, flux, switch, manager, verdict):
    key, value = switch.split("=")
    flux.deploy(annotated(workload(), f"{FLUX}/{key}", value))
    space.sh(f"kubectl set env deployment/it DEBUG=1 --field-manager={manager}")
    assert verdicts(flux.audit()) == {"it": verdict}


def test_what_flux_is_told_to_pass_over(space, flux):
    skipped = annotated(config_map("skipped", a="1"), f"{FLUX}/reconcile", "Disabled")
    created = annotated(config_map("created", a="1"), f"{FLUX}/ssa", "IfNotPresent")
    flux.deploy(RED, skipped, created)
    for name in ("skipped", "created"):
        space.patch(f"configmap/{name}", {"data": {"a": "2"}})
    space.patch(
        "configmap/it", {"data": {"colour": "green"}, "metadata": {"annotations": {f"{FLUX}/reconcile": "disabled"}}}
    )
    audit, untracked = flux.audit(), ("untracked", "unknown")
    assert verdicts(audit) == {"it": ("drifted", "none"), "skipped": untracked, "created": untracked}
    assert warned(audit, "not-reverted")[0]["path"] == "data.colour"
    assert "drifted" not in flux.run("diff").stdout


@pytest.mark.parametrize(
    ("prune", "label", "action"),
    [(True, "a=b", "delete"), (True, f"{FLUX}/prune=disabled", "none"), (False, "a=b", "none")],
)
def test_an_object_that_a_commit_drops(space, flux, prune, label, action):
    flux.deploy(RED, obj("Role", "old:one", "rbac.authorization.k8s.io/v1"), prune=prune)
    space.sh(f"kubectl label role/old:one {label}")
    flux.push(RED)
    assert verdicts(flux.audit(revision="HEAD"))["old:one"] == ("orphaned", action)


def test_an_object_that_the_inventory_forgot_is_found_by_its_labels(space, flux):
    flux.deploy(RED, obj("ServiceAccount", "left"))
    flux.deploy(RED)
    space.provide(
        obj(
            "Service",
            "copied",
            metadata={"labels": {f"{FLUX}/name": "app", f"{FLUX}/namespace": "$NS"}},
            spec={"clusterIP": "None"},
        )
    )
    assert verdicts(flux.audit()) == {"it": ("in-sync", "none"), "left": ("orphaned", "none")}
    assert verdicts(flux.audit(repo=None)) == {"it": ("error", "unknown"), "left": ("orphaned", "none")}
    viewer = space.allow("get,list", "configmaps,serviceaccounts,kustomizations,helmreleases,gitrepositories")
    audit = kd.collect(kd.flux("app", space.name, repo="git"), kubeconfig=viewer).audit()
    assert verdicts(audit)["left"] == ("orphaned", "none")
    assert "may be overlooked" in warned(audit, "not-compared")[0]["message"]


def test_a_variable_from_a_secret_is_never_shown(space, flux):
    space.provide(config_map("plain", HOST="db"), obj("Secret", "hidden", stringData={"WORD": PASSWORD, "PIN": "q7z"}))
    env = [{"name": "A", "value": "${WORD^^}"}, {"name": "B", "value": "x${PIN}"}, {"name": "C", "value": "${HOST}"}]
    flux.deploy(workload(container={"env": env}), config_map("link", to="a/${WORD}/b"), postBuild=VARIABLES)
    space.patch("secret/hidden", {"stringData": {"WORD": "kiwi-summit-8842"}})
    space.patch(
        "deployment/it", [{"op": "add", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "Z"}}]
    )
    audit = flux.audit()
    assert drift(audit, "declared", "live")[f'{MAIN}.env[name="A"].value'] == ("(secret)", "(secret)")
    assert row(audit, f'{MAIN}.env[name="C"].value')["live"] == "db"
    shown = everything_shown(audit, space.folder).lower()
    assert [text for text in (PASSWORD, "kiwi-summit", "xq7z") if text in shown] == []


def test_a_variable_that_has_changed_since_is_a_change_in_the_source(space, flux):
    space.provide(config_map("plain", COLOUR="red"), obj("Secret", "hidden"))
    flux.deploy(config_map(colour="${COLOUR}"), postBuild=VARIABLES)
    space.patch("configmap/plain", {"data": {"COLOUR": "blue"}})
    assert drift(flux.audit(), "declared", "origin") == {"data.colour": ("blue", "source")}


def test_a_build_that_fails_shows_no_secret(space, flux):
    space.provide(config_map("plain"), obj("Secret", "hidden", stringData={"WORD": f"*{PASSWORD}"}))
    flux.declare(postBuild=VARIABLES)
    space.write("git/app/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: it\ndata:\n  a: ${WORD}\n")
    commit(space)
    flux.applied()
    audit = flux.audit()
    assert "flux exited" in errors(audit)["app"]
    assert PASSWORD not in everything_shown(audit, space.folder)


def test_variables_that_cannot_be_read_are_an_error(space, flux):
    space.provide(config_map("plain"), obj("Secret", "hidden"))
    flux.deploy(RED, postBuild=VARIABLES)
    viewer = space.allow("get,list", "configmaps,kustomizations,helmreleases,gitrepositories")
    refused = kd.collect(kd.flux("app", space.name, repo="git"), kubeconfig=viewer).audit()
    assert "forbidden" in errors(refused)["app"]
    space.sh("kubectl delete secret/hidden")
    assert "Secret hidden, which is absent" in errors(flux.audit())["app"]


def test_of_a_sops_secret_only_the_keys_are_compared(space, flux):
    cipher = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
    sops = {"mac": cipher, "version": "3.9.0", "encrypted_regex": "^(data|stringData)$"}
    flux.deploy(obj("Secret", stringData={"kept": cipher, "lost": cipher}, sops=sops))
    space.patch(
        "secret/it", {"data": {"kept": base64.b64encode(b"real").decode(), "lost": None}}, "kustomize-controller"
    )
    audit = flux.audit()
    assert list(drift(audit)) == ["data.lost"]
    assert row(audit, "data.kept")["ignored_as"] == "encrypted"


@pytest.mark.parametrize(
    ("files", "repository"),
    [
        ({".sourceignore": "/app/drafts/"}, {}),
        ({"app/.sourceignore": "drafts"}, {}),
        ({}, {"ignore": "/*\n!/app/all.yaml"}),
    ],
)
def test_what_the_artifact_leaves_out_is_not_built(space, flux, files, repository):
    flux.deploy(RED, repository=repository)
    for name, text in (files | {"app/drafts/notes.yaml": "no: object"}).items():
        space.write(f"git/{name}", text)
    commit(space)
    assert verdicts(flux.audit(revision="HEAD")) == {"it": ("in-sync", "none")}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"kubeConfig": {"secretRef": {"name": "other"}}}, "another cluster"),
        ({"sourceRef": {"kind": "OCIRepository", "name": "image"}}, "OCIRepository"),
        ({"components": ["../../.."]}, "leads out"),
        (
            {"repository": {"include": [{"repository": {"name": "shared"}, "toPath": "app/shared"}]}},
            "another GitRepository",
        ),
        ({"targetNamespace": None}, "names no namespace"),
    ],
)
def test_what_cannot_be_built_is_an_error(flux, spec, words):
    flux.push(RED)
    flux.declare(**spec)
    flux.applied()
    [message] = errors(flux.audit()).values()
    assert words in message


def test_a_kustomization_that_is_suspended_or_behind_is_a_warning(space, flux):
    flux.deploy(RED)
    assert flux.audit().warnings.empty
    space.patch(
        "kustomization/app --subresource=status", {"status": {"lastAttemptedRevision": "main@sha1:" + "a" * 40}}
    )
    assert "has not finished" in warned(flux.audit(), "release-state")[0]["message"]
    space.sh("flux suspend kustomization app -n $NS")
    assert "suspended" in warned(flux.audit(), "release-state")[0]["message"]


def test_a_helm_release_needs_no_clone_and_has_its_own_ignores(space, flux):
    templates = [config_map(name, a="{{ .Values.word }}", b="1") for name in ("web-a", "other")]
    space.chart("git/chart", templates)
    space.provide(obj("Secret", "values", stringData={"values.yaml": f"word: {PASSWORD}"}))
    ignore = [{"paths": ["/data/b"], "target": {"kind": "ConfigMap", "name": "web-.*"}}]
    flux.release(
        {"word": PASSWORD}, valuesFrom=[{"kind": "Secret", "name": "values"}], driftDetection={"ignore": ignore}
    )
    for name in ("web-a", "other"):
        space.patch(f"configmap/{name}", {"data": {"b": "2"}})
    audit = kd.collect(kd.helm(), kd.flux(namespace=space.name)).audit()
    assert list(audit.drift["name"]) == ["other"]
    assert set(audit.resources["declared_in"]) == {f"HelmRelease {space.name}/app"}
    assert not warned(audit, "duplicate-resource")
    assert PASSWORD not in everything_shown(audit, space.folder)


@pytest.mark.parametrize("strategy", ["Revision", "ChartVersion"])
def test_a_revision_previews_a_chart_in_git_if_flux_would_upgrade(space, flux, strategy):
    space.chart("git/chart", [RED, config_map("old")])
    commit(space)
    flux.release(chart={"reconcileStrategy": strategy})
    space.chart("git/chart", [BLUE])
    commit(space)
    audit = flux.audit(revision="HEAD")
    if strategy == "Revision":
        assert verdicts(audit) == {"it": ("drifted", "update"), "old": ("orphaned", "delete")}
        assert drift(audit, "origin")["data.colour"] == "source"
    else:
        assert audit.status == "in-sync"
        assert "new version" in warned(audit, "not-compared")[0]["message"]


def test_the_command_and_a_first_look(space, flux, capsys):
    flux.deploy(RED)
    assert main(["audit", "--flux", "-n", space.name, "--git-repo", "git"]) == 0
    space.sh("kubectl delete kustomizations,helmreleases -A --field-selector=metadata.namespace!=$NS")
    assert main(["init"]) == 0
    assert "Found 1 Kustomization." in capsys.readouterr().out
    assert "as repo" in errors(kd.project().audit())["it"]
