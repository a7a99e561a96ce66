"""The project file, and what overrides it."""

import dataclasses
import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.api.source_entries import of_applications
from kdrift_nb.cli import main
from kdrift_nb.snapshot.contents import ClusterIdentity
from tests.harness import loaded

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")
CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_the_nearest_file_upward_counts(monkeypatch):
    write("kdrift.yaml", "demo: drifted")
    write("a/kdrift.yaml", "demo: deployed")
    write("a/b/c/notes", "")
    monkeypatch.chdir("a/b/c")
    assert kd.project().audit().status == "in-sync"


@pytest.mark.parametrize("named", ["a", "a/kdrift.yaml"])
def test_the_variable_wins_over_the_nearest_file(monkeypatch, named):
    write("kdrift.yaml", "demo: drifted")
    write("a/kdrift.yaml", "demo: deployed")
    monkeypatch.setenv("KDRIFT_PROJECT", named)
    assert kd.project().audit().status == "in-sync"


def test_the_argument_wins_over_the_variable(monkeypatch):
    write("other.yaml", "demo: deployed")
    monkeypatch.setenv("KDRIFT_PROJECT", "absent")
    assert kd.project("other.yaml").audit().status == "in-sync"


@pytest.mark.parametrize("entry", ["deploy/", "[deploy/a.yaml]", "deploy/*.yaml", "{paths: deploy, namespace: shop}"])
def test_paths_start_at_the_files_folder_and_are_shown_from_there(entry):
    write("a [1]/kdrift.yaml", f"sources:\n- manifests: {entry}")
    write("a [1]/deploy/a.yaml", CONFIG_MAP)
    [source] = kd.project("a [1]").sources
    assert [one.location.name for one in loaded(source).objects] == ["deploy/a.yaml"]


def test_the_rules_are_read_anew_each_time():
    write("a/kdrift.yaml", "demo: drifted\nrules: rules.yaml")
    project = kd.project("a")
    write("a/rules.yaml", "people: [ann]")
    assert project.rules == kd.Rules(people=["ann"])


def test_variables_override_the_file(monkeypatch, demo):
    write("a/kdrift.yaml", "context: prod\nrules: absent.yaml\nsources: [last_applied]")
    demo.snapshot.save("saved.kdrift")
    demo.suggest_rules().to_file("all.yaml")
    monkeypatch.setenv("KDRIFT_SNAPSHOT", "saved.kdrift")
    monkeypatch.setenv("KDRIFT_RULES", "all.yaml")
    assert kd.project("a").audit().drift.empty


def revisions(project):
    return [of_applications(source).wanted.revisions.get("") for source in project.sources]


def test_a_revision_goes_to_the_sources_that_have_a_clone(monkeypatch):
    write("kdrift.yaml", "revision: main\nsources: [argocd: {repo: .}, flux: {repo: ., revision: own}, argocd]")
    assert revisions(kd.project()) == ["main", "own", None]
    monkeypatch.setenv("KDRIFT_REVISION", "HEAD")
    assert revisions(kd.project()) == ["HEAD", "HEAD", None]
    assert revisions(kd.project(revision="v2")) == ["v2", "v2", None]
    assert revisions(kd.project(sources=[{"flux": {"repo": ".", "revision": "given"}}])) == ["given"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sources: [manifests: deploy]", "no argocd or flux source to preview it"),
        ("sources: [argocd]", "Give the source its repo"),
        ("snapshot: saved.kdrift", "collected already"),
        ("demo: deployed", "collected already"),
    ],
)
def test_a_revision_that_cannot_be_used_is_refused(monkeypatch, capsys, text, words):
    write("kdrift.yaml", f"{text}\nrevision: HEAD")
    assert (main(["audit"]), words in capsys.readouterr().err) == (2, True)
    write("kdrift.yaml", text)
    assert (main(["audit", "--revision", "HEAD"]), words in capsys.readouterr().err) == (2, True)
    monkeypatch.setenv("KDRIFT_REVISION", "HEAD")
    with pytest.raises(kd.KdriftError, match=words):
        kd.project()


@pytest.mark.parametrize(("flags", "words"), [(["--demo"], "collected already"), (["-f", "a"], "no argocd or flux")])
def test_flags_that_pass_over_the_project_do_not_drop_a_revision(monkeypatch, capsys, flags, words):
    assert (main(["audit", *flags, "--revision", "HEAD"]), words in capsys.readouterr().err) == (2, True)
    monkeypatch.setenv("KDRIFT_REVISION", "HEAD")
    assert (main(["audit", *flags]), words in capsys.readouterr().err) == (2, True)


def test_a_snapshot_takes_the_place_of_the_files_sources_and_their_revision(monkeypatch, demo):
    write("kdrift.yaml", "revision: HEAD\nsources: [argocd: {repo: .}]")
    demo.snapshot.save("saved.kdrift")
    monkeypatch.setenv("KDRIFT_SNAPSHOT", "saved.kdrift")
    assert kd.project().audit().status == "drifted"


