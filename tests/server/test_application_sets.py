"""An ApplicationSet is expanded where the commit may change what it makes."""

import base64
import json

import pytest

from tests.gitops import HERE, PRUNE, application, changes, commit, errors, url_of
from tests.harness import config_map, merged, obj, verdicts

RED = config_map(colour="red")
FOLDERS = {
    "repoURL": url_of("git"),
    "revision": "main",
    "directories": [{"path": "teams/*"}, {"path": "teams/draft", "exclude": True}],
}
CONTROLLER = "argocd-applicationset-controller"
FINALIZERS = ["resources-finalizer.argocd.argoproj.io"]


def application_set(*generators, name="{{path.basename}}", path="{{path}}", **spec):
    template = {"metadata": {"name": name}, "spec": application(source={"path": path}, syncPolicy=PRUNE)["spec"]}
    return obj(
        "ApplicationSet", "all", "argoproj.io/v1alpha1", spec={"generators": generators, "template": template} | spec
    )


@pytest.fixture
def made(space, argo):
    """Deploys a set from the Application app, as having made the Application a, which declares RED."""

    def deploy(body):
        argo.push(RED, path="teams/a")
        argo.deploy(body, syncPolicy=PRUNE)
        argo.sync(RED, name="a", source={"path": "teams/a"}, syncPolicy=PRUNE)
        uid = space.sh("kubectl get applicationset all -o jsonpath={.metadata.uid}")
        owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "name": "all", "uid": uid}
        spec = {"syncPolicy": {"syncOptions": None}}
        patch = json.dumps({"metadata": {"ownerReferences": [owner], "finalizers": FINALIZERS}, "spec": spec})
        space.sh(f"kubectl patch application a --type=merge --field-manager={CONTROLLER} -p '{patch}'")

    yield deploy
    space.sh("""kubectl patch application a --type=merge -p '{"metadata": {"finalizers": null}}'""", check=False)


def test_the_folders_of_a_git_generator(space, argo, made):
    made(application_set({"git": FOLDERS}))
    for path in ("teams/a/deeper", "teams/draft", "teams/.hidden"):
        argo.push(config_map("unseen"), path=path)
    assert changes(argo.audit(None, revision="HEAD")) == {}
    argo.push(config_map("fresh"), path="teams/b")
    space.sh("rm -r git/teams/a")
    commit(space)
    expected = {"a": "delete", "it": "delete", "b": "create", "fresh": "create"}
    assert changes(argo.audit(None, revision="HEAD")) == changes(argo.audit("app", revision="HEAD")) == expected
    assert changes(argo.audit("a", revision="HEAD")) == {"a": "delete", "it": "delete"}


def test_a_policy_that_deletes_nothing(space, argo, made):
    made(application_set({"git": FOLDERS}, syncPolicy={"applicationsSync": "create-update"}))
    argo.push(application_set({"list": {"elements": []}}, syncPolicy={"applicationsSync": "create-update"}))
    assert changes(argo.audit(None, revision="HEAD")) == {"all": "update"}
    space.provide(config_map("argocd-cmd-params-cm", **{"applicationsetcontroller.policy": "sync"}))
    assert changes(argo.audit(None, revision="HEAD")) == {"all": "update", "a": "delete", "it": "delete"}


def test_a_set_that_is_deleted_takes_its_applications_along(argo, made):
    made(application_set({"git": FOLDERS}))
    argo.push(config_map("left"))
    assert changes(argo.audit(revision="HEAD")) == {"all": "delete", "a": "delete", "it": "delete", "left": "create"}


def test_a_template_that_changes_reaches_the_applications(argo, made):
    made(application_set({"git": FOLDERS}))
    argo.push(config_map(colour="blue"), path="next/a")
    argo.push(application_set({"git": FOLDERS}, path="next/{{path[1]}}"))
    audit = argo.audit(None, revision="HEAD")
    assert changes(audit) == {"all": "update", "a": "update", "it": "update"}
    assert list(audit.drift.query("name == 'a'").index.get_level_values("path")) == ["spec.source.path"]
    ignored = [{"jsonPointers": ["/spec/source/path"]}]
    argo.push(application_set({"git": FOLDERS}, path="next/{{path[1]}}", ignoreApplicationDifferences=ignored))
    assert changes(argo.audit(None, revision="HEAD")) == {"all": "update"}


