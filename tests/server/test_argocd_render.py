"""An Application's sources render as the commands that Argo CD runs give them."""

import pytest
import yaml

from tests.gitops import commit, errors, url_of
from tests.harness import config_map, verdicts, warned, workload

SERVER_SIDE = ["ServerSideApply=true"]


def declared(space, argo, source=None, **spec):
    """The objects that an Application with no live objects is found to declare, or its error."""
    commit(space)
    argo.sync(source=source, **spec)
    audit = argo.audit(revision="HEAD")
    if failed := errors(audit):
        return failed["app"]
    bodies = (record.declared for record in audit.snapshot.contents.records() if record.declared)
    return {body["metadata"]["name"]: body for body in bodies}


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["json", "top"]),
        ({"recurse": True}, ["deep", "json", "top"]),
        ({"recurse": True, "include": "*.y{a,}ml", "exclude": "{top,other}.yaml"}, ["deep"]),
    ],
)
def test_a_folder(space, argo, settings, names):
    for name, file in {"top": "top.yaml", "json": "a.json", "deep": "b/c/d.yml", "text": "notes.txt"}.items():
        space.write(f"git/app/{file}", [config_map(name)])
    space.write("git/app/values.yaml", "replicas: 2")
    space.write("git/app/later.yaml", "# +argocd:skip-file-rendering\n" + yaml.safe_dump(config_map("later")))
    assert sorted(declared(space, argo, {"directory": settings})) == names


def test_a_manifest_with_a_mistake_is_an_error(space, argo):
    space.write("git/app/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: it\n")
    assert "app/a.yaml, line 4" in declared(space, argo)


def test_kustomize_overrides_change_only_this_applications_copy(space, argo):
    space.write("git/base/web.yaml", [workload()])
    space.write("git/base/kustomization.yaml", "resources: [web.yaml]")
    space.write(
        "git/extra/kustomization.yaml",
        "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {part: 'yes'}}",
    )
    space.write("git/app/kustomization.yaml", "{namePrefix: own-, resources: [../base]}")
    space.write("git/app/.argocd-source-app.yaml", "kustomize: {images: ['app:3']}")
    overrides = {
        "namePrefix": "new-",
        "images": ["app:2"],
        "replicas": [{"name": "it", "count": 4}],
        "commonLabels": {"of": "$ARGOCD_APP_NAME"},
        "labelWithoutSelector": True,
        "commonAnnotations": {"link": "https://a.test.example/x,y"},
        "components": ["../extra", "../absent"],
        "ignoreMissingComponents": True,
        "patches": [{"target": {"kind": "Deployment"}, "patch": "- {op: add, path: /spec/paused, value: true}"}],
    }
    body = declared(space, argo, {"kustomize": overrides})["new-it"]
    assert body["metadata"]["labels"] == {"of": "app"}
    assert body["metadata"]["annotations"] == {"part": "yes", "link": "https://a.test.example/x,y"}
    assert (body["spec"]["replicas"], body["spec"]["paused"]) == (4, True)
    assert body["spec"]["template"]["spec"]["containers"][0]["image"] == "app:3"
    argo.sync(name="plain")
    assert sorted(verdicts(argo.audit(name=None))) == ["new-it", "own-it"]


def test_an_override_file_of_the_wrong_shape_is_an_error(space, argo):
    space.write("git/app/kustomization.yaml", "resources: []")
    space.write("git/app/.argocd-source.yaml", "kustomize: {replicas: [3]}")
    assert ".argocd-source" in declared(space, argo)


@pytest.mark.parametrize("glob", ["/envs/*/values.yaml", "../envs/**/*.yaml"])
def test_a_glob_finds_value_files_outside_the_charts_folder(space, argo, glob):
    space.chart("git/app", [config_map(colour="{{ .Values.colour }}")], {"colour": "red"})
    space.write("git/envs/prod/values.yaml", "colour: blue")
    assert declared(space, argo, {"helm": {"valueFiles": [glob]}})["it"]["data"] == {"colour": "blue"}


