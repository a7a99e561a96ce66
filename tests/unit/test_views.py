"""Text, Markdown and HTML."""

import re
from pathlib import Path

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.render.line_diff import line_diff
from kdrift_nb.render.markdown import code

WEB = "deployment.apps/shop/web"
IMAGE = 'spec.template.spec.containers[name="web"].image'
VIEWS = {
    "repr": repr,
    "summary": lambda audit: audit._repr_html_(),
    "page": lambda audit: audit.to_html(),
    "markdown": lambda audit: audit.to_markdown(),
    "explorer": lambda audit: repr(audit.explore()),
}


@pytest.mark.parametrize(
    ("text", "span"), [("a", "`a`"), ("", '`""`'), (" a", "`  a `"), ("`", "`` ` ``"), (None, "*absent*")]
)
def test_code_spans(text, span):
    assert code(text) == span


def test_a_line_diff_shows_a_trailing_space_far_down():
    wanted = "\n".join(f"line {n}" for n in range(9000))
    found = line_diff(wanted, wanted.replace("line 8000", "line 8000 "))
    changed = [(line.sign, line.number, line.marked) for line in found if line.sign.strip()]
    assert changed == [("-", 8001, ""), ("+", 8001, "\u00b7")]


def test_a_line_diff_names_the_side_with_a_final_line_break():
    assert [line.before for line in line_diff("a\nb", "a\nb\n")] == ["Only the live value ends with a line break."]


@pytest.mark.parametrize("view", VIEWS)
def test_a_clean_audit_says_so(view):
    assert "No drift in 12 resources" in VIEWS[view](kd.demo("deployed").audit())


def test_a_snapshot_shows_its_size(demo):
    assert "12 resources" in repr(demo.snapshot)


def test_a_time_is_labelled_as_the_objects_and_not_the_fields(demo):
    assert "last wrote the object" in demo.diff(WEB)


def test_a_diff_of_an_unknown_resource_is_refused(demo):
    with pytest.raises(kd.KdriftError, match="no resource"):
        demo.diff("web")


@pytest.fixture
def accepted(demo):
    return demo.snapshot.audit(kd.Rules(ignore=[{"name": "web", "paths": [IMAGE], "reason": "a <b>hotfix</b>"}]))


def test_a_diff_shows_why_as_text(accepted):
    assert "accepted by a rule</b>: a &lt;b&gt;hotfix&lt;/b&gt;" in accepted.diff(WEB)


def test_the_page_shows_why_among_the_ignored_differences(accepted):
    table = accepted.to_html().partition("<th>Why</th>")[2]
    assert "a &lt;b&gt;hotfix&lt;/b&gt;" in table


def test_a_replacement_that_no_field_forces_gives_its_reason():
    shown = kd.demo("terraform").audit().diff("persistentvolumeclaim/reports/archive")
    assert "Applying replaces it.</b> The plan deletes this object and creates it again." in shown


def test_the_dry_run_column_is_left_out_where_it_repeats_declared(demo):
    assert "Dry-run" not in demo.diff("configmap/shop/settings")
    assert "Dry-run" in demo.diff(WEB)


def test_every_link_in_the_pages_contents_has_its_place(demo):
    page = demo.to_html()
    links = set(re.findall(r'href="#([^"]+)"', page))
    assert links == set(re.findall(r' id="([^"]+)"', page)) > {"drift", "drift-9"}


def test_the_page_has_the_worst_news_first(demo):
    page = demo.to_html().partition("</nav>")[2]
    places = [page.index(text) for text in ("data-loss", "downtime", "2.4.1-hotfix", 'id="warnings"')]
    assert places == sorted(places)


def test_every_jupyter_colour_has_a_fallback():
    sheets = "".join(file.read_text() for file in Path(kd.__file__).parent.rglob("*.css"))
    assert set(re.findall(r"var\(--jp-[\w-]+(.)", sheets)) == {","}


def test_a_table_shows_values_as_text():
    assert "&lt;img" in kd.table(pd.DataFrame({"<img>": ["<img>"]}))
    assert "<img" not in kd.table(pd.DataFrame({"<img>": ["<img>"]}, index=pd.Index(["<img>"], name="<img>")))
