"""The explorer's Python side: filters, tabs and the revert script."""

import re
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.widgets.drift_tab import ScriptBox

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")


@pytest.fixture
def explorer(demo):
    return demo.explore("drift")


@pytest.fixture
def tab(explorer):
    return explorer._built["drift"]


def buttons(tab, name):
    """The value and the text of each count, cell or bar that filters by `name`."""
    found = re.findall(rf'data-{name}="([^"]*)"[^>]*>(.*?)</button>', tab.counts.html + tab.overview.html)
    return {value: re.sub("<.*?>", "", text).strip() for value, text in found}


def schemas_tab(demo, kind):
    tab = demo.explore("schemas")._built["schemas"]
    tab.kinds.choose(list(demo.schemas.index).index(kind))
    return tab


def test_the_selection_starts_as_all_drift(demo, explorer):
    assert explorer.selection.equals(demo.drift)


def test_replacements_are_listed_first(tab):
    assert tab.table.page["rows"][0][2]["text"] == "replace"


def test_menus_combine(explorer, tab):
    tab.bar.menus["manager"].value = "kubectl-set"
    tab.bar.menus["namespace"].value = "shop"
    assert set(explorer.selection["name"]) == {"web"}


def test_search_finds_a_value_in_any_case(explorer, tab):
    tab.bar.search.value = "1-HOTFIX"
    assert explorer.selection["live"].tolist() == ["shop/web:2.4.1-hotfix"]


def test_search_finds_a_field_manager(explorer, tab):
    tab.bar.search.value = "kubectl-set"
    assert set(explorer.selection["manager"]) == {"kubectl-set"}


def test_search_is_not_a_regular_expression(tab):
    tab.bar.search.value = "(["
    assert (tab.table.page["total"], tab.table.page["empty"]) == (0, "No match for these filters.")


def test_show_ignored(explorer, tab):
    tab.bar.show_ignored.value = True
    tab.bar.menus["manager"].value = "dns-controller"
    assert explorer.selection["ignored_as"].tolist() == ["controller"]


def test_a_second_click_on_a_chart_turns_its_filter_off(demo, explorer, tab):
    tab.bar.toggle({"manager": "kubectl-set"})
    assert set(explorer.selection["manager"]) == {"kubectl-set"}
    tab.bar.toggle({"manager": "kubectl-set"})
    assert explorer.selection.equals(demo.drift)


def test_clear_turns_off_every_filter(demo, explorer, tab):
    tab.bar.toggle({"status": "missing"})
    tab.bar.search.value = "web"
    tab.bar.show_ignored.value = True
    tab.bar.clear()
    assert explorer.selection.equals(demo.drift)


def test_the_counts_the_heat_map_and_the_bars_follow_a_search(tab):
    tab.bar.search.value = "hotfix"
    assert buttons(tab, "status") == {"drifted": "≠ 1 drifted"}
    assert buttons(tab, "kind") == {"Deployment": "1"}
    assert buttons(tab, "manager") == {"kubectl-set": "1"}
    assert tab.table.page["caption"] == "1 of 12 resources"


def test_a_chart_does_not_follow_its_own_filter(tab):
    before = buttons(tab, "manager")
    tab.bar.toggle({"manager": "kubectl-set"})
    assert buttons(tab, "manager") == before


def test_a_chosen_count_stays_when_nothing_has_that_status(tab):
    tab.bar.toggle({"status": "missing"})
    tab.bar.search.value = "hotfix"
    assert buttons(tab, "status")["missing"].endswith("0 missing")


@pytest.mark.parametrize("name", ["namespace", "kind", "manager", "origin"])
def test_every_value_in_a_menu_leaves_something(tab, name):
    tab.bar.search.value = "deployment"
    for _, value in tab.bar.menus[name].options:
        tab.bar.menus[name].value = value
        assert tab.table.page["total"] > 0


def test_a_saved_snapshot_cannot_be_audited_again(explorer):
    assert "Audit again" not in explorer._header.html


def test_the_replacements_tab_selects_the_replacements(demo):
    assert demo.explore("replacements").selection.equals(demo.replacements)


def test_a_refused_dry_run_counts_as_an_answer(demo):
    assert "no dry-run" not in demo.explore("replacements")._built["replacements"].widget.html


def test_the_schemas_tab_can_show_only_immutable_fields(demo):
    tab = schemas_tab(demo, "apps/v1/Deployment")
    tab.immutable.value = True
    assert set(tab.selection["immutable"]) == {"catalog"}


@pytest.mark.parametrize("text", ["containers.image", "containers[*].image", 'containers[name="web"].image'])
def test_a_search_of_fields_passes_over_list_elements(demo, text):
    tab = schemas_tab(demo, "apps/v1/Deployment")
    tab.search.value = text
    assert ("apps/v1/Deployment", "spec.template.spec.containers[*].image") in tab.selection.index


def test_the_tree_gives_the_condition_of_a_field_that_is_not_always_immutable(demo):
    tab = schemas_tab(demo, "v1/ConfigMap")
    [marks] = [row[3]["text"] for row in tab.tree.page["rows"] if row[0]["text"].strip() == "data"]
    assert marks == demo.schema_fields.loc[("v1/ConfigMap", "data"), "condition"]


def test_an_export_gets_a_static_summary(explorer):
    assert "Drift in 9" in explorer._repr_mimebundle_()["text/html"]


def test_an_unknown_tab_is_refused(demo):
    with pytest.raises(kd.KdriftError, match="tabs are"):
        demo.explore("other")


def test_a_long_script_is_saved_whole_and_never_shown_in_part():
    box, script = ScriptBox(), "echo a line\n" * 20_000
    box.show(script)
    box._save()
    assert "echo" not in box.widget.html
    assert box.widget.clipboard == Path("revert-1.sh").read_text() == script


def test_saving_a_script_overwrites_no_file():
    Path("revert-1.sh").write_text("mine")
    box = ScriptBox()
    box.show("echo")
    box._save()
    assert (Path("revert-1.sh").read_text(), Path("revert-2.sh").read_text()) == ("mine", "echo")