def test_init_refuses_a_revision_that_its_project_would_refuse(capsys):
    write("deploy/a.yaml", CONFIG_MAP)
    assert main(["init", "-f", "deploy", "--revision", "HEAD"]) == 2
    assert ("no argocd or flux source" in capsys.readouterr().err, Path("kdrift.yaml").exists()) == (True, False)


def test_the_context_variable_overrides_the_file(monkeypatch):
    write("kdrift.yaml", "context: staging\nsources: [last_applied]")
    monkeypatch.setenv("KDRIFT_CONTEXT", "prod")
    assert "in context prod" in repr(kd.project())


@pytest.mark.parametrize("text", ["demo: deployed", "snapshot: saved.kdrift"])
def test_a_named_context_is_never_answered_with_another(monkeypatch, text):
    kd.demo("deployed").save("saved.kdrift")
    write("kdrift.yaml", text)
    monkeypatch.setenv("KDRIFT_CONTEXT", "prod")
    with pytest.raises(kd.KdriftError, match="'prod' is named"):
        kd.project().audit()


def test_a_snapshot_in_a_variable_does_not_answer_for_the_context_in_another(monkeypatch):
    kd.demo().save("saved.kdrift")
    monkeypatch.setenv("KDRIFT_SNAPSHOT", "saved.kdrift")
    monkeypatch.setenv("KDRIFT_CONTEXT", "prod")
    with pytest.raises(kd.KdriftError, match="'prod' is named"):
        kd.project().audit()


def test_the_files_context_outlasts_a_snapshot_that_sources_replace(monkeypatch):
    write("kdrift.yaml", "context: prod\nsources: [helm]")
    monkeypatch.setenv("KDRIFT_SNAPSHOT", "saved.kdrift")
    assert "in context prod" in repr(kd.project(manifests="deploy"))


def test_an_option_that_a_snapshot_cannot_follow_is_refused(monkeypatch, capsys):
    kd.demo().save("saved.kdrift")
    write("kdrift.yaml", "snapshot: saved.kdrift\ncompare: local")
    monkeypatch.setenv("KDRIFT_DIGEST_KEY", "set for every job")
    assert kd.project().audit().status == "drifted"
    assert (main(["audit", "--timeout", "5"]), "timeout cannot apply" in capsys.readouterr().err) == (2, True)
    with pytest.raises(kd.KdriftError, match="timeout cannot apply"):
        kd.project().audit(timeout=5)


@pytest.mark.parametrize(("path", "code"), [("data.banner", 2), ("data.API_KEY", 1), ("spec.absent", 1)])
def test_a_snapshot_that_shows_a_sensitive_field_is_refused(monkeypatch, capsys, path, code):
    kd.demo("hotfixed").save("saved.kdrift")
    monkeypatch.setenv("KDRIFT_SNAPSHOT", "saved.kdrift")
    assert main(["audit", "--sensitive-field", path]) == code
    printed = capsys.readouterr()
    assert ("Back soon" in printed.out, "collect it again" in printed.err) == (code == 1, code == 2)


def test_every_argument_that_takes_a_snapshot_takes_an_audit_or_a_file():
    kd.demo("hotfixed").save("saved.kdrift")
    for given in (kd.demo("hotfixed"), kd.demo("hotfixed").audit(), "saved.kdrift", Path("saved.kdrift")):
        kd.project(snapshot=given, baseline=given, fail_on="new").check()
        assert kd.compare(given, given).empty
        assert set(kd.changes(given, given)["state"]) == {"persists"}


def test_the_projects_gate_takes_an_audit_or_a_fleet_that_is_at_hand():
    lenient, strict = kd.project(demo="hotfixed", fail_on="delete"), kd.project(demo="hotfixed")
    for result in (lenient.audit(), lenient.fleet(out="out")):
        lenient.check(result)
        with pytest.raises(kd.DriftError, match="settings"):
            strict.check(result)


def test_the_demo_does_not_stand_in_for_a_named_context(monkeypatch):
    monkeypatch.setenv("KDRIFT_CONTEXT", "prod")
    with pytest.raises(kd.KdriftError, match="Nothing to audit"):
        kd.project(or_demo="deployed")


