"""In a preview, each application of the tree is rendered as the commit leaves it, is unchanged, or is an error."""

import json

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.gitops import (
    GIT,
    HERE,
    PRUNE,
    application,
    changes,
    commit,
    data_of,
    declared,
    errors,
    flux_source,
    kustomization,
    url_of,
)
from tests.harness import config_map, drift, merged, obj, verdicts, warned
from tests.registries import CLAIM, write_chart

RED, BLUE = config_map(colour="red"), config_map(colour="blue")
FINALIZER = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}


def app_of_apps(argo, child, *others):
    """The Application app declares `child`, which declares RED."""
    argo.push(RED, path="child")
    argo.push(child, *others)
    argo.sync(RED, name="child", **child["spec"])
    argo.sync(child, *others, syncPolicy=PRUNE)


def test_a_child_has_the_settings_that_the_commit_gives_it_whichever_is_named(argo):
    app_of_apps(argo, application(syncPolicy=PRUNE))
    argo.push(BLUE, path="next")
    argo.push(application(syncPolicy=PRUNE, source={"path": "next"}))
    for name, expected in [(None, {"child", "it"}), ("app", {"child", "it"}), ("child", {"it"})]:
        audit = argo.audit(name, revision="HEAD")
        assert changes(audit) == dict.fromkeys(expected, "update")
        assert drift(audit, "declared", "origin")["data.colour"] == ("blue", "source")


def test_a_child_that_is_not_named_is_shown_only_if_the_commit_touches_it(space, argo):
    app_of_apps(argo, application())
    argo.push(BLUE, path="elsewhere")
    assert list(verdicts(argo.audit(revision="HEAD"))) == ["child"]
    argo.push(BLUE, path="child")
    assert changes(argo.audit(revision="HEAD")) == {"it": "update"}
    both = kd.collect(*(kd.argocd(name, space.name, repo="git", revision="HEAD") for name in ("app", "child"))).audit()
    assert (changes(both), warned(both, "duplicate-resource")) == ({"it": "update"}, [])
    space.write("git/child/kustomization.yaml", "resources: [absent.yaml]")
    commit(space)
    assert "absent.yaml" in errors(argo.audit(revision="HEAD"))["child"]


def test_a_setting_that_the_parent_leaves_to_others_stays(space, argo):
    write_chart(space, "git/chart")
    child = application(source={"path": "chart"})
    argo.push(child)
    argo.sync(child, syncPolicy=PRUNE)
    override = {"helm": {"parameters": [{"name": "colour", "value": "green"}]}}
    space.patch("application/child", {"spec": {"source": override}}, "argocd-image-updater")
    audit = argo.audit(revision="HEAD")
    assert data_of(audit, "it")["colour"] == "green"


