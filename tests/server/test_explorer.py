"""What the explorer does with a cluster behind it."""

import json
import os
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import config_map


@pytest.fixture
def explorer(space):
    space.deploy(config_map("one", a="1"), config_map("two", a="1"), config_map("other", a="1"))
    space.patch("cm/one", {"data": {"a": "2"}})
    return space.audit().explore()


def listed(explorer):
    return {row[1]["text"].rpartition("/")[2]: row[1]["badge"] for row in explorer._built["drift"].table.page["rows"]}


def test_audit_again_keeps_the_filters_and_marks_what_is_new(space, explorer):
    explorer._built["drift"].bar.menus["manager"].value = "kubectl-patch"
    space.patch("cm/two", {"data": {"a": "2"}})
    space.sh("kubectl label cm/other by=hand")
    explorer._audit_again()
    assert listed(explorer) == {"one": "", "two": "new"}
    assert "2 new fields" in explorer._header.html


def test_audit_again_reads_the_sources_again(space, explorer):
    space.declare(config_map("one", a="2"))
    explorer._audit_again()
    assert explorer.audit.status == "in-sync"


def test_audit_again_stays_on_its_context(explorer):
    file = Path(os.environ["KUBECONFIG"])
    file.write_text(json.dumps(json.loads(file.read_text()) | {"current-context": "another"}))
    explorer._audit_again()
    assert "0 new fields" in explorer._header.html


def test_a_failed_audit_says_that_the_earlier_one_is_shown(space, explorer):
    earlier = explorer.audit
    (space.folder / "app.json").unlink()
    explorer._audit_again()
    assert explorer.audit is earlier
    assert "still the earlier one" in explorer._header.html


def test_replacements_do_not_say_none_where_no_dry_run_was_allowed(space):
    space.deploy(config_map())
    audit = space.audit(kubeconfig=space.allow("get", "configmaps"))
    text = audit.explore("replacements")._built["replacements"].widget.html
    assert "Not known for 1 resource, which had no dry-run" in text


def test_replacements_list_deletions(space):
    space.chart("chart", [config_map("kept"), config_map("dropped")])
    space.sh("helm install app ./chart")
    space.chart("chart", [config_map("kept")])
    audit = kd.collect(kd.helm("app", chart="./chart")).audit()
    text = audit.explore("replacements")._built["replacements"].widget.html
    assert f"configmap/{space.name}/dropped</b></code>: applying deletes it" in text


def test_audit_again_reads_the_rules_file_and_ignores_a_second_click(space):
    space.deploy(config_map(a="1"))
    space.write("rules.yaml", "ignore: []")
    explorer = kd.project(manifests="app.json", rules="rules.yaml").audit().explore("drift")
    space.patch("cm/it", {"data": {"a": "2", "b": "3"}})
    space.write("rules.yaml", "ignore: [{paths: [data.a]}]")
    click = {"again": explorer.audit.snapshot.taken_at.isoformat()}
    for _ in range(2):
        explorer._on_header(click)
    assert (len(explorer.audit.drift), "1 new field" in explorer._header.html) == (1, True)


def test_an_interrupt_leaves_the_button_ready(explorer, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("kdrift_nb.widgets.explorer.with_provenance", interrupt)
    with pytest.raises(KeyboardInterrupt):
        explorer._audit_again()
    assert 'aria-disabled="false">Audit again' in explorer._header.html
