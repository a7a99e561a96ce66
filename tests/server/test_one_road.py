"""Python and the command make the same of one project, for each setting and wherever it is given."""

import json
from pathlib import Path

import pytest
import yaml

import kdrift_nb as kd
from kdrift_nb.api.settings import VARIABLES
from kdrift_nb.cli import main
from tests.harness import config_map, drift, warned

PROJECT = {"sources": [{"manifests": "app.json"}]}
VARIABLE_OF = {key: name for name, key in VARIABLES.items()}
# Each setting's flag and value, and what shows in the JSON report only if the setting is used.
SETTINGS = {
    "context": ("--context", "staging", lambda report: report["context"] == "staging"),
    "kubeconfig": ("--kubeconfig", "other.kubeconfig", lambda report: report["context"] == "staging"),
    "compare": ("--compare", "local", lambda report: report["resources"][0]["basis"] == "local"),
    "previous": ("--previous", "now.kdrift", lambda report: report["resources"][0]["basis"] == "reused"),
    "sensitive_fields": ("--sensitive-field", "data.colour", lambda report: report["drift"][0]["live"] == "(secret)"),
    "rules": ("--rules", "accepted.yaml", lambda report: report["status"] == "in-sync"),
    "fail_on": ("--fail-on", "delete", lambda report: report["gate"]["passed"]),
    "audit_log": ("--audit-log", "audit.log", lambda report: report["drift"][0]["user"] == "night-shift"),
}


@pytest.fixture(scope="module")
def prepared(shared_space):
    """The contexts `sandbox` and `staging` both lead to one ConfigMap, which night-shift has edited."""
    with shared_space() as space:
        space.deploy(config_map(colour="red"))
        space.patch("cm/it", {"data": {"colour": "blue"}})
        config = space.sandbox.config("auditor", space.name)
        config["contexts"].append({"name": "staging", "context": config["contexts"][0]["context"]})
        space.write("kubeconfig", [config])
        space.write("other.kubeconfig", [config | {"current-context": "staging"}])
        audit = space.audit()
        audit.snapshot.save("now.kdrift")
        audit.suggest_rules().to_file("accepted.yaml")
        event = {
            "stage": "ResponseComplete",
            "stageTimestamp": audit.drift["changed_at"].item().isoformat(),
            "verb": "patch",
            "requestURI": "/?fieldManager=kubectl-patch",
            "user": {"username": "night-shift"},
            "responseStatus": {"code": 200},
            "objectRef": {"resource": "configmaps", "namespace": space.name, "name": "it"},
        }
        space.write("audit.log", [event])
    return space


@pytest.fixture
def write_project(prepared, monkeypatch):
    monkeypatch.chdir(prepared.folder)
    monkeypatch.setenv("KUBECONFIG", str(prepared.folder / "kubeconfig"))
    return lambda **settings: Path("kdrift.yaml").write_text(yaml.safe_dump(PROJECT | settings))


def of_the_command(capsys, *flags):
    code = main(["audit", *flags, "-o", "json"])
    return code, json.loads(capsys.readouterr().out) | {"taken_at": None}


def of_python(**arguments):
    project = kd.project(**arguments)
    audit = project.audit()
    try:
        project.check()
    except kd.DriftError:
        code = 1
    else:
        code = 0
    return code, json.loads(audit.to_json(**project.gate())) | {"taken_at": None}


@pytest.mark.parametrize("sources", ["of the project", "of a flag"])
@pytest.mark.parametrize(
    ("key", "origin"),
    [
        (key, origin)
        for key in SETTINGS
        for origin in ("file", "variable", "flag")
        if origin != "variable" or key in VARIABLE_OF
    ],
)
def test_a_setting_is_used_alike(write_project, monkeypatch, capsys, key, origin, sources):
    flag, value, is_used = SETTINGS[key]
    flags, arguments = ([], {}) if sources == "of the project" else (["-f", "app.json"], {"manifests": "app.json"})
    write_project(**({key: value} if origin == "file" else {}))
    if origin == "variable":
        monkeypatch.setenv(VARIABLE_OF[key], value)
    if origin == "flag":
        flags, arguments = [*flags, flag, value], arguments | {key: value}
    code, report = of_the_command(capsys, *flags)
    assert is_used(report)
    assert (code, report) == of_python(**arguments)


