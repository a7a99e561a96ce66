"""Ignore, Undo, Save and Restore."""

from pathlib import Path

import pytest

import kdrift_nb as kd

MEMORY = ("deployment.apps/mail/mailer", 'spec.template.spec.containers[name="mailer"].resources.limits.memory')
WEB, VARIABLE = "deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].env[name="VERIFY_CARDS"]'
RULES = "# Ours.\nignore:\n- kind: Secret  # Rotated nightly.\n"


@pytest.fixture(autouse=True)
def a_project(in_a_temporary_folder):
    Path("kdrift.yaml").write_text("demo: drifted\nrules: accepted.yaml\n")
    Path("accepted.yaml").write_text(RULES)


class Session:
    """One run of the explorer's cell."""

    def __init__(self, audit=None):
        self.explorer = (audit or kd.project().audit()).explore("drift")
        self.tab = self.explorer._built["drift"]
        self.box = self.tab.rules_box

    def ask(self, resource, path):
        self.tab.bar.search.value = resource
        self.tab._on_detail({"ignore": path.encode().hex()})

    def ignore(self, resource, path, **answer):
        self.ask(resource, path)
        self.box._on_answer({"reason": "it ran out"} | answer)

    def press(self, action):
        self.box._on_button({"action": action})

    def drifts(self, key):
        return key in self.explorer.audit.drift.index


@pytest.fixture
def session():
    return Session()


def test_the_question_says_what_the_rule_accepts_and_adds_nothing(session):
    session.ask(WEB, f"{VARIABLE}.value")
    assert "this rule accepts 2 fields" in session.box.question.html
    assert session.explorer.rules == kd.project().rules


def test_an_added_variable_takes_one_ignore(session):
    session.ignore(WEB, f"{VARIABLE}.name")
    assert list(session.explorer.audit.drift.loc[WEB].index) == ['spec.template.spec.containers[name="web"].image']


def test_ignore_pins_as_suggest_rules_does(demo, session):
    session.ignore(*MEMORY, expires="2999-01-01")
    suggested = demo.suggest_rules([MEMORY], pin=True, reason="it ran out", expires="2999-01-01")
    assert session.explorer.rules == kd.project().rules + suggested


def test_ignore_accepts_any_value_only_when_asked(session):
    session.ask(*MEMORY)
    assert 'name="any_value"' in session.box.question.html
    session.ignore(*MEMORY, any_value="on")
    added = session.explorer.rules.ignore[-1]
    assert ("value" in added, added["managers"]) == (False, ["kubectl-set"])


def test_the_detail_shows_why_a_row_was_ignored(session):
    session.ignore(*MEMORY)
    session.tab.bar.show_ignored.value = True
    assert "accepted by a rule</b>: it ran out" in session.tab.detail.html


def test_undo_takes_an_ignore_back(session):
    session.ignore(*MEMORY)
    assert not session.drifts(MEMORY)
    session.press("undo")
    assert session.drifts(MEMORY)


def test_an_ignore_is_said_to_be_unsaved(session):
    session.ignore(*MEMORY)
    assert "1 Ignore not saved" in session.box.bar.html
    assert Path("accepted.yaml").read_text() == RULES


def test_save_adds_to_the_projects_file_and_keeps_its_comments(session):
    session.ignore(*MEMORY)
    session.press("save")
    assert Path("accepted.yaml").read_text().startswith(RULES)
    assert kd.project().rules == session.explorer.rules


def test_save_keeps_what_somebody_added_meanwhile(session):
    session.ignore(*MEMORY)
    Path("accepted.yaml").write_text(RULES + "- kind: Job\n")
    session.press("save")
    assert [entry["kind"] for entry in kd.project().rules.ignore] == ["Secret", "Job", "Deployment"]


def test_save_leaves_out_rules_that_were_only_tried():
    session = Session(kd.project().collect().audit(kd.Rules(ignore=[{"kind": "Job"}])))
    session.ignore(*MEMORY)
    session.press("save")
    assert "Job" not in Path("accepted.yaml").read_text()


def test_a_save_that_fails_says_why_and_loses_nothing(session):
    session.ignore(*MEMORY)
    Path("accepted.yaml").write_text("ignore: [")
    session.press("save")
    assert "1 Ignore not saved" in session.box.bar.html
    assert 'role="alert"' in session.box.bar.html
    assert Path("accepted.yaml").read_text() == "ignore: ["


def test_with_no_project_save_says_that_nothing_reads_the_file(demo):
    session = Session(demo)
    session.ignore(*MEMORY)
    session.press("save")
    assert "No project reads that file" in session.box.bar.html
    assert kd.Rules.from_file("rules.yaml") == session.explorer.rules


def test_running_the_cell_again_offers_what_was_not_saved(session):
    session.ignore(*MEMORY)
    again = Session()
    assert "lacks 1 Ignore from an earlier explorer (1 not saved)" in again.box.bar.html
    again.press("restore")
    assert not again.drifts(MEMORY)


def test_running_the_cell_again_after_a_save_asks_nothing(session):
    session.ignore(*MEMORY)
    session.press("save")
    again = Session()
    assert not again.drifts(MEMORY)
    assert again.box.bar.html.strip() == ""


def test_a_restored_ignore_that_left_the_file_is_unsaved(session):
    session.ignore(*MEMORY)
    session.press("save")
    Path("accepted.yaml").write_text(RULES)
    again = Session()
    again.press("restore")
    assert "1 Ignore not saved" in again.box.bar.html


def test_what_is_discarded_is_not_offered_again(session):
    session.ignore(*MEMORY)
    Session().press("discard")
    assert Session().box.bar.html.strip() == ""


def test_the_revert_script_never_undoes_an_accepted_value(demo):
    audit = demo.snapshot.audit(demo.suggest_rules([(WEB, f"{VARIABLE}.value")]))
    script = audit.revert_script(audit.drift.loc[[WEB]])
    assert "would also undo a value that the rules accept" in script
    assert '"remove"' not in script.partition("\n}\n")[2]


def test_a_date_in_the_past_is_refused(session):
    session.ignore(*MEMORY, expires="2020-01-01")
    assert (session.drifts(MEMORY), "is in the past" in session.box.bar.html) == (True, True)


def test_the_list_stays_in_its_place_and_says_accepted(session):
    session.tab.table.choose(place := list(session.tab._listed.index).index(MEMORY[0]))
    session.tab._on_detail({"ignore": MEMORY[1].encode().hex()})
    session.box._on_answer({"reason": "it ran out"})
    assert (session.tab.table.chosen, session.tab._listed.loc[MEMORY[0], "word"]) == (place, "accepted")


def test_a_script_that_a_filter_has_narrowed_says_so(session):
    session.tab.bar.search.value = "hotfix"
    box = session.tab.script_box.widget
    assert ("leave out 2 drifted fields" in box.html, "This is partial" in box.clipboard) == (True, True)


def test_an_accepted_stray_is_no_unused_rule_where_no_inventory_was_taken():
    audit = kd.demo("inventory").audit()
    rules = audit.suggest_rules([("deployment.apps/shop/debug", ".")])
    assert "unused-rule" not in set(kd.demo().audit(rules).warnings["code"])