def test_a_setting_that_the_parent_is_told_to_ignore_stays(space, argo):
    app_of_apps(argo, application())
    ignored = [{"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/spec/source/path"]}]
    spec = {"ignoreDifferences": ignored, "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}}
    space.patch("application/app", {"spec": spec})
    argo.push(application(source={"path": "absent"}))
    assert changes(argo.audit("child", revision="HEAD")) == {}


@pytest.mark.parametrize("has_finalizer", [True, False])
def test_a_child_application_that_is_renamed(space, argo, has_finalizer):
    app_of_apps(argo, merged(application(), FINALIZER if has_finalizer else {}))
    argo.push(application("next"))
    audits = {name: argo.audit(name, revision="HEAD") for name in (None, "app", "child")}
    space.patch("application/child", {"metadata": {"finalizers": None}})  # Nothing else would let it go.
    gone = {"child": "delete"} | ({"it": "delete"} if has_finalizer else {})
    assert changes(audits[None]) == changes(audits["app"]) == gone | {"next": "create"}
    assert changes(audits["child"]) == gone


def test_a_new_child_that_cannot_be_rendered_is_an_error_and_stops_no_other(argo):
    argo.deploy(RED)
    argo.push(config_map("fresh"), path="fine")
    children = [
        application("fine", source={"path": "fine"}),
        application("absent"),
        application("odd", source="text"),
        application("far", source={"repoURL": url_of("far")}),
        application("away", destination={"server": "https://other.test.example"}),
    ]
    argo.push(RED, *children)
    audit = argo.audit(None, revision="HEAD")
    expected = {"absent": "no folder", "odd": "wrong type", "far": "Give a clone", "away": "another cluster"}
    assert {name: words for name, words in expected.items() if words in errors(audit)[name]} == expected
    assert (len(errors(audit)), verdicts(audit)["fresh"]) == (4, ("missing", "create"))


@pytest.mark.parametrize("target", ["v1.0.0", "stable", "1.x", "commit"])
def test_an_application_that_does_not_follow_the_branch_stays_unless_it_is_named(space, argo, target):
    argo.push(RED, path="child")
    first = argo.push(config_map("other"))
    space.sh("git -C git tag v1.0.0; git -C git branch stable")
    argo.sync(config_map("other"))
    argo.sync(RED, name="child", source={"path": "child", "targetRevision": first if target == "commit" else target})
    argo.push(BLUE, path="child")
    assert changes(argo.audit(None, revision="HEAD")) == {}
    assert changes(argo.audit("child", revision="HEAD")) == {"it": "update"}


def test_a_revision_stands_for_the_branch_that_most_applications_follow(space, argo):
    names = {"a": "release", "b": "refs/heads/release", "c": "main"}
    for name in names:
        argo.push(config_map(name, colour="red"), path=name)
    for name, branch in names.items():
        argo.sync(config_map(name, colour="red"), name=name, source={"path": name, "targetRevision": branch})
    for name in names:
        argo.push(config_map(name, colour="blue"), path=name)
    assert changes(argo.audit(None, revision="HEAD")) == {"a": "update", "b": "update"}


@pytest.mark.parametrize("target", ["v1.1.0", "^1.0.1"])
def test_a_parent_that_moves_a_child_to_another_tag(space, argo, target):
    app_of_apps(argo, application(source={"targetRevision": "v1.0.0"}))
    for tag, colour in (("v1.1.0", "blue"), ("v2.0.0", "green")):
        argo.push(config_map(colour=colour), path="child")
        space.sh(f"git -C git tag {tag}")
    argo.push(application(source={"targetRevision": target}))
    for name in (None, "child"):
        assert declared(argo.audit(name, revision="HEAD"), "data.colour") == "blue"


def test_a_parent_that_cannot_be_rendered(space, argo):
    app_of_apps(argo, application())
    space.write("git/app/kustomization.yaml", "resources: [absent.yaml]")
    commit(space)
    assert "absent.yaml" in errors(argo.audit("child", revision="HEAD"))["app"]
    assert errors(argo.audit("child", revision="HEAD", exclude=["app"])) == {}


def test_the_settings_of_argo_cd_come_from_the_commit_too(argo):
    argo.deploy(RED, config_map("argocd-cm", url="a"))
    argo.push(RED, config_map("argocd-cm", **{"application.resourceTrackingMethod": "label"}))
    assert changes(argo.audit(revision="HEAD")) == {"argocd-cm": "update", "it": "update"}


def test_a_plugin_is_an_error_only_if_the_commit_changes_what_it_is_said_to_read(space, argo):
    argo.push(RED)
    argo.sync(RED, source={"plugin": {}})
    assert changes(argo.audit(revision="HEAD")) == {}
    argo.push(BLUE, path="elsewhere")
    assert "plugin" in errors(argo.audit(revision="HEAD"))["app"]
    space.sh("kubectl annotate application/app argocd.argoproj.io/manifest-generate-paths='.;/shared'")
    assert changes(argo.audit(revision="HEAD")) == {}
    argo.push(BLUE, path="shared")
    assert "plugin" in errors(argo.audit(revision="HEAD"))["app"]


def test_a_revision_for_a_url_that_no_application_uses(space, argo):
    argo.deploy(RED)
    [message] = errors(argo.audit(revision={url_of("gti"): "HEAD"})).values()
    assert "The revision 'HEAD' was not previewed" in message
    assert "They deploy from git.test.example/team/git." in message


def test_it_is_enough_that_one_source_uses_a_clone(space, argo):
    argo.deploy(RED)
    space.sh("cp -r git other")
    argo.sync(name="other", source={"repoURL": url_of("other")})
    clones = {url_of(name): name for name in ("git", "other")}
    sources = [kd.argocd(name, space.name, repo=clones, revision={url_of("git"): "HEAD"}) for name in ("app", "other")]
    assert errors(kd.collect(*sources).audit()) == {}


def test_an_excluded_application_is_untracked_with_its_objects(space, argo, capsys):
    argo.deploy(RED)
    argo.sync(config_map("of-plugin"), name="by-plugin", source={"plugin": {}})
    argo.push(BLUE)
    for glob in ("by-*", f"{space.name}/by-plugin"):
        audit = argo.audit(None, revision="HEAD", exclude=[glob, "mistyped"])
        assert changes(audit) == {"it": "update"}
        assert [verdicts(audit)[name][0] for name in ("by-plugin", "of-plugin")] == ["untracked"] * 2
        assert "mistyped" in warned(audit, "unused-rule")[0]["message"]
    flags = ["audit", "--argocd", "-n", space.name, "--git-repo", "git", "--revision", "HEAD", "--fail-on", "delete"]
    assert (main(flags), main([*flags, "--exclude-app", "by-plugin"])) == (2, 0)


def test_the_variables_of_a_child_kustomization_come_from_the_commit(space, flux):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "names", "optional": False}]}
    child, names = kustomization(postBuild=post_build), config_map("names", COLOUR="red", OTHER="a")
    flux.push(config_map(colour="${COLOUR}"), path="child")
    flux.deploy(child, names)
    flux.reconcile("child", postBuild=post_build)
    flux.push(child, merged(names, {"data": {"OTHER": "b"}}))
    assert "it" not in verdicts(flux.audit(revision="HEAD"))
    flux.push(child, merged(names, {"data": {"COLOUR": "blue"}}))
    for name in (None, "app", "child"):
        assert drift(flux.audit(name, revision="HEAD"), "declared", "origin")["data.colour"] == ("blue", "source")
    flux.push(child)
    assert "ConfigMap names, which is absent" in errors(flux.audit(revision="HEAD"))["child"]


