import json
import logging
from pathlib import Path

import pytest

from kdrift_nb.cli import main

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")


def run(capsys, *arguments):
    code = main(["audit", *arguments])
    return code, *capsys.readouterr()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Nothing to audit"),
        (["--demo", "-f", "x"], "take no source"),
        (["-f", "-", "--terraform", "-"], "only once"),
        (["-f", "x", "-A"], "-A applies to"),
        (["-k", "x", "--exclude", "y"], "applies to -f"),
        (["--chart", "x"], "one --helm"),
        (["--helm", "a", "--helm", "b", "--set", "c=d"], "one --helm"),
        (["--helm", "a", "--chart", ""], "is empty"),
        (["--helm", "shop/"], "has no name"),
        (["--demo", "--fail-on", ""], "fail_on is empty"),
        (["--snapshot", "absent"], "Cannot read"),
        (["-f", "x"], "no current context"),
        (["--demo", "--html", "."], "Name a file"),
    ],
)
def test_a_users_mistake_is_a_message_and_not_an_unexpected_error(capsys, arguments, words):
    """With --debug, any error but a KdriftError prints its traceback."""
    code, out, err = run(capsys, *arguments, "--debug")
    assert (code, out) == (2, "")
    assert words in err
    assert "Traceback" not in err


def test_the_demo_has_drift(capsys):
    code, out, err = run(capsys, "--demo")
    assert (code, err) == (1, "")
    assert "data-loss" in out


def test_json_names_the_ignored_managers(capsys):
    assert "dns-controller" in json.loads(run(capsys, "--demo", "-o", "json")[1])["ignored_managers"]


def test_json_has_the_status_and_the_frames(capsys, demo):
    document = json.loads(run(capsys, "--demo", "-o", "json")[1])
    assert list(document)[:7] == ["context", "taken_at", "status", "resources", "drift", "replacements", "warnings"]
    assert (document["status"], len(document["drift"])) == ("drifted", len(demo.drift))


def test_html_writes_the_page(capsys, demo):
    run(capsys, "--demo", "--html", "page.html")
    assert Path("page.html").read_text(encoding="utf-8") == demo.to_html()


def test_a_saved_snapshot_is_judged_under_a_rules_file(capsys, demo):
    run(capsys, "--demo", "--save", "saved.kdrift")
    demo.suggest_rules().to_file("rules.yaml")
    assert run(capsys, "--snapshot", "saved.kdrift", "--rules", "rules.yaml")[0] == 0


@pytest.fixture(params=[["audit", "--demo"], ["lab"]], ids=["audit", "lab"])
def buggy_command(request, monkeypatch):
    def broken(*_, **__):
        raise ValueError("two\nlines")

    monkeypatch.setattr("kdrift_nb.api.project.demo", broken)
    monkeypatch.setattr("kdrift_nb.sandbox.lab.lab", broken)
    return request.param


def test_an_unexpected_error_is_one_line_that_mentions_debug(capsys, buggy_command):
    assert main(buggy_command) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "unexpected ValueError" in line
    assert "--debug" in line


def test_debug_shows_the_traceback(capsys, buggy_command):
    assert main([*buggy_command, "--debug"]) == 2
    assert "Traceback (most recent call last)" in capsys.readouterr().err


def test_debug_logs_to_stderr_and_leaves_stdout_alone(capsys):
    _, out, err = run(capsys, "--demo", "--debug")
    assert "DEBUG kdrift_nb." in err
    assert out == run(capsys, "--demo")[1]


def test_debug_logging_ends_with_the_command(capsys):
    logger = logging.getLogger("kdrift_nb")
    before = (logger.level, list(logger.handlers))
    run(capsys, "--demo", "--debug")
    assert (logger.level, logger.handlers) == before
