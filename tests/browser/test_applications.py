"""The explorer on a snapshot of one Application and one Kustomization."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.lab import run_all, running_lab

SNAPSHOT = Path(__file__).parents[1] / "formats" / "4.kdrift"


def test_a_click_on_an_application_filters(page, tmp_path):
    (tmp_path / "kdrift.yaml").write_text(f"snapshot: {SNAPSHOT}")
    with running_lab(tmp_path) as (url, _):
        run_all(page, url)
        explorer = page.locator(".kd-explorer").first
        rows = explorer.get_by_role("grid", name="Resources").locator("tbody tr")
        expect(rows).to_have_count(3)
        explorer.get_by_role("button", name="Kustomization t0/fleet").click()
        expect(rows).to_have_count(1)
        expect(explorer.locator("select").last).to_have_value("Kustomization t0/fleet")