def test_an_application_elsewhere_that_reads_what_the_commit_changes(space, flux):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "names"}]}
    flux.push(config_map(colour="${COLOUR}"), path="aside")
    flux.deploy(config_map("names", COLOUR="red"))
    flux.reconcile("aside", postBuild=post_build)
    flux.push(config_map("names", COLOUR="blue"))
    assert changes(flux.audit(revision="HEAD")) == {"names": "update", "it": "update"}


def test_new_applications_below_new_applications(space, flux):
    flux.deploy(RED)
    flux.push(config_map("leaf", colour="${COLOUR}"), path="second")
    flux.push(kustomization("second", postBuild={"substitute": {"COLOUR": "green"}}), path="first")
    flux.push(RED, kustomization("first"))
    audit = flux.audit(revision="HEAD")
    assert changes(audit) == dict.fromkeys(("first", "second", "leaf"), "create")
    assert data_of(audit, "leaf") == {"colour": "green"}


def test_a_kustomization_that_declares_itself(space, flux):
    flux.deploy(kustomization("app"), RED)
    flux.push(kustomization("app", path="next"), BLUE, path="next")
    flux.push(kustomization("app", path="next"), RED)
    assert changes(flux.audit(revision="HEAD")) == {"app": "update", "it": "update"}
    flux.push(kustomization("app"), BLUE, path="next")
    assert "never settle" in errors(flux.audit(revision="HEAD"))["app"]
    flux.push(RED)
    assert changes(flux.audit(revision="HEAD")) == {"app": "delete", "it": "delete"}


