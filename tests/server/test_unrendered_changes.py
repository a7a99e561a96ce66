"""A change in a previewed commit is rendered, is shown to alter nothing, or is an error."""

import pytest

import kdrift_nb as kd
from tests.gitops import FLUX, HERE, commit, errors, url_of
from tests.harness import config_map, drift, merged, obj, verdicts

RED, BLUE = config_map(colour="red"), config_map(colour="blue")
PRUNE = {"automated": {"prune": True}}
FINALIZER = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}
GIT = {"kind": "GitRepository", "name": "git"}
SOURCES = "source.toolkit.fluxcd.io/v1"


def unrendered(audit):
    """Each error's message, by the kind and the name of its application, with no namespace."""
    return {f"{name.split()[0]} {name.rpartition('/')[2]}": message for name, message in errors(audit).items()}


def assert_errors(audit, expected):
    found = unrendered(audit)
    assert sorted(found) == sorted(expected), found
    for name, words in expected.items():
        assert words in found[name]


def application(name="child", **spec):
    source = {"repoURL": url_of("git"), "targetRevision": "main", "path": "child"}
    spec = merged({"source": source, "destination": {"server": HERE, "namespace": "$NS"}}, spec)
    return obj("Application", name, "argoproj.io/v1alpha1", spec=spec)


def app_of_apps(argo, child, *others):
    """The Application app declares `child`, which declares RED."""
    argo.push(RED, path="child")
    argo.push(child, *others)
    argo.sync(RED, name="child", source=child["spec"]["source"])
    argo.sync(child, *others, syncPolicy=PRUNE)


def test_the_settings_of_a_child_application(argo):
    app_of_apps(argo, application())
    argo.push(merged(application(revisionHistoryLimit=3), {"metadata": {"labels": {"team": "a"}}}), config_map("new"))
    for name in (None, "app", "child"):
        assert_errors(argo.audit(name, revision="HEAD"), {})
    argo.push(application(source={"directory": {"exclude": "all.yaml"}}))
    for name in (None, "app", "child"):
        assert_errors(argo.audit(name, revision="HEAD"), {"Application child": "changes its spec.source.directory"})
    audit = argo.audit(None, revision="HEAD")
    assert any(path.startswith("spec.source.directory") for path in drift(audit))
    with pytest.raises(kd.DriftError, match="could not be checked"):
        audit.check(fail_on="delete,data-loss")


@pytest.mark.parametrize("has_finalizer", [True, False])
def test_a_child_application_that_is_renamed(space, argo, has_finalizer):
    app_of_apps(argo, merged(application(), FINALIZER if has_finalizer else {}))
    argo.push(application("next"))
    audits = {name: argo.audit(name, revision="HEAD") for name in (None, "app", "child")}
    space.patch("application/child", {"metadata": {"finalizers": None}})  # Nothing else would let it go.
    assert_errors(audits[None], {})
    assert verdicts(audits[None])["child"] == ("orphaned", "delete")
    assert verdicts(audits[None])["it"][1] == ("delete" if has_finalizer else "none")
    assert_errors(audits["app"], {"Application next": "adds it"})
    assert_errors(audits["child"], {"Application child": "deletes it"} if has_finalizer else {})


def test_a_new_child_application_that_the_commit_cannot_render(argo):
    argo.deploy(RED)
    children = [
        application("absent"),
        application("odd", source="text"),
        application("far", source={"repoURL": url_of("far")}),
    ]
    argo.push(RED, *children)
    assert_errors(
        argo.audit(None, revision="HEAD"), {f"Application {name}": "adds it" for name in ("absent", "odd", "far")}
    )


def test_the_folder_of_a_child_that_is_not_audited(space, argo):
    app_of_apps(argo, application())
    argo.push(BLUE, path="child")
    assert_errors(argo.audit(revision="HEAD"), {"Application child": f"configmap/it of Application {space.name}/child"})
    both = [kd.argocd(name, space.name, repo="git", revision="HEAD") for name in ("app", "child")]
    assert_errors(kd.collect(*both).audit(), {})
    space.write("git/child/kustomization.yaml", "resources: [absent.yaml]")
    commit(space)
    assert_errors(argo.audit(revision="HEAD"), {"Application child": "It is not known whether"})


