"""inventory.ipynb in the lab's sandbox."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.lab import browser_page, lines_in, run_all, running_lab
from tests.harness import forget_the_users_project


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inventory")


@pytest.fixture(scope="module")
def notebook(folder):
    with pytest.MonkeyPatch.context() as monkeypatch, browser_page() as page:
        monkeypatch.setenv("KUBECONFIG", os.devnull)
        forget_the_users_project(monkeypatch)
        with running_lab(folder) as (url, _):
            run_all(page, url.replace("drift.ipynb", "inventory.ipynb"))
            yield page


@pytest.fixture
def tab(notebook):
    found = notebook.locator(".kd-explorer")
    found.get_by_role("button", name="Show all").click()
    expect(rows(found)).to_have_count(50)
    return found


def rows(tab):
    return tab.get_by_role("grid", name="Live objects").locator("tbody tr")


def test_the_strays_come_first_with_their_user(tab):
    expect(rows(tab).first).to_contain_text("on-call")
    rows(tab).first.click()
    expect(tab.locator(".kd-resource")).to_contain_text("night-shift with kubectl-create")


def test_a_claim_a_namespace_and_a_maker_filter(tab):
    tab.locator('button[data-claim="none"]').click()
    expect(rows(tab)).to_have_count(7)
    tab.locator('button[data-namespace="shop"]').click()
    expect(rows(tab)).to_have_count(2)
    tab.locator('button[data-created_by="pipeline"]').click()
    expect(rows(tab)).to_contain_text(["service/shop/old-web"])
    expect(rows(tab)).to_have_count(1)


def test_a_derived_object_names_its_owner(tab):
    tab.get_by_placeholder("Search objects").fill("endpoints/shop/old-web")
    expect(tab.locator(".kd-resource")).to_contain_text("It comes from service/shop/old-web")


def test_a_narrow_output_stays_readable(notebook, tab):
    tab.get_by_placeholder("Search objects").fill("persistentvolume/orders-disk")
    expect(rows(tab)).to_have_count(1)
    notebook.set_viewport_size({"width": 800, "height": 3000})
    try:
        expect(tab.locator("thead")).to_be_hidden()
        assert lines_in(rows(tab).get_by_text("persistentvolume/orders-disk")) == 1
    finally:
        notebook.set_viewport_size({"width": 1280, "height": 3000})


def test_ignore_is_saved(notebook, tab, folder):
    rows(tab).filter(has_text="deployment.apps/shop/debug").first.click()
    expect(tab.locator(".kd-resource")).to_contain_text("shop/debug")
    tab.get_by_role("button", name="Ignore").click()
    tab.get_by_label("Reason").fill("until the migration")
    notebook.keyboard.press("Enter")
    expect(rows(tab).filter(has_text="accepted")).to_contain_text("shop/debug")
    tab.get_by_role("button", name="Save to rules.yaml").click()
    expect(tab).to_contain_text("1 Ignore saved")
    assert "until the migration" in (folder / "kdrift-sandbox/rules.yaml").read_text()
