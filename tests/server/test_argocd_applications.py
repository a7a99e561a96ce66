"""Which objects an Application has, at which commit, and what is said where that cannot be told."""

import json

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.gitops import ARGO, annotated, commit, errors, url_of
from tests.harness import config_map, drift, everything_shown, obj, verdicts, warned

RED, BLUE = config_map(colour="red"), config_map(colour="blue")
SERVER_SIDE = ["ServerSideApply=true"]


def test_the_synced_commit_counts_and_a_revision_previews_another(space, argo):
    argo.deploy(RED, options=SERVER_SIDE)
    argo.push(BLUE)
    space.write("git/app/uncommitted.yaml", [config_map("draft")])
    assert verdicts(argo.audit()) == {"it": ("in-sync", "none")}
    for revision in ("HEAD", {url_of("git"): "main"}):
        assert drift(argo.audit(revision=revision), "declared", "origin") == {"data.colour": ("blue", "source")}
    space.assert_nothing_was_written()


def test_an_object_of_a_commit_that_was_only_compared_is_not_missing(argo):
    synced, later = argo.push(RED), argo.push(RED, config_map("new"))
    source = {"repoURL": url_of("git"), "path": "app"}
    rows = [argo.row(RED), argo.row(config_map("new"), status="OutOfSync")]
    status = {"history": [{"source": source, "revision": synced}], "sync": {"revision": later}, "resources": rows}
    argo.sync(RED, status=status)
    assert verdicts(argo.audit()) == {"it": ("in-sync", "none")}


@pytest.mark.parametrize(
    ("policy", "own_options", "action"),
    [
        ({"automated": {"prune": True}}, "", "delete"),
        ({"automated": {"prune": True}}, "Delete=false, Prune=false", "none"),
        ({"automated": {"prune": True, "enabled": False}}, "", "none"),
        ({"automated": {}}, "", "none"),
    ],
)
def test_an_object_that_a_commit_drops_is_deleted_only_by_a_prune(argo, policy, own_options, action):
    argo.deploy(RED, annotated(config_map("old"), f"{ARGO}/sync-options", own_options), syncPolicy=policy)
    argo.push(RED)
    assert verdicts(argo.audit(revision="HEAD"))["old"] == ("orphaned", action)


def test_an_object_with_its_mark_that_it_does_not_list_is_an_orphan(argo):
    argo.deploy(RED)
    argo.send(config_map("left"))
    argo.send(annotated(config_map("extraneous"), f"{ARGO}/compare-options", "IgnoreExtraneous"))
    argo.send(config_map("theirs"), name="another")
    expected = {"it": ("in-sync", "none"), "left": ("orphaned", "none"), "extraneous": ("in-sync", "none")}
    assert verdicts(argo.audit()) == verdicts(argo.audit(repo=None)) == expected


def test_with_no_clone_last_applied_counts_only_if_argo_cd_wrote_it(space, argo):
    argo.deploy(RED, config_map("edited", a="1"), config_map("reapplied", a="1"), config_map("deleted"))
    space.patch("configmap/edited", {"data": {"a": "2"}})
    space.deploy(config_map("reapplied", a="2"), how="kubectl apply -f")
    space.sh("kubectl delete configmap/deleted")
    audit = argo.audit(repo=None)
    statuses = {name: status for name, (status, _) in verdicts(audit).items()}
    assert statuses == {"it": "in-sync", "edited": "drifted", "reapplied": "error", "deleted": "missing"}
    assert "git.test.example/team/git as repo" in errors(audit)["reapplied"]
    assert set(drift(audit, "origin").values()) == {"cluster"}


def test_another_source_gives_the_values_that_the_cluster_lacks(space, argo):
    argo.deploy(RED, options=SERVER_SIDE)
    audit = kd.collect(kd.manifests("git/app"), kd.argocd("app", space.name)).audit()
    assert verdicts(audit) == {"it": ("in-sync", "none")}
    assert verdicts(argo.audit(repo=None, enable_resources=False)) == {"it": ("untracked", "unknown")}


