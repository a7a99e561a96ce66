"""Charts, artifacts and remote bases are fetched, from no URL that only the commit names, and within limits."""

import io
import json
import os
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.io import limits, progress
from kdrift_nb.sandbox.tools import fetch
from tests.gitops import PRUNE, application, changes, commit, declared, errors, flux_source, url_of
from tests.harness import config_map, drift, everything_shown, merged, verdicts, warned, workload
from tests.registries import CLAIM, write_chart

PASSWORD = "plum-harbour-7203"
SERVER_SIDE = ["ServerSideApply=true"]
RED, BLUE = config_map(colour="red"), config_map(colour="blue")
DEPLOYED = config_map(colour="red", version="0.1.0"), CLAIM


def umbrella(space, url, version="0.1.0", folder="app"):
    dependency = {"name": "demo", "version": version, "repository": url}
    space.write(
        f"git/{folder}/Chart.yaml",
        [{"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": [dependency]}],
    )
    commit(space)


@pytest.fixture
def deployed(space, argo, shelf):
    """The Application app is an umbrella over version 0.1.0 of the shelf's chart. The shelf has 0.2.0 too."""
    write_chart(space)
    shelf.publish("0.1.0")
    shelf.publish("0.2.0")
    umbrella(space, shelf.url)
    argo.sync(*DEPLOYED, options=SERVER_SIDE)


def test_a_dependency_is_fetched_once_and_then_kept(space, argo, shelf, deployed):
    assert changes(argo.audit()) == {}
    umbrella(space, shelf.url, "^0.2")
    for _ in range(2):
        assert drift(argo.audit(revision="HEAD"), "declared", "origin") == {"data.version": ("0.2.0", "source")}
    assert [path for path in shelf.requests if path.endswith(".tgz")] == ["/demo-0.1.0.tgz", "/demo-0.2.0.tgz"]
    write_chart(space, colour="blue")
    shelf.publish("0.2.0")
    assert declared(argo.audit(revision="HEAD"), "data.colour") == "blue"
    shelf.close()
    assert changes(argo.audit()) == {}


def test_a_lock_file_counts(space, argo, shelf, deployed):
    space.write(
        "git/app/Chart.lock", [{"dependencies": [{"name": "demo", "version": "0.1.0", "repository": shelf.url}]}]
    )
    umbrella(space, shelf.url, "0.x")
    assert changes(argo.audit(revision="HEAD")) == {}
    umbrella(space, shelf.url, "0.2.0")
    assert "helm dependency update" in errors(argo.audit(revision="HEAD"))["app"]


def test_a_url_that_only_the_commit_names_is_contacted_only_if_it_is_allowed(space, argo, other_shelf, deployed):
    other_shelf.publish("0.2.0")
    umbrella(space, other_shelf.url, "0.2.0")
    for allowed in (True, [other_shelf.url[:-1]], [f"{other_shelf.url}/below"]):
        assert f"--fetch-from {other_shelf.url}" in errors(argo.audit(revision="HEAD", fetch=allowed))["app"]
    flags = ["audit", "--argocd", "-n", space.name, "--git-repo", "git", "--revision", "HEAD", "--fail-on", "delete"]
    assert (main(flags), main([*flags, "--no-fetch"]), other_shelf.requests) == (2, 2, [])
    assert main([*flags, "--fetch-from", other_shelf.url]) == 0


def test_a_url_that_another_applications_synced_commit_uses_is_known(space, argo, shelf, deployed):
    argo.push(config_map("plain"), path="a-plain")
    argo.sync(config_map("plain"), name="a-plain", source={"path": "a-plain"})
    space.write("git/a-plain/values.yaml", "demo: {disk: false}")
    umbrella(space, shelf.url, "0.2.0", "a-plain")
    assert errors(kd.collect(kd.argocd(None, space.name, repo="git", revision="HEAD"), concurrency=1).audit()) == {}


