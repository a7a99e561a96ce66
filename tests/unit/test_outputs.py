"""Markdown, the terminal's report, JSON, JUnit and SARIF."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.model.records import Intent
from tests.harness import config_map, workload
from tests.unit.handmade import record_of, snapshot_of


def printed(capsys, *arguments):
    main(["audit", "--demo", *arguments])
    return capsys.readouterr().out


def maps(count, **more):
    return [record_of(config_map(f"map-{n}", a="1"), config_map(f"map-{n}", a="2"), **more) for n in range(count)]


@pytest.fixture(scope="module")
def long_list():
    """One long list has changed, beside 17 small edits. All have the same warning."""
    old, new = (workload(container={"args": [f"{side}-{n}" for n in range(2000)]}) for side in ("old", "new"))
    warned = {"deprecations": ("This version is deprecated.",)}
    return snapshot_of(record_of(old, new, **warned), *maps(17, **warned)).audit().to_markdown()


@pytest.mark.parametrize("output", ["markdown", "json", "junit", "sarif"])
def test_the_method_gives_what_the_command_prints(capsys, demo, output):
    assert getattr(demo, f"to_{output}")(fail_on="replace") == printed(capsys, "-o", output, "--fail-on", "replace")


def test_one_long_list_takes_no_other_resources_share(long_list):
    assert len(long_list.encode()) <= 62_000
    assert len(set(re.findall(r"^- `configmap/shop/map-\d+`", long_list, re.M))) == long_list.count("`data.a`") == 17


def test_equal_warnings_take_one_line(long_list):
    assert long_list.count("deprecated.") == 1
    assert "deprecated-api (18)" in long_list


def test_every_resource_is_named_before_any_detail():
    markdown = snapshot_of(*maps(1000)).audit().to_markdown()
    assert len(markdown.encode()) <= 62_000
    assert markdown.count("- `configmap/") == 1000


def test_names_that_do_not_fit_are_counted():
    markdown = snapshot_of(*maps(2000)).audit().to_markdown()
    assert len(markdown.encode()) <= 62_000
    assert f"{2000 - markdown.count('- `configmap/'):,} more items" in markdown


def test_details_are_folded_and_names_are_not(demo):
    page = MarkdownIt("commonmark").render(demo.to_markdown())
    unfolded = re.sub("(?s)<details>.*?</details>", "", page)
    assert ("deployment.apps/shop/web" in unfolded, "2.4.1-hotfix" in unfolded) == (True, False)
    assert '<code class="language-diff">' in page


def test_a_value_cannot_close_its_diff():
    record = record_of(config_map(a="```\n~~~\nold"), config_map(a="```\n~~~\n# @all </details>"))
    page = MarkdownIt("commonmark").render(snapshot_of(record).audit().to_markdown())
    assert "@all" not in re.sub("(?s)<code.*?</code>", "", page)


@pytest.mark.parametrize(("output", "arrow"), [("table", " -> "), ("markdown", "` → `")])
def test_a_change_goes_from_live_and_an_edit_goes_to_it(capsys, output, arrow):
    report = printed(capsys, "-o", output)
    texts = [
        "applying fails: it needs a replacement",
        "This change",
        f"standard{arrow}fast",
        "Edits in the cluster",
        f"128Mi{arrow}2Gi",
    ]
    places = [report.rindex(text) for text in texts]
    assert places == sorted(places)


def test_the_terminal_has_diffs_and_times(capsys, demo):
    report = printed(capsys)
    assert "      - free_from = 50\n" in report
    assert f"kubectl-set, which last wrote the object {demo.snapshot.taken_at:%Y}" in report


def test_only_a_terminal_gets_colour(capsys, monkeypatch):
    plain = printed(capsys)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = printed(capsys)
    assert coloured != plain == re.sub("\x1b\\[\\d+m", "", coloured)
    monkeypatch.setenv("NO_COLOR", "1")
    assert printed(capsys) == plain


def test_json_has_the_ignored_differences(demo):
    ignored = json.loads(demo.to_json())["ignored"]
    assert len(ignored) == demo.fields["ignored_as"].notna().sum()
    assert list(ignored[0]) == ["resource", "path", *demo.fields.columns]


def test_junit_has_a_case_for_each_resource():
    [drifted, unread, untracked] = maps(3)
    records = [drifted, unread.failed("forbidden"), untracked.replaced(intent=Intent.LISTED)]
    root = ElementTree.fromstring(snapshot_of(*records, record_of(config_map(), config_map())).audit().to_junit())
    outcomes = {case.get("name").rpartition("/")[2]: [one.tag for one in case] for case in root.iter("testcase")}
    assert outcomes == {"map-0": ["failure"], "map-1": ["error"], "map-2": ["skipped"], "it": []}
    assert [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]


def test_an_audit_of_nothing_is_no_success_in_junit_or_sarif():
    audit = snapshot_of().audit()
    assert ElementTree.fromstring(audit.to_junit()).get("errors") == "1"
    assert json.loads(audit.to_sarif())["runs"][0]["invocations"][0]["executionSuccessful"] is False


def test_sarif_says_what_could_not_be_checked():
    audit = snapshot_of(maps(1)[0].failed("forbidden")).audit()
    assert [result["ruleId"] for result in json.loads(audit.to_sarif())["runs"][0]["results"]] == ["not-checked"]


def test_sarif_has_errors_only_for_what_fails_the_gate(demo):
    results = json.loads(demo.to_sarif(fail_on="new", baseline=kd.demo("hotfixed")))["runs"][0]["results"]
    assert {(result["baselineState"], result["level"]) for result in results} == {
        ("new", "error"),
        ("unchanged", "note"),
    }