def test_a_child_on_a_tag_does_not_move_with_the_merge(space, argo):
    app_of_apps(argo, application(source={"targetRevision": "v1"}))
    space.sh("git -C git tag v1")
    argo.push(BLUE, path="child")
    assert_errors(argo.audit(revision="HEAD"), {})


def test_a_parent_that_cannot_be_rendered(space, argo):
    app_of_apps(argo, application())
    space.write("git/app/kustomization.yaml", "resources: [absent.yaml]")
    commit(space)
    assert_errors(argo.audit("child", revision="HEAD"), {"Application app": "absent.yaml"})


def test_the_settings_of_argo_cd(argo):
    argo.deploy(config_map("argocd-cm", url="a"))
    argo.push(config_map("argocd-cm", url="b"))
    assert_errors(argo.audit(revision="HEAD"), {})
    argo.push(config_map("argocd-cm", **{"kustomize.buildOptions": "--enable-helm"}))
    assert_errors(argo.audit(revision="HEAD"), {"Application app": "data.kustomize.buildOptions of ConfigMap"})


def application_set(**generator):
    git = {"repoURL": url_of("git"), "revision": "main"} | generator
    spec = {"generators": [{"matrix": {"generators": [{"git": git}, {"list": {}}]}}], "template": {}}
    return obj("ApplicationSet", "all", "argoproj.io/v1alpha1", spec=spec)


def test_the_folders_of_an_application_set_that_nothing_tracks(space, argo):
    space.write("git/teams/a/notes", "1")
    argo.deploy(RED)
    space.provide(application_set(directories=[{"path": "teams/*"}, {"path": "teams/draft", "exclude": True}]))
    for path in ("teams/a/deeper", "teams/draft", "teams/.hidden"):
        argo.push(BLUE, path=path)
    assert_errors(argo.audit(None, revision="HEAD"), {})
    argo.push(BLUE, path="teams/b")
    assert_errors(argo.audit(None, revision="HEAD"), {"ApplicationSet all": "changes teams/b, which it reads"})


def test_the_files_and_the_settings_of_an_application_set(space, argo):
    files = [{"path": "teams/**/team.json"}]
    space.write("git/teams/a/team.json", "{}")
    argo.deploy(application_set(files=files))
    argo.push(application_set(files=files, requeueAfterSeconds=5))
    assert_errors(argo.audit(revision="HEAD"), {})
    space.write("git/teams/a/team.json", '{"size": 2}')
    argo.push(application_set(files=files, values={"a": "b"}))
    message = unrendered(argo.audit(revision="HEAD"))["ApplicationSet all"]
    assert "changes its spec.generators. It also changes teams/a/team.json" in message


def test_a_cluster_that_an_application_set_selects(space, argo):
    argo.deploy(RED)
    space.provide(obj("ApplicationSet", "all", "argoproj.io/v1alpha1", spec={"generators": [{"clusters": {}}]}))
    argo.push(RED, obj("Secret", "other"))
    assert_errors(argo.audit(revision="HEAD"), {})
    argo.push(RED, obj("Secret", "edge", metadata={"labels": {"argocd.argoproj.io/secret-type": "cluster"}}))
    assert_errors(argo.audit(revision="HEAD"), {"ApplicationSet all": "edge, which it selects"})


def test_the_value_files_of_a_chart_from_a_registry(space, argo):
    space.write("git/values.yaml", "a: 1")
    chart = {"repoURL": "charts.test.example", "chart": "web", "helm": {"valueFiles": ["$own/values.yaml"]}}
    sources = [chart, {"repoURL": url_of("git"), "ref": "own"}]
    history = [{"sources": sources, "revisions": ["1.0.0", commit(space)]}]
    argo.sync(RED, sources=sources, status={"history": history})
    argo.push(BLUE, path="elsewhere")
    assert verdicts(argo.audit(revision="HEAD")) == {"it": ("in-sync", "none")}
    space.write("git/values.yaml", "a: 2")
    commit(space)
    assert "Helm repository" in errors(argo.audit(revision="HEAD"))["app"]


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