@pytest.mark.parametrize(
    "source", [{"plugin": {}}, {"chart": "web", "repoURL": "http://127.0.0.1:1"}, {"path": "jsonnet"}]
)
@pytest.mark.parametrize("options", [[], SERVER_SIDE], ids=["values kept", "values not kept"])
def test_what_no_clone_renders_is_an_error_unless_the_cluster_keeps_its_values(space, argo, source, options):
    space.write("git/jsonnet/main.jsonnet", "{}")
    argo.push(RED)
    argo.sync(RED, source=source, options=options)
    assert set(errors(argo.audit(fetch=False))) == ({"app", "it"} if options else set())


def test_a_commit_that_the_clone_lacks_is_an_error_and_the_rest_is_still_compared(space, argo):
    argo.push(RED)
    space.sh("cp -r git stale")
    argo.deploy(BLUE)
    audit = argo.audit(repo="stale")
    assert verdicts(audit) == {"app": ("error", "unknown"), "it": ("in-sync", "none")}
    assert "has no commit" in errors(audit)["app"]
    assert "has no revision 'nowhere'" in errors(argo.audit(revision="nowhere"))["app"]


def test_a_clone_of_another_repository_is_an_error(space, argo):
    argo.deploy(RED)
    space.write("other/readme", "text")
    commit(space, "other")
    [message] = errors(argo.audit(repo="other", revision="HEAD")).values()
    assert "git.test.example/team/git" in message
    audit = argo.audit(repo={"git@git.test.example:team/git": "git", url_of("other"): "other"})
    assert list(errors(audit)) == ["repo git.test.example/team/other"]
    assert verdicts(audit)["it"] == ("in-sync", "none")


def test_each_application_that_cannot_be_audited_is_one_error_and_stops_no_other(space, argo):
    space.write("git/broken/kustomization.yaml", "resources: [absent.yaml]")
    argo.deploy(RED)
    argo.sync(name="broken", source={"path": "broken"})
    argo.sync(name="remote", destination={"server": "https://other.test.example"})
    argo.sync(name="new", status={"history": []})
    audit = argo.audit(name=None)
    found = errors(audit)
    assert verdicts(audit)["it"] == ("in-sync", "none")
    assert sorted(found) == ["broken", "new", "remote"]
    assert "absent.yaml" in found["broken"]
    assert "kdrift-" not in found["broken"]  # The temporary folder.
    assert "another cluster" in found["remote"]
    assert "never been synced" in found["new"]


def test_no_application_is_never_clean(space, argo):
    with pytest.raises(kd.KdriftError, match="no Argo CD Applications named 'app'"):
        argo.audit(repo=None)
    assert argo.audit(name=None, repo=None).status == "error"
    refused = kd.collect(kd.argocd(namespace=space.name), kubeconfig=space.allow("get", "configmaps")).audit()
    assert "forbidden" in errors(refused)["*"]


def test_an_application_in_a_file_says_that_its_objects_are_not_audited(space, argo):
    argo.deploy(RED)
    space.declare(obj("Application", "app", "argoproj.io/v1alpha1"))
    assert "kd.argocd" in warned(space.audit(), "not-compared")[0]["message"]
    assert not warned(kd.collect(kd.manifests("app.json"), kd.argocd("app", space.name)).audit(), "not-compared")


def test_the_views_group_by_application_and_show_no_secret(space, argo):
    secret = obj("Secret", "key", stringData={"token": "plum-harbour-7731"})
    argo.push(config_map("quiet"), path="quiet")
    argo.sync(config_map("quiet"), name="quiet", source={"path": "quiet"})
    argo.deploy(RED, secret)
    space.patch("configmap/it", {"data": {"colour": "green"}})
    audit, name = argo.audit(name=None), f"Application {space.name}/app"
    assert f"By application:\n  {name}: 1 drifted, 1 in-sync\n" in repr(audit)
    assert f"`{name}`: 1 drifted, 1 in-sync" in audit.to_markdown()
    for view in (audit._repr_html_(), audit.to_html(), audit.report()):
        assert "Resources by application" in view
    assert "Applications with drift or errors: 1 of 2." in repr(audit)
    assert "plum-harbour" not in everything_shown(audit, space.folder)
    tab = audit.explore()._built["drift"]
    tab.bar.menus["application"].value = f"Application {space.name}/quiet"
    assert list(tab._listed["name"]) == ["quiet"]