def test_helm_values_win_in_argo_cds_order(space, argo):
    keys = ("chart", "file", "root", "inline", "list", "text", "read")
    facts = {"release": "{{ .Release.Name }}", "apps": "{{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }}"}
    template = config_map(
        **{key: f"{{{{ .Values.{key} }}}}" for key in keys}, **facts, type="{{ kindOf .Values.text }}"
    )
    space.chart("git/app", [template], dict.fromkeys(keys, "chart"))
    space.write("git/app/a,b.yaml", "{file: file, root: file, inline: file}")
    space.write("git/shared.yaml", "{root: root, inline: root}")
    space.write("git/app/word", "read")
    settings = {
        "releaseName": "web",
        "valueFiles": ["a,b.yaml", "/shared.yaml", "absent.yaml"],
        "ignoreMissingValueFiles": True,
        "values": "chart: passed over",
        "valuesObject": {"inline": "inline", "list": "inline"},
        "parameters": [
            {"name": "list", "value": "$ARGOCD_APP_NAME,b"},
            {"name": "text", "value": "1", "forceString": True},
        ],
        "fileParameters": [{"name": "read", "path": "word"}],
    }
    expected = {key: key for key in keys} | {"list": "app,b", "text": "1", "type": "string"}
    assert declared(space, argo, {"helm": settings})["it"]["data"] == expected | {"release": "web", "apps": "true"}


def test_a_value_file_from_another_repository(space, argo):
    space.chart("git/app", [config_map(colour="{{ .Values.colour }}")], {"colour": "red"})
    space.write("values/prod.yaml", "colour: blue")
    revisions = [commit(space), commit(space, "values")]
    sources = [
        {"repoURL": url_of("git"), "path": "app", "helm": {"valueFiles": ["$values/prod.yaml"]}},
        {"repoURL": url_of("values"), "ref": "values"},
    ]
    status = {"history": [{"sources": sources, "revisions": revisions}]}
    argo.sync(config_map(colour="blue"), options=SERVER_SIDE, sources=sources, status=status)
    clones = {url_of(name): name for name in ("git", "values")}
    assert argo.audit(repo=clones).status == "in-sync"
    assert "team/values" in errors(argo.audit())["it"]
    space.write("values/prod.yaml", "colour: green")
    commit(space, "values")
    assert list(argo.audit(repo=clones, revision={url_of("values"): "HEAD"}).drift["declared"]) == ["green"]


def test_a_dependency_in_the_repository_is_added(space, argo):
    space.chart("git/library", [config_map("from-library")])
    space.write(
        "git/app/Chart.yaml",
        "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: demo, version: 0.1.0, repository: 'file://../library'}]}",
    )
    assert list(declared(space, argo)) == ["from-library"]


def test_a_value_that_the_chart_draws_anew_is_unstable(space, argo):
    space.chart("git/app", [config_map(drawn="{{ randAlpha 12 }}")])
    commit(space)
    argo.sync(config_map(drawn="first"))
    audit = argo.audit()
    assert verdicts(audit) == {"it": ("in-sync", "update")}
    assert warned(audit, "unstable-render")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"path": "../.."}, "leads out"),
        ({"path": "absent"}, "no folder"),
        ({"helm": {"valueFiles": ["../../../outside.yaml"]}}, "leads out"),
        ({"helm": {"valueFiles": ["/link.yaml"]}}, "a link that leads out"),
        ({"helm": {"valueFiles": ["absent.yaml"]}}, "no value file"),
        ({"helm": {"valueFiles": ["file:///etc/hostname"]}}, "no URL of this kind"),
        ({"helm": {"fileParameters": [{"name": "a=/etc/hostname,b", "path": "values.yaml"}]}}, "names no file"),
    ],
)
def test_no_path_leads_out_of_the_commit(space, argo, source, words):
    space.chart("git/app", [config_map()])
    space.write("outside.yaml", "colour: blue")
    space.sh("ln -s $PWD/outside.yaml git/link.yaml")
    assert words in declared(space, argo, source)


def test_nothing_that_a_repository_names_is_run(space, argo):
    space.provide(config_map("argocd-cm", **{"kustomize.buildOptions": "--enable-alpha-plugins --enable-exec"}))
    space.write("git/app/run.sh", f"#!/bin/sh\ntouch {space.folder}/ran\n")
    space.write("git/app/kustomization.yaml", "generators: [function.yaml]")
    annotations = {"config.kubernetes.io/function": "exec: {path: ./run.sh}"}
    space.write(
        "git/app/function.yaml",
        [{"apiVersion": "a.test.example/v1", "kind": "Run", "metadata": {"name": "it", "annotations": annotations}}],
    )
    space.write("git/.gitattributes", "*.yaml filter=run")
    space.sh("chmod +x git/app/run.sh")
    commit(space)
    space.sh("git -C git config filter.run.smudge $PWD/git/app/run.sh")
    assert "plugins disabled" in declared(space, argo)
    assert not (space.folder / "ran").exists()


def test_a_git_lfs_pointer_in_a_folder_is_an_error(space, argo):
    argo.deploy(config_map(a="1"))
    space.write("git/app/large.yaml", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    argo.push(config_map(a="1"))
    assert "app/large.yaml is a Git LFS pointer" in errors(argo.audit(revision="HEAD"))["app"]