def release(**spec):
    spec = {"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "chart"}} | spec
    return obj("HelmRelease", "app", "helm.toolkit.fluxcd.io/v2", spec=spec)


def registry(tag="1.0.0", interval="1m"):
    spec = {"url": "oci://registry.test.example/chart", "interval": interval, "ref": {"tag": tag}}
    return obj("OCIRepository", "chart", SOURCES, spec=spec)


def kustomization(name="child", **spec):
    spec = {"interval": "1m", "prune": True, "path": name, "sourceRef": GIT, "targetNamespace": "$NS"} | spec
    return obj("Kustomization", name, f"{FLUX}/v1", spec=spec)


def deploy_with_release(space, flux, *objects):
    """The Kustomization root declares these, of which one is the HelmRelease app."""
    space.chart("git/chart", [RED])
    flux.push(*objects, path="root")
    flux.reconcile("root")
    flux.fetched()
    flux.install()


def test_the_inputs_of_a_helm_release(space, flux):
    values_from = [{"kind": "ConfigMap", "name": "values"}]
    deployed = {
        "release": release(valuesFrom=values_from, values={"disk": True}),
        "registry": registry(),
        "values": config_map("values", **{"values.yaml": "a: 1"}),
    }
    deploy_with_release(space, flux, *deployed.values())
    harmless = {
        "release": merged(deployed["release"], {"spec": {"timeout": "9m", "upgrade": {"remediation": {"retries": 3}}}}),
        "registry": registry(interval="5m"),
        "values": merged(deployed["values"], {"data": {"unused": "1"}}),
    }
    for change, words in [
        (harmless, None),
        ({"release": release(valuesFrom=values_from, values={"disk": False})}, "changes its spec.values.disk"),
        ({"release": merged(deployed["release"], {"spec": {"values": {"cache": {}}}})}, "spec.values.cache"),
        ({"registry": registry("2.0.0")}, "changes spec.ref.tag of OCIRepository"),
        ({"values": config_map("values", **{"values.yaml": "a: 2"})}, "changes data.values.yaml of ConfigMap"),
        ({"values": None}, "deletes ConfigMap"),
    ]:
        flux.push(*filter(None, (deployed | change).values()), path="root")
        for name in (None, "root", "app"):
            assert_errors(flux.audit(name, revision="HEAD"), {"HelmRelease app": words} if words else {})
    flux.push(deployed["registry"], path="root")
    assert_errors(flux.audit("root", revision="HEAD"), {})
    assert_errors(flux.audit("app", revision="HEAD"), {"HelmRelease app": "deletes it, and its objects with it"})


def test_a_source_that_an_application_elsewhere_reads(space, flux):
    flux.deploy(registry())
    space.provide(merged(release(), {"metadata": {"name": "elsewhere"}}))
    flux.push(registry("2.0.0"))
    assert_errors(flux.audit(revision="HEAD"), {"HelmRelease elsewhere": "spec.ref.tag of OCIRepository"})


def test_encrypted_values_that_a_release_reads(space, flux):
    def secret(name, data):
        cipher = f"ENC[AES256_GCM,data:{data},iv:AAAA,tag:AAAA,type:str]"
        sops = {"mac": cipher, "version": "3.9.0", "encrypted_regex": "^(data|stringData)$"}
        space.write(f"git/root/{name}.yaml", [obj("Secret", name, stringData={"values.yaml": cipher}, sops=sops)])

    secret("values", "AAAA")
    secret("unused", "AAAA")
    deploy_with_release(space, flux, release(valuesFrom=[{"kind": "Secret", "name": "values"}]), registry())
    secret("unused", "BBBB")
    commit(space)
    assert_errors(flux.audit(None, revision="HEAD"), {})
    secret("values", "BBBB")
    commit(space)
    assert_errors(flux.audit(None, revision="HEAD"), {"HelmRelease app": "the encrypted values of Secret"})


def test_the_variables_and_the_folder_of_a_child_kustomization(space, flux):
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "names", "optional": False}]}
    child, names = kustomization(postBuild=post_build), config_map("names", COLOUR="red", OTHER="a")
    flux.push(config_map(colour="${COLOUR}"), path="child")
    flux.deploy(child, names)
    flux.reconcile("child", postBuild=post_build)
    flux.push(merged(child, {"spec": {"interval": "5m", "wait": True}}), merged(names, {"data": {"OTHER": "b"}}))
    assert_errors(flux.audit(revision="HEAD"), {})
    flux.push(child, merged(names, {"data": {"COLOUR": "blue"}}))
    for name in (None, "app", "child"):
        assert_errors(flux.audit(name, revision="HEAD"), {"Kustomization child": "data.COLOUR of ConfigMap"})
    flux.push(child, names, kustomization("next"))
    flux.push(BLUE, path="child")
    expected = {"Kustomization child": "which is not audited", "Kustomization next": "adds it"}
    assert_errors(flux.audit(revision="HEAD"), expected)


