"""The views of audits that the demo does not have: hostile text, a great deal of drift, and nothing compared."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import kdrift_nb as kd
from tests.harness import config_map
from tests.hostile import MANAGER, VALUES, hostile_audit


def pages(audit):
    return [audit.to_html(), audit._repr_html_(), audit.diff(audit.resources.index[0])._repr_html_()]


def test_frames_keep_hostile_text_as_it_is(space):
    assert set(hostile_audit(space).drift["manager"]) == {MANAGER}


def test_control_characters_show_as_escapes(space):
    audit = hostile_audit(space)
    for text in (*pages(audit), repr(audit), audit.to_markdown()):
        assert not re.search("[\x1b\x07\u202e]", text)
    assert r"\x1b]0;owned\x07" in repr(audit)


def test_cluster_text_is_never_html(space):
    for page in pages(hostile_audit(space)):
        assert not re.search("<script|<img|<b on", page)


def test_cluster_text_is_never_markdown(space):
    markdown = hostile_audit(space).to_markdown()
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    outside_code = re.sub("(?s)<code.*?</code>", "", page)
    assert set(re.findall(r"<(\w+)", outside_code)) == {"h3", "h4", "p", "ul", "li", "details", "summary"}
    assert not set(outside_code) & set("$|`[@")
    assert f"<code>{VALUES['markdown']}</code>" in page


def test_cluster_text_keeps_the_xml_well_formed(space):
    [failure] = ElementTree.fromstring(hostile_audit(space).to_junit()).iter("failure")
    assert VALUES["tag"][:40] in failure.text


def test_cluster_text_is_no_link_in_sarif(space):
    results = json.loads(hostile_audit(space).to_sarif())["runs"][0]["results"]
    assert "[c\\](d)" in "".join(result["message"]["text"] for result in results)


@pytest.fixture
def large(space):
    """An audit with 601 drifted fields."""
    space.deploy(config_map(fixed="1"))
    space.declare(config_map(**{f"key{n}": "\u00e9" * 500 for n in range(600)}))
    return space.audit()


def test_markdown_fits_a_comment_and_says_where_it_was_cut(large):
    markdown = large.to_markdown()
    assert len(markdown.encode()) < 65_000
    assert f"Cut to fit a comment: {601 - markdown.count('- `data.')} more rows" in markdown


def test_the_summary_is_short(large):
    assert len(repr(large).splitlines()) < 25


def test_a_diff_says_where_it_was_cut(large):
    assert "Cut here: 401 more" in large.diff(large.resources.index[0])


def test_check_lists_every_field(large):
    with pytest.raises(kd.DriftError, match="key599"):
        large.check()


@pytest.fixture(params=["Nothing was compared", "not be checked"])
def unchecked(request, space):
    """An audit that compared nothing, and the words that its headline must have."""
    space.declare(config_map())
    if request.param == "Nothing was compared":
        return kd.collect(kd.manifests("app.json", enable_resources=False)).audit(), request.param
    return space.audit(kubeconfig=space.kubeconfig("viewer")), request.param


def test_no_view_calls_an_unchecked_audit_clean(unchecked):
    audit, words = unchecked
    explorers = [audit.explore(tab) for tab in ("drift", "schemas", "replacements")]
    for text in (repr(audit), audit._repr_html_(), audit.to_html(), audit.to_markdown(), *map(repr, explorers)):
        assert words in text
        assert "No drift" not in text


def test_an_unchecked_audit_fails_the_gate(unchecked):
    audit, words = unchecked
    assert audit.status == "error"
    with pytest.raises(kd.DriftError, match=words):
        audit.check()


def test_an_unchecked_audit_has_nothing_to_act_on(unchecked):
    audit, _ = unchecked
    assert audit.select(kind="ConfigMap").empty
    assert audit.explore("drift").selection.empty
    assert audit.explore("replacements").selection.empty
    assert (audit.suggest_rules(), audit.resources_map()) == (kd.Rules(), {})
    assert "kubectl" not in audit.revert_script()