def test_the_command_and_a_first_look(space, argo, capsys, monkeypatch):
    argo.deploy(RED, options=SERVER_SIDE)
    argo.push(BLUE)
    flags = ["audit", "--argocd", f"{space.name}/app", "--git-repo", f"{url_of('git')}=git"]
    assert (main(flags), main([*flags, "--revision", "HEAD"])) == (0, 1)
    space.sh("kubectl delete applications -A --field-selector=metadata.namespace!=$NS")
    monkeypatch.chdir("git")
    assert main(["init"]) == 0
    assert "Found 1 Application." in capsys.readouterr().out
    assert verdicts(kd.project().audit()) == {"it": ("in-sync", "none")}
    assert main(["audit", "--revision", "HEAD", "--fail-on", "cluster"]) == 0
    assert "blue" in capsys.readouterr().out
    space.sh("rm git/kdrift.yaml")
    assert main(["init", "--revision", "HEAD"]) == 0
    assert verdicts(kd.project().audit()) == {"it": ("drifted", "update")}


def test_init_says_that_it_may_not_look_for_applications(space, argo, monkeypatch, capsys):
    monkeypatch.setenv("KUBECONFIG", str(space.kubeconfig("viewer")))
    assert main(["init"]) == 0
    assert "You may not list application.argoproj.io" in capsys.readouterr().out


def test_all_namespaces_finds_an_application_outside_argo_cds_own(space, argo):
    argo.deploy(config_map(a="1"))
    audit = kd.collect(kd.argocd("app", all_namespaces=True), compare="local").audit()
    assert f"configmap/{space.name}/it" in audit.resources.index


def test_a_commit_that_argo_cd_found_to_match_the_cluster_is_the_deployed_one(space, argo):
    argo.deploy(RED)
    space.patch("cm/it", {"data": {"colour": "blue"}})
    space.sh("cp -r git stale")
    space.patch("application/app", {"status": {"sync": {"status": "Synced", "revision": argo.push(BLUE)}}})
    assert (argo.audit().status, argo.audit(repo="stale").status) == ("in-sync", "drifted")


def test_with_no_history_the_last_operation_tells_what_was_synced(space, argo):
    source = {"repoURL": url_of("git"), "path": "app"}
    operation = {"phase": "Succeeded", "syncResult": {"source": source, "revision": argo.push(RED)}}
    argo.sync(RED, options=SERVER_SIDE, status={"history": [], "operationState": operation})
    assert argo.audit().status == "in-sync"


def test_a_null_that_the_history_has_lost_is_taken_from_the_spec(space, argo):
    space.chart("git/app", [config_map(colour="{{ .Values.colour | default `none` }}")], {"colour": "red"})
    commit(space)
    argo.sync(config_map(colour="none"), source={"helm": {"valuesObject": {"a": 1}}})
    null = [{"op": "add", "path": "/spec/source/helm/valuesObject/colour", "value": None}]
    space.sh(f"kubectl patch application app --type=json -p '{json.dumps(null)}'")
    assert argo.audit().status == "in-sync"


def test_a_preview_renders_what_the_source_hydrator_would(space, argo):
    argo.deploy(RED)
    dry = {"repoURL": url_of("git"), "targetRevision": "main", "path": "dry"}
    space.patch("application/app", {"spec": {"source": None, "sourceHydrator": {"drySource": dry}}})
    argo.push(BLUE, path="dry")
    assert list(argo.audit(revision="HEAD").drift["declared"]) == ["blue"]