@pytest.mark.parametrize("kind", ["HelmChart", "ExternalArtifact"])
def test_a_chart_in_git_that_reaches_a_release_through_another_object(space, flux, kind):
    generator = {
        "sources": [GIT | {"alias": "repo"}],
        "artifacts": [{"name": "chart", "copy": [{"from": "@repo/chart/**", "to": "@artifact/"}]}],
    }
    api = "source.extensions.fluxcd.io/v1beta1"
    space.provide(
        obj("HelmChart", "chart", SOURCES, spec={"chart": "./chart", "sourceRef": GIT, "interval": "1m"}),
        obj("ArtifactGenerator", "charts", api, spec=generator),
        obj(
            "ExternalArtifact",
            "chart",
            SOURCES,
            spec={"sourceRef": {"apiVersion": api, "kind": "ArtifactGenerator", "name": "charts"}},
        ),
    )
    deploy_with_release(space, flux, release(chartRef={"kind": kind, "name": "chart"}))
    flux.push(BLUE, path="charts")
    assert_errors(flux.audit(None, revision="HEAD"), {})
    space.chart("git/chart", [BLUE])
    commit(space)
    assert_errors(flux.audit(None, revision="HEAD"), {"HelmRelease app": "changes chart/templates/"})


def test_a_chart_in_git_is_previewed_only_if_the_commit_touches_it(space, flux):
    space.chart("git/chart", [RED])
    commit(space)
    flux.release(chart={"reconcileStrategy": "Revision"}, postRenderers=[{"kustomize": {}}])
    flux.fetched()
    flux.push(BLUE, path="elsewhere")
    assert flux.audit(revision="HEAD").status == "in-sync"
    space.chart("git/chart", [BLUE])
    commit(space)
    assert "postRenderers" in errors(flux.audit(revision="HEAD"))["app"]
    space.write("git/chart/Chart.yaml", "{apiVersion: v2, name: renamed, version: 0.1.0}")
    commit(space)
    assert "renames its chart" in errors(flux.audit(revision="HEAD"))["app"]


def test_the_record_of_a_release_does_not_hide_what_its_preview_drops(space, flux):
    space.chart("git/chart", [RED, config_map("old")])
    commit(space)
    flux.release(chart={"reconcileStrategy": "Revision"})
    space.chart("git/chart", [RED])
    commit(space)
    audit = kd.collect(kd.helm(), kd.flux("app", space.name, repo="git", revision="HEAD")).audit()
    assert verdicts(audit)["old"] == ("orphaned", "delete")


def test_a_revision_that_previews_nothing(space, flux):
    space.chart("git/chart", [RED])
    commit(space)
    space.provide(release())
    flux.install()
    [message] = errors(flux.audit(revision="HEAD")).values()
    assert "The revision 'HEAD' was not previewed: none of the Flux" in message