def test_a_link_of_an_index_is_followed_only_to_a_host_in_use(space, argo, shelf, other_shelf, deployed):
    other_shelf.publish("0.3.0")
    space.sh(
        f"helm repo index other-shelf --url {other_shelf.url} --merge shelf/index.yaml; cp other-shelf/index.yaml shelf"
    )
    umbrella(space, shelf.url, "0.3.0")
    assert (other_shelf.url in errors(argo.audit(revision="HEAD"))["app"], other_shelf.requests) == (True, [])
    argo.sync(config_map(colour="red", version="0.3.0"), CLAIM, options=SERVER_SIDE)
    other_shelf.publish("0.4.0", flags=f"--url {other_shelf.url}")
    space.sh("cp other-shelf/index.yaml shelf")
    umbrella(space, shelf.url, "0.4.0")
    assert declared(argo.audit(revision="HEAD"), "data.version") == "0.4.0"


def test_the_users_own_login_is_used_and_never_shown(space, argo, shelf, deployed, monkeypatch):
    shelf.login = f"reader:{PASSWORD}"
    monkeypatch.setenv("HELM_REPOSITORY_CONFIG", str(space.folder / "repositories.yaml"))
    assert "401" in errors(argo.audit())["app"]
    login = {"name": "mine", "url": f"{shelf.url}/", "username": "reader", "password": PASSWORD}
    space.write("repositories.yaml", [{"repositories": [login]}])
    umbrella(space, "@mine", "0.2.0")
    assert declared(argo.audit(revision="HEAD"), "data.version") == "0.2.0"
    umbrella(space, shelf.url.replace("//", f"//other:{PASSWORD}x@"), "0.3.0")
    audit = argo.audit(revision="HEAD")
    assert shelf.url in errors(audit)["app"]
    assert PASSWORD not in everything_shown(audit, space.folder)


def answering(content):
    def answer(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(content)

    return answer


def archive_of(name, size):
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            member = tarfile.TarInfo(name)
            member.size = size
            archive.addfile(member, io.BytesIO(bytes(size)))
        return buffer.getvalue()


def endless(handler):
    answering(b"")(handler)
    while True:
        handler.wfile.write(bytes(2**20))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda handler: handler.send_error(500), "500"),
        (lambda handler: handler.server.shelf.closed.wait(), "gave no answer in 8 s"),
        (endless, "larger than the limit"),
        (answering(bytes(2**21)), "larger than the limit"),
        (answering(archive_of("demo/large", 2**21)), "when it is unpacked"),
        (answering(archive_of("demo/../../out", 1)), "leads out of the archive"),
        (answering(b"<html>"), "not a whole .tgz"),
    ],
    ids=["fails", "hangs", "never ends", "large", "unpacks large", "climbs", "no archive"],
)
def test_a_fetch_that_goes_wrong_is_one_error(space, argo, shelf, deployed, monkeypatch, fault, words):
    monkeypatch.setattr(limits, "FETCHED_BYTES", 2**20)
    monkeypatch.setattr(limits, "FETCH_MEMORY_BYTES", 2**28)
    argo.push(config_map("plain"), path="plain")
    argo.sync(config_map("plain"), name="plain", source={"path": "plain"})
    shelf.fault = fault
    timeout = 2 if "no answer" in words else 30
    audit = kd.collect(kd.argocd(None, space.name, repo="git"), timeout=timeout).audit()
    assert all(text in errors(audit)["app"] for text in (words, shelf.url)), errors(audit)["app"]
    assert verdicts(audit)["plain"] == ("in-sync", "none")


def test_audits_share_the_cache(argo, deployed):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: changes(argo.audit()), range(4))) == [{}] * 4