def cluster(name, **labels):
    data = {key: base64.b64encode(text.encode()).decode() for key, text in {"name": name, "server": HERE}.items()}
    return obj(
        "Secret", "cluster", data=data, metadata={"labels": labels | {"argocd.argoproj.io/secret-type": "cluster"}}
    )


FILES = {"git": {"repoURL": url_of("git"), "revision": "HEAD", "files": [{"path": "settings/*.yaml"}]}}
LIST = {"list": {"elements": [{"team": "x", "size": "s"}, {"team": "y", "size": "l"}]}}
SIZES = {"list": {"elements": [{"team": "x", "size": "m"}, {"team": "z", "size": "m"}]}}
BY_TEAM = {
    "git": FILES["git"]
    | {"files": [{"path": "settings/{{.team}}/*.yaml"}], "values": {"both": "{{.size}}-{{.owner.name}}"}}
}


@pytest.mark.parametrize(
    ("generator", "name", "expected"),
    [
        (LIST, "{{team}}-{{ size }}", ["x-s", "y-l"]),
        (
            LIST | {"selector": {"matchExpressions": [{"key": "size", "operator": "NotIn", "values": ["s"]}]}},
            "{{team}}",
            ["y"],
        ),
        (FILES, "{{owner.name}}-{{path.basename}}-{{path.filenameNormalized}}", ["ann-x-a-b.yaml"]),
        (FILES, '{{ printf "%s %s" .owner.name (index .path.segments 0) | title | normalize }}', ["ann-settings"]),
        (
            {"clusters": {"selector": {"matchLabels": {"zone": "a"}}}},
            "{{nameNormalized}}-{{metadata.labels.zone}}",
            ["my-own-a"],
        ),
        ({"clusters": {"selector": {"matchLabels": {"zone": "b"}}}}, "{{name}}", []),
        ({"merge": {"mergeKeys": ["team"], "generators": [LIST, SIZES]}}, "{{team}}-{{size}}", ["x-m", "y-l"]),
        ({"matrix": {"generators": [LIST, BY_TEAM]}}, "{{.team}}-{{.values.both}}", ["x-s-ann"]),
    ],
)
def test_what_each_generator_gives(space, argo, generator, name, expected):
    argo.deploy(RED)
    space.provide(cluster("My Own", zone="a"))
    space.write("git/settings/x/A_b.yaml", "owner: {name: ann}")
    space.write("git/empty/notes", "")
    argo.push(RED, application_set(generator, name=name, path="empty", goTemplate="{{." in name or "printf" in name))
    assert changes(argo.audit(revision="HEAD")) == dict.fromkeys(["all", *expected], "create")


def test_a_cluster_that_the_commit_registers(space, argo):
    space.write("git/empty/notes", "")
    argo.deploy(RED)
    space.provide(
        application_set({"clusters": {"selector": {"matchLabels": {"zone": "a"}}}}, name="on-{{name}}", path="empty")
    )
    argo.push(RED, cluster("edge", zone="a"))
    assert changes(argo.audit(revision="HEAD")) == {"cluster": "create", "on-edge": "create"}


@pytest.mark.parametrize(
    ("generator", "name", "words"),
    [
        ({"matrix": {"generators": [{"git": FOLDERS}, {"pullRequest": {}}]}}, "a", "generator pullRequest"),
        ({"git": FOLDERS}, "{{ slugify .path.basename }}", '"slugify" not defined'),
        ({"git": FOLDERS}, "{{ .mistyped }}", "does not give"),
        ({"git": FOLDERS}, "same", "two Applications named same"),
    ],
)
def test_what_cannot_be_evaluated_is_an_error_only_where_the_commit_may_change_it(argo, made, generator, name, words):
    body = application_set(
        generator, name=name, path="teams/a", goTemplate=True, goTemplateOptions=["missingkey=error"]
    )
    made(body)
    argo.push(config_map(colour="blue"), path="teams/a")
    argo.push(merged(body, {"spec": {"strategy": {"type": "AllAtOnce"}}}))
    assert changes(argo.audit(None, revision="HEAD")) == {"all": "update", "it": "update"}
    argo.push(config_map("fresh"), path="teams/b")
    audit = argo.audit(None, revision="HEAD")
    assert (words in errors(audit)["all"], verdicts(audit)["it"]) == (True, ("drifted", "update"))