@pytest.mark.parametrize("name", ["KDRIFT_SNAPSHOTS", "KDRIFT_SNAPHSOT", "kdrift_snapshot"])
def test_a_misspelt_variable_is_refused(monkeypatch, name):
    monkeypatch.setenv(name, "prod.kdrift")
    with pytest.raises(kd.KdriftError, match="Did you mean KDRIFT_SNAPSHOT"):
        kd.project(or_demo="deployed")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "names nothing to audit"),
        ("context: prod", "names nothing to audit"),
        ("sources: [helm]\ncontext:", "line 2: context is empty"),
        ("- manifests: deploy", "A project is a map"),
        ("source: [helm]", "sources"),
        ("sources: [manifest: deploy]", "manifests"),
        ("sources: [manifests]", "needs its paths"),
        ("sources: [helm: {nmae: shop}]", "nmae"),
        ("sources:\n- helm: shop\n  namespace: shop", "one name with its arguments"),
        ("sources: [helm: {all_namespaces: 'no'}]", "true or false"),
        ("sources: [helm]\ndemo: deployed", "only one of"),
        ("demo: deployed\n---\ndemo: drifted", "2 documents"),
        ("demo: deployed\ndemo: drifted", "line 2: this key is given twice"),
        ("sources: [", "kdrift.yaml"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, words):
    write("kdrift.yaml", text)
    with pytest.raises(kd.KdriftError, match=words):
        kd.project(or_demo="deployed")


def test_a_file_named_yml_is_not_passed_over():
    write("kdrift.yml", "demo: deployed")
    with pytest.raises(kd.KdriftError, match="Rename"):
        kd.project(or_demo="deployed")


@pytest.mark.parametrize(("stage", "source"), [("drifted", kd.inventory()), ("inventory", kd.manifests("deploy"))])
def test_a_further_source_is_not_passed_over_for_a_saved_snapshot(stage, source):
    with pytest.raises(kd.KdriftError, match="A cluster is needed"):
        kd.project(demo=stage).collect(source)


def test_a_history_is_in_order_of_time_and_not_of_name():
    Path("snapshots").mkdir()
    for name, stage in (("a", "drifted"), ("b", "deployed"), ("c", "hotfixed")):
        kd.demo(stage).save(f"snapshots/{name}.kdrift")
    history = kd.project(snapshot="snapshots/a.kdrift").history()
    assert [len(audit.drift) for audit in history] == [0, 3, 12]


def test_a_history_leaves_out_another_cluster_of_the_same_name():
    Path("snapshots").mkdir()
    other = kd.demo("deployed")
    contents = dataclasses.replace(other.contents, cluster=ClusterIdentity("another uid"))
    dataclasses.replace(other, contents=contents).save("snapshots/other.kdrift")
    kd.demo().save("own.kdrift")
    assert len(kd.project(snapshot="own.kdrift").history()) == 1


def test_the_command_audits_the_project_and_says_if_that_is_the_demo(capsys):
    write("kdrift.yaml", "demo: deployed")
    assert main(["audit"]) == 0
    assert "recorded demo" in capsys.readouterr().err


def with_contexts(monkeypatch, *names):
    contexts = [{"name": name, "context": {"cluster": "it"}} for name in names]
    clusters = [{"name": "it", "cluster": {"server": "https://127.0.0.1:1"}}]
    write("kubeconfig", json.dumps({"current-context": names[0], "contexts": contexts, "clusters": clusters}))
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-f deploy --context prdo", "prdo"),
        ("-f delpoy", "There is no delpoy"),
        ("-f deploy/*.yml", "There is no deploy/*.yml"),
        ("--helm shop --values absent.yaml", "There is no absent.yaml"),
        ("--flux --git-repo absent", "There is no absent"),
        ("-f -", "standard input"),
    ],
)
def test_init_writes_nothing_for_a_mistake_and_takes_the_corrected_command(monkeypatch, capsys, flags, words):
    with_contexts(monkeypatch, "prod")
    write("deploy/a.yaml", CONFIG_MAP)
    assert (main(["init", *flags.split()]), words in capsys.readouterr().err) == (2, True)
    assert main(["init", "-f", "deploy/*.yaml", "--context", "prod"]) == 0


def test_init_writes_a_project_that_opens(monkeypatch):
    with_contexts(monkeypatch, "no")
    write("deploy: a", CONFIG_MAP)
    assert main(["init", "-f", "deploy: a", "--helm", "shop", "-n", "123", "--context", "no"]) == 0
    project = kd.project()
    assert (len(project.sources), project.rules) == (2, kd.Rules())
    assert "deploy: a in context no," in repr(project)


def test_init_writes_every_notebook():
    main(["init"])
    shipped = Path(__file__).parents[2] / "notebooks"
    names = {file.name for file in (*shipped.glob("*.ipynb"), *shipped.glob("reports/*.ipynb"))}
    assert {file.name for file in Path("notebooks").rglob("*.ipynb")} == names


def test_init_overwrites_nothing():
    files = [Path("kdrift.yaml"), Path("rules.yaml"), Path("notebooks/drift.ipynb")]
    for file in files:
        write(file, "mine")
    assert main(["init"]) == 0
    assert {file.read_text() for file in files} == {"mine"}


def test_init_does_not_drop_its_flags_in_silence():
    write("kdrift.yaml", "mine")
    assert main(["init", "--context", "prod"]) == 2
