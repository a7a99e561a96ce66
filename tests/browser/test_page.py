"""The standalone page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import lines_in
from tests.hostile import VALUES, hostile_audit


@pytest.fixture
def demo_page(demo, page):
    page.set_content(demo.to_html())
    return page


def test_the_page_shows_hostile_values_as_text_and_makes_no_request(space, page):
    hostile_audit(space).to_html("page.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((space.folder / "page.html").as_uri())
    assert set(page.locator(".kd-live").all_inner_texts()) >= {VALUES[key] for key in ("tag", "math", "markdown")}
    assert page.title().startswith("Drift in 1 of 1")
    assert requests == [page.url]


def test_on_a_phone_a_line_of_a_diff_is_one_line(demo_page):
    demo_page.set_viewport_size({"width": 390, "height": 800})
    assert lines_in(demo_page.locator(".kd-plus code").first) == 1
    assert demo_page.evaluate("document.documentElement.scrollWidth") == 390


def test_print_leaves_nothing_folded_or_cut(demo_page):
    demo_page.set_viewport_size({"width": 700, "height": 800})
    demo_page.emulate_media(media="print")
    expect(demo_page.get_by_text("Who and when").first).to_be_visible()
    lost = """[...document.querySelectorAll("main :is(td, summary, .kd-scroll)")]
      .filter(one => !one.checkVisibility() || one.scrollWidth > one.clientWidth + 1).map(one => one.textContent)"""
    assert demo_page.evaluate(lost) == []