def test_a_terminal_shows_that_it_fetches(argo, deployed, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(progress.sys, "stderr", terminal)
    argo.audit()
    assert "Fetching [" in terminal.getvalue()


@pytest.mark.parametrize("form", ["index", "registry", "oci"])
def test_a_chart_source_with_values_from_git(space, argo, shelf, registry, form):
    write_chart(space)
    place = shelf if form == "index" else registry
    place.publish("0.1.0")
    chart = {"repoURL": shelf.url if form == "index" else registry.path, "chart": "demo"}
    if form == "oci":
        chart = {"repoURL": f"{registry.url}/demo", "path": "."}

    def child(target):
        sources = [
            chart | {"targetRevision": target, "helm": {"valueFiles": ["$own/values.yaml"]}},
            {"repoURL": url_of("git"), "ref": "own"},
        ]
        body = application(sources=sources, syncPolicy=PRUNE | {"syncOptions": SERVER_SIDE})
        del body["spec"]["source"]
        return body

    space.write("git/values.yaml", "a: 1")
    history = [{"sources": child("0.x")["spec"]["sources"], "revisions": ["0.1.0", argo.push(child("0.x"))]}]
    argo.sync(*DEPLOYED, name="child", options=SERVER_SIDE, status={"history": history}, **child("0.x")["spec"])
    argo.sync(child("0.x"))
    place.publish("0.2.0")
    assert changes(argo.audit("child")) == {}
    space.write("git/values.yaml", "disk: false")
    commit(space)
    assert changes(argo.audit("child", revision="HEAD")) == {"disk": "delete"}
    argo.push(child("0.2.0"))
    assert changes(argo.audit("child", revision="HEAD")) == {"disk": "delete", "it": "update"}


def test_a_chart_whose_values_the_cluster_keeps_is_not_fetched_until_the_commit_changes_it(space, argo, shelf):
    space.write("git/values.yaml", "a: 1")
    chart = {
        "repoURL": shelf.url,
        "chart": "web",
        "targetRevision": "1.0.0",
        "helm": {"valueFiles": ["$own/values.yaml"]},
    }
    sources = [chart, {"repoURL": url_of("git"), "ref": "own"}]
    argo.push(BLUE, path="elsewhere")
    argo.sync(RED, sources=sources, status={"history": [{"sources": sources, "revisions": ["1.0.0", commit(space)]}]})
    argo.push(RED, path="elsewhere")
    assert (changes(argo.audit(revision="HEAD")), shelf.requests) == ({}, [])
    space.write("git/values.yaml", "a: 2")
    commit(space)
    assert shelf.url in errors(argo.audit(revision="HEAD"))["app"]


def test_a_link_to_other_values_is_a_change(space, argo, shelf):
    space.write("git/old/values.yaml", "a: 1")
    space.write("git/new/values.yaml", "a: 2")
    space.sh("ln -s old git/current")
    helm = {"valueFiles": ["$own/current/values.yaml"]}
    chart = {"repoURL": shelf.url, "chart": "web", "targetRevision": "1.0.0", "helm": helm}
    sources = [chart, {"repoURL": url_of("git"), "ref": "own"}]
    history = [{"sources": sources, "revisions": ["1.0.0", commit(space)]}]
    argo.sync(RED, sources=sources, status={"history": history})
    space.sh("ln -sfn new git/current")
    commit(space)
    assert shelf.url in errors(argo.audit(revision="HEAD"))["app"]


@pytest.mark.parametrize(("version", "major"), [("3.4.1", "3"), ("3.5.0", "4")])
def test_a_chart_is_rendered_by_the_helm_that_argo_cd_has(space, argo, monkeypatch, version, major):
    space.chart("git/app", [config_map(helm="Helm {{ substr 1 2 .Capabilities.HelmVersion.Version }}")])
    commit(space)
    argo.sync(config_map(helm=f"Helm {major}"), options=SERVER_SIDE)
    repo_server = workload(container={"image": f"quay.test.example/argoproj/argocd:v{version}"})
    space.provide(merged(repo_server, {"metadata": {"name": "argocd-repo-server"}}))
    (space.folder / "bin").mkdir()
    (space.folder / "bin/helm3").symlink_to(fetch("kubernetes-helm 3.19.*") / "bin/helm")
    monkeypatch.setenv("PATH", f"{space.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    audit = argo.audit()
    assert (changes(audit), warned(audit, "not-compared")) == ({}, [])


@pytest.mark.parametrize("tool", ["argo", "flux"])
def test_remote_bases_and_files(request, space, shelf, other_shelf, git_server, tool):
    deployer = request.getfixturevalue(tool)
    space.write("base/web/kustomization.yaml", "resources: [it.yaml]")
    for tag, body in (("v1", RED), ("v2", BLUE)):
        space.write("base/web/it.yaml", [body])
        commit(space, "base")
        space.sh(f"git -C base tag {tag}")
    space.write("shelf/more.yaml", [config_map("more")])

    def name(tag, url=shelf.url):
        space.write(
            "git/app/kustomization.yaml", [{"resources": [f"{git_server}/base//web?ref={tag}", f"{url}/more.yaml"]}]
        )
        commit(space)

    if tool == "flux":  # The stand-in's own build is to fetch nothing.
        deployer.deploy(RED, config_map("more"))
        name("v1")
        inventory = space.sh("kubectl get kustomization app -o jsonpath={.status.inventory.entries}")
        deployer.applied(entries=json.loads(inventory))
    else:
        name("v1")
        deployer.sync(RED, config_map("more"), options=SERVER_SIDE)
    assert changes(deployer.audit()) == {}
    name("v2")
    assert drift(deployer.audit(revision="HEAD"), "declared", "origin") == {"data.colour": ("blue", "source")}
    name("v2", other_shelf.url)
    assert (other_shelf.url in errors(deployer.audit(revision="HEAD"))["app"], other_shelf.requests) == (True, [])


def test_the_charts_of_a_kustomization(space, argo, shelf):
    write_chart(space)
    shelf.publish("0.1.0")
    shelf.publish("0.2.0")

    def name(**more):
        entry = {"name": "demo", "repo": shelf.url, "version": "0.1.0", "releaseName": "app"} | more
        space.write("git/app/kustomization.yaml", [{"helmCharts": [entry]}])
        commit(space)

    name()
    argo.sync(*DEPLOYED, options=SERVER_SIDE)
    assert ("--enable-helm" in errors(argo.audit())["app"], shelf.requests) == (True, [])
    space.provide(config_map("argocd-cm", **{"kustomize.buildOptions": "--enable-helm"}))
    name(version="0.2.0", valuesInline={"colour": "blue"})
    assert drift(argo.audit(revision="HEAD"), "declared") == {"data.colour": "blue", "data.version": "0.2.0"}
    name(releaseName="--post-renderer=./run.sh")
    assert "has a flag for a name" in errors(argo.audit(revision="HEAD"))["app"]


def test_a_kustomization_from_an_oci_repository(space, flux, registry):
    def source(**ref):
        return flux_source("OCIRepository", "files", url=f"{registry.url}/files", insecure=True, ref=ref)

    flux.push(RED, path="child")
    flux.deploy(source(tag="latest"))
    flux.reconcile("child")
    digest = registry.push("git", "latest")
    space.patch("kustomization/child", {"spec": {"sourceRef": {"kind": "OCIRepository", "name": "files"}}})
    space.patch("kustomization/child --subresource=status", {"status": {"lastAppliedRevision": f"latest@{digest}"}})
    flux.push(BLUE, path="child")
    for tag in ("latest", "1.2.0"):
        registry.push("git", tag)
    assert changes(flux.audit("child", repo=None)) == changes(flux.audit(None, revision="HEAD")) == {}
    for ref in ({"tag": "1.2.0"}, {"semver": "1.x"}):
        flux.push(source(**ref))
        assert changes(flux.audit(None, revision="HEAD")) == {"files": "update", "it": "update"}