def test_a_kustomization_from_a_generated_artifact(space, flux):
    copies = [
        {"from": "@repo/base/**", "to": "@artifact/app/", "exclude": ["*.skip.yaml"]},
        {"from": "@repo/overlay.yaml", "to": "@artifact/app/all.yaml", "strategy": "Merge"},
    ]
    generator = {"sources": [GIT | {"alias": "repo"}], "artifacts": [{"name": "files", "copy": copies}]}
    space.write("git/overlay.yaml", "data: {size: s}")
    space.write("git/base/it.skip.yaml", [config_map("skipped")])
    flux.push(RED, path="base")
    flux.deploy(merged(RED, {"data": {"size": "s"}}))
    flux.fetched()
    space.provide(obj("ArtifactGenerator", "all", "source.extensions.fluxcd.io/v1beta1", spec=generator))
    space.patch("kustomization/app", {"spec": {"sourceRef": {"kind": "ExternalArtifact", "name": "files"}}})
    assert changes(flux.audit()) == {}
    space.write("git/overlay.yaml", "data: {size: l}")
    commit(space)
    audit = flux.audit(revision="HEAD")
    assert drift(audit, "declared", "origin") == {"data.size": ("l", "source")}


def test_a_git_repository_that_the_commit_moves_to_another_tag(space, flux):
    def pinned(tag):
        return flux_source("GitRepository", "pinned", url=url_of("git"), ref={"tag": tag})

    source_ref = {"kind": "GitRepository", "name": "pinned"}
    flux.push(RED, path="child")
    flux.deploy(pinned("v1"))
    flux.reconcile("child", sourceRef=source_ref)
    space.sh("git -C git tag v1")
    flux.push(BLUE, path="child")
    space.sh("git -C git tag v2")
    assert changes(flux.audit(None, revision="HEAD")) == {}
    flux.push(pinned("v2"))
    assert changes(flux.audit(None, revision="HEAD")) == {"pinned": "update", "it": "update"}


def places(audit):
    """The file and line of each SARIF result, by the name of its resource and its path."""
    found = {}
    for result in json.loads(audit.to_sarif())["runs"][0]["results"]:
        [location] = result["locations"]
        name, physical = location["logicalLocations"][0]["fullyQualifiedName"], location["physicalLocation"]
        found[name.rpartition("/")[2]] = (physical["artifactLocation"]["uri"], physical["region"]["startLine"])
    return found


def test_sarif_points_at_a_line_that_the_commit_changes(space, argo):
    def child(values):
        lines = "# A comment.\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: child}\nspec:\n"
        source = f"  source:\n    repoURL: {url_of('git')}\n    path: chart\n    helm: {{valuesObject: {values}}}\n"
        space.write("git/app/child.yaml", f"{lines}  destination: {{server: '{HERE}', namespace: $NS}}\n{source}")
        return application(source={"path": "chart", "helm": {"valuesObject": json.loads(values)}})

    write_chart(space, "git/chart")
    space.write("git/app/own.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: own}\ndata:\n  a: b\n")
    deployed = child("{}")
    del deployed["spec"]["source"]["targetRevision"]
    commit(space)
    argo.sync(
        config_map(colour="red", version="0.1.0"), CLAIM, name="child", source={"path": "chart"}, syncPolicy=PRUNE
    )
    argo.sync(deployed, config_map("own", a="b"))
    space.sh("sed -i 's/a: b/a: c/' git/app/own.yaml; sed -i 's/disk: true/disk: false/' git/chart/values.yaml")
    commit(space)
    found = places(argo.audit(None, revision="HEAD"))
    assert (found["own data.a"], found["disk ."]) == (("app/own.yaml", 5), ("chart/values.yaml", 2))
    child('{"colour": "blue"}')
    commit(space)
    assert places(argo.audit(None, revision="HEAD"))["it data.colour"] == ("app/child.yaml", 10)
