"""`kdrift-nb accept` and `kdrift-nb changes`."""

import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import config_map
from tests.unit.handmade import owning, record_of, snapshot_of

RULES = "# Ours.\nignore:\n  - kind: Job  # Reruns.\n"


@pytest.fixture(autouse=True)
def a_project(in_a_temporary_folder):
    Path("kdrift.yaml").write_text("demo: drifted\nrules: rules.yaml")
    Path("rules.yaml").write_text(RULES)


def test_accept_makes_the_gate_pass_and_keeps_the_comments():
    assert main(["accept", "--reason", "a sale", "--expires", "2999-01-01"]) == 0
    assert main(["audit"]) == 0
    assert Path("rules.yaml").read_text().startswith(RULES)
    assert {(entry["reason"], entry["expires"]) for entry in kd.project().rules.ignore[1:]} == {
        ("a sale", "2999-01-01")
    }


def test_accept_twice_adds_nothing():
    main(["accept", "--reason", "a sale"])
    once = Path("rules.yaml").read_text()
    main(["accept", "--reason", "again"])
    assert Path("rules.yaml").read_text() == once


def test_accept_takes_only_the_chosen_resources(demo):
    main(["accept", "--reason", "a sale", "--only", "*/mail/*"])
    assert len(kd.project().audit().drift) == len(demo.drift) - 1


def test_a_programs_next_value_is_drift_again():
    for value in "bc":
        snapshot_of(record_of(config_map(a="a"), config_map(a=value), owning("bot", ("data", "a")))).save(value)
    main(["accept", "--snapshot", "b", "--rules", "new.yaml", "--reason", "why"])
    assert [main(["audit", "--snapshot", value, "--rules", "new.yaml"]) for value in "bc"] == [0, 1]


def test_accept_does_not_pass_over_what_could_not_be_checked():
    snapshot_of(record_of(config_map(), None, error="forbidden")).save("it")
    assert main(["accept", "--snapshot", "it", "--rules", "rules.yaml", "--reason", "why"]) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--reason", " "], "--reason is empty"),
        (["--expires", "2001-01-01"], "has passed"),
        (["--expires", "01/02/2999"], "YYYY-MM-DD"),
        (["--only", "web"], "matches no resource"),
        (["--demo"], "Name the file"),
    ],
)
def test_a_mistake_changes_no_file(capsys, arguments, words):
    assert main(["accept", "--reason", "why", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert Path("rules.yaml").read_text() == RULES


@pytest.fixture
def changes(capsys):
    for stage in ("hotfixed", "drifted"):
        kd.demo(stage).save(stage)

    def run(*arguments):
        assert main(["changes", *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_changes_prints_each_state(changes):
    printed = changes("hotfixed", "drifted")
    assert "10 appeared, 0 changed, 1 resolved, 2 persists" in printed
    assert "data.banner: Back soon -> Welcome" in printed.partition("Resolved")[2]


def test_changes_says_when_the_files_are_swapped(changes):
    assert "goes back in time" in changes("drifted", "hotfixed")


def test_changes_uses_the_projects_rules(changes):
    Path("rules.yaml").write_text("ignore: [{namespace: shop}]")
    rows = json.loads(changes("hotfixed", "drifted", "-o", "json"))["changes"]
    assert [(row["resource"], row["state"]) for row in rows] == [("deployment.apps/mail/mailer", "persists")]
