"""Text, Markdown and HTML, and the explorer's Python side."""

import re

import pytest

import kdrift_nb as kd
from kdrift_nb.render.line_diff import line_diff
from kdrift_nb.render.markdown import code
from tests.harness import config_map
from tests.hostile import MANAGER, VALUES, hostile_audit


def test_cluster_text_stays_text(space):
    audit = hostile_audit(space)
    assert set(audit.drift["manager"]) == {MANAGER}
    pages = [audit.to_html(), audit._repr_html_(), audit.diff(audit.resources.index[0])._repr_html_()]
    for text in (*pages, repr(audit), audit.to_markdown()):
        assert not re.search("[\x1b\x07\u202e]", text)
    for page in pages:
        assert not re.search("<script|<img|<b on", page)
    assert r"\x1b]0;owned\x07" in repr(audit)
    outside_code = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", audit.to_markdown())
    assert not set(outside_code) & set("<$|`[@")
    assert f"``` {VALUES['markdown']} ```" in audit.to_markdown()


def test_code_spans():
    assert [code(text) for text in ("a", "", " a", "`", None)] == ["`a`", '`""`', "`  a `", "`` ` ``", "*absent*"]


def test_summaries_are_short_and_markdown_says_where_it_cuts(space):
    space.deploy(config_map(fixed="1"))
    space.declare(config_map(**{f"key{n}": "\u00e9" * 500 for n in range(600)}))
    audit = space.audit()
    assert len(audit.to_markdown().encode()) < 65_000
    shown = audit.to_markdown().count("(origin ")
    assert f"Cut to fit a comment: {601 - shown} more rows" in audit.to_markdown()
    assert len(repr(audit).splitlines()) < 25
    assert "Cut here: 401 more" in audit.diff(audit.resources.index[0])
    with pytest.raises(kd.DriftError, match="key599"):
        audit.check()


def test_a_line_diff_shows_a_trailing_space_far_down():
    lines = [f"line {n}" for n in range(9000)]
    found = line_diff("\n".join(lines), "\n".join(lines).replace("line 8000", "line 8000 ") + "\n")
    assert [(line.sign, line.number, line.marked) for line in found if line.sign.strip()] == [
        ("-", 8001, ""),
        ("+", 8001, "\u00b7"),
    ]
    assert found[-1].before == "Only the live value ends with a line break."


def test_a_clean_audit_says_so_in_every_view():
    audit = kd.demo("deployed").audit()
    explorer = audit.explore()
    for text in (repr(audit), audit._repr_html_(), audit.to_html(), audit.to_markdown(), repr(explorer)):
        assert "No drift in 12 resources" in text
    assert explorer.selection.empty
    assert "12 resources" in repr(audit.snapshot)


def test_a_time_is_not_passed_off_as_the_fields(demo):
    assert "last wrote the object" in demo.diff("deployment.apps/shop/web")
    with pytest.raises(kd.KdriftError, match="no resource"):
        demo.diff("web")


def test_the_drift_tabs_filters(demo):
    explorer = demo.explore("drift")
    tab = explorer._built["drift"]
    assert explorer.selection.equals(demo.drift)
    assert tab.table.page["rows"][0][2]["text"] == "replace"
    tab.menus["manager"].value = "kubectl-set"
    tab.menus["namespace"].value = "shop"
    assert set(explorer.selection["name"]) == {"web"}
    tab.search.value = "HOTFIX"
    assert explorer.selection["live"].tolist() == ["shop/web:2.4.1-hotfix"]
    tab.search.value = "(["
    assert (tab.table.page["total"], tab.table.page["empty"]) == (0, "No match for these filters.")
    tab._set({"manager": "dns-controller"}, text="")
    tab.show_ignored.value = True
    assert explorer.selection["ignored_as"].tolist() == ["controller"]


def test_the_other_tabs_alone(demo):
    assert demo.explore("replacements").selection.equals(demo.replacements)
    explorer = demo.explore("schemas")
    explorer._built["schemas"].immutable.value = True
    assert set(explorer.selection["immutable"]) == {"catalog"}
    assert "Drift in 9" in explorer._repr_mimebundle_()["text/html"]
    with pytest.raises(kd.KdriftError, match="tabs are"):
        demo.explore("other")


def test_every_view_of_an_audit_that_compared_nothing(space):
    space.write("app.json", "# Nothing yet.")
    empty = space.audit()
    space.declare(config_map())
    for audit, words in (
        (empty, "Nothing was compared"),
        (space.audit(kubeconfig=space.kubeconfig("viewer")), "not be checked"),
    ):
        explorers = [audit.explore(tab) for tab in ("drift", "schemas", "replacements")]
        for text in (repr(audit), audit._repr_html_(), audit.to_html(), audit.to_markdown(), *map(repr, explorers)):
            assert words in text
            assert "No drift" not in text
        assert all(explorer.selection.empty for explorer in explorers[::2])
        assert (audit.suggest_rules(), audit.resources_map()) == (kd.Rules(), {})
        assert "kubectl" not in audit.revert_script()
