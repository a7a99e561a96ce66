"""The explorer's Python side."""

import pytest

import kdrift_nb as kd

MEMORY = ("deployment.apps/mail/mailer", 'spec.template.spec.containers[name="mailer"].resources.limits.memory')


@pytest.fixture
def explorer(demo):
    return demo.explore("drift")


@pytest.fixture
def tab(explorer):
    return explorer._built["drift"]


def ignore_memory(tab, reason):
    tab.search.value = "mailer"
    tab._on_ignore({"ignore": MEMORY[1].encode().hex()})
    tab.reason.value = reason
    tab.confirm.click()


def test_the_selection_starts_as_all_drift(demo, explorer):
    assert explorer.selection.equals(demo.drift)


def test_replacements_are_listed_first(tab):
    assert tab.table.page["rows"][0][2]["text"] == "replace"


def test_menus_combine(explorer, tab):
    tab.menus["manager"].value = "kubectl-set"
    tab.menus["namespace"].value = "shop"
    assert set(explorer.selection["name"]) == {"web"}


def test_search_finds_a_value_in_any_case(explorer, tab):
    tab.search.value = "1-HOTFIX"
    assert explorer.selection["live"].tolist() == ["shop/web:2.4.1-hotfix"]


def test_search_finds_a_field_manager(explorer, tab):
    tab.search.value = "kubectl-set"
    assert set(explorer.selection["manager"]) == {"kubectl-set"}


def test_search_is_not_a_regular_expression(tab):
    tab.search.value = "(["
    assert (tab.table.page["total"], tab.table.page["empty"]) == (0, "No match for these filters.")


def test_show_ignored(explorer, tab):
    tab.menus["manager"].value = "dns-controller"
    tab.show_ignored.value = True
    assert explorer.selection["ignored_as"].tolist() == ["controller"]


def test_a_second_click_on_a_chart_turns_its_filter_off(demo, explorer, tab):
    tab._on_chart({"manager": "kubectl-set"})
    assert set(explorer.selection["manager"]) == {"kubectl-set"}
    tab._on_chart({"manager": "kubectl-set"})
    assert explorer.selection.equals(demo.drift)


def test_clear(demo, explorer, tab):
    tab._on_chart({"status": "missing"})
    tab.search.value = "web"
    tab.clear()
    assert explorer.selection.equals(demo.drift)


def test_the_detail_shows_why_a_row_was_ignored(tab):
    ignore_memory(tab, "it ran out")
    tab.show_ignored.value = True
    assert "ignored as rule</b>: it ran out" in tab.detail.html


def test_undo_takes_an_ignore_back(explorer, tab):
    ignore_memory(tab, "it ran out")
    assert MEMORY not in explorer.audit.drift.index
    tab.undo.click()
    assert explorer.rules == kd.Rules()


def test_the_replacements_tab_selects_the_replacements(demo):
    assert demo.explore("replacements").selection.equals(demo.replacements)


def test_the_schemas_tab_can_show_only_immutable_fields(demo):
    explorer = demo.explore("schemas")
    explorer._built["schemas"].immutable.value = True
    assert set(explorer.selection["immutable"]) == {"catalog"}


def test_an_export_gets_a_static_summary(explorer):
    assert "Drift in 9" in explorer._repr_mimebundle_()["text/html"]


def test_an_unknown_tab_is_refused(demo):
    with pytest.raises(kd.KdriftError, match="tabs are"):
        demo.explore("other")


def test_ignore_pins_as_suggest_rules_does(demo, explorer, tab):
    ignore_memory(tab, "it ran out")
    assert explorer.rules == demo.suggest_rules([MEMORY], pin=True, reason="it ran out")