def test_with_no_setting_none_seems_used(write_project, capsys):
    write_project()
    _, report = of_the_command(capsys)
    assert [key for key, (*_, is_used) in SETTINGS.items() if is_used(report)] == []


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [("timeout", 0, "above 0"), ("concurrency", 0, "from 1 up"), ("baseline", "absent", "absent")],
)
def test_a_wrong_value_is_refused_alike(write_project, capsys, key, value, words):
    write_project(fail_on="new", baseline="now.kdrift")
    assert (main(["audit", f"--{key}", str(value)]), words in capsys.readouterr().err) == (2, True)
    with pytest.raises(kd.KdriftError, match=words):
        kd.project(**{key: value}).check()


def test_the_baseline_the_schema_and_the_digest_key_reach_an_audit_of_flags(write_project, monkeypatch, capsys):
    write_project(fail_on="new", baseline="now.kdrift", schema="legacy")
    monkeypatch.setenv("KDRIFT_DIGEST_KEY", "the same in both")
    assert of_the_command(capsys, "-f", "app.json", "--save", "flags.kdrift")[0] == of_python()[0] == 0
    saved, direct = kd.load("flags.kdrift"), kd.project().collect()
    assert saved.contents.digest_key_id == direct.contents.digest_key_id != kd.load("now.kdrift").contents.digest_key_id
    assert list(saved.audit().schemas["source"]) == list(direct.audit().schemas["source"]) == ["openapi-v2"]


def test_a_flag_outranks_a_variable_which_outranks_the_file(write_project, monkeypatch, capsys):
    write_project(fail_on="replace")
    monkeypatch.setenv("KDRIFT_FAIL_ON", "delete")
    assert of_the_command(capsys)[1]["gate"]["fail_on"] == ["delete"]
    assert of_the_command(capsys, "--fail-on", "cluster")[1]["gate"]["fail_on"] == ["cluster"]


def test_an_absent_previous_file_is_a_full_look_everywhere(write_project, capsys):
    write_project(previous="absent.kdrift")
    assert (main(["audit"]), "so every dry-run is sent" in capsys.readouterr().err) == (1, True)
    with pytest.warns(UserWarning, match="There is no .*absent.kdrift"):
        assert list(kd.project().audit().resources["basis"]) == ["server"]


@pytest.mark.parametrize("own", [{"context": "sandbox"}, {}], ids=["named", "the current one"])
def test_the_projects_log_names_nobody_in_another_context(write_project, capsys, own):
    write_project(audit_log="audit.log", **own)
    _, report = of_the_command(capsys, "--context", "staging")
    assert (report["drift"][0]["user"], report["warnings"][0]["code"]) == (None, "outside-log")
    other = kd.project().audit(context="staging")
    assert (drift(other, "user"), len(warned(other, "outside-log"))) == ({"data.colour": None}, 1)
    assert kd.project(context="staging").log() is None
    assert drift(kd.project(snapshot="now.kdrift").audit(), "user") == {"data.colour": "night-shift"}


def test_a_fleet_and_a_history_have_the_log_for_the_projects_own_context(write_project):
    write_project(audit_log="audit.log", context="sandbox")
    fleet = kd.project().fleet(["sandbox", "staging"], out="out")
    assert fleet.drift["user"].dropna().droplevel([1, 2]).to_dict() == {"sandbox": "night-shift"}
    for audit in (fleet.audit("sandbox"), *kd.project().history()):
        assert drift(audit, "user") == {"data.colour": "night-shift"}
