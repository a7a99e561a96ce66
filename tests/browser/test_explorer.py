"""A newcomer's day in the lab's sandbox. The tests share one notebook, and each leaves it as it found it."""

import os
import signal
import subprocess
from types import SimpleNamespace

import pytest
import urllib3
from playwright.sync_api import expect

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import wait_for
from kdrift_nb.sandbox.tools import find_tools
from tests.browser.lab import browser_page, lines_in, run_all, running_lab
from tests.harness import forget_the_users_project


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """The lab on a sandbox, with all cells of its first notebook run."""
    with pytest.MonkeyPatch.context() as monkeypatch, browser_page() as page:
        monkeypatch.setenv("KUBECONFIG", os.devnull)
        forget_the_users_project(monkeypatch)
        folder = tmp_path_factory.mktemp("newcomer")
        with running_lab(folder, stop=signal.SIGINT) as (url, printed):
            notebook = folder / "notebooks/drift.ipynb"
            notebook.write_text(notebook.read_text().replace("tamper = False", "tamper = True"))
            run_all(page, url)
            page.get_by_text("configmap/templates labeled").wait_for(state="attached")
            yield SimpleNamespace(page=page, url=url, printed=printed, folder=folder)


@pytest.fixture
def explorer(newcomer):
    """On the Drift tab, with no filter."""
    found = newcomer.page.locator(".kd-explorer")
    found.get_by_role("tab", name="Drift").click()
    found.get_by_role("button", name="Clear").click()
    expect(rows(found)).to_have_count(12)
    return found


def rows(explorer):
    return explorer.get_by_role("grid", name="Resources").locator("tbody tr")


def detail(explorer):
    return explorer.locator(".kd-resource")


def choose_the_shops_config_map(explorer):
    explorer.locator('button[data-namespace="shop"][data-kind="ConfigMap"]').click()
    expect(rows(explorer)).to_have_count(1)
    expect(detail(explorer)).to_contain_text("configmap/shop/")


def choose_the_web_deployment(explorer):
    rows(explorer).filter(has_text="deployment.apps/shop/web").click()
    expect(detail(explorer)).to_contain_text("shop/web:2.4.1-hotfix")


def button(explorer, name):
    return explorer.get_by_role("button", name=name, exact=True)


def run_command(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f'.lm-Menu [data-command="{command}"]').click()


def test_the_file_browser_shows_the_sandboxs_sources(newcomer):
    assert (newcomer.folder / "kdrift-sandbox/deploy/web.yaml").is_file()
    assert len(kd.project(newcomer.folder / "kdrift-sandbox").sources) == 2


def test_the_terminal_shows_the_headline(newcomer):
    assert "Drift in 9 of 12 resources" in newcomer.printed


def test_the_server_needs_its_token(newcomer):
    assert urllib3.request("GET", newcomer.url.partition("/lab")[0] + "/api/contents", retries=False).status == 403


def test_the_notebook_edits_the_sandbox_and_finds_the_edit(newcomer):
    expect(newcomer.page.get_by_text("configmap/templates labeled")).to_be_attached()
    expect(newcomer.page.locator(".jp-OutputArea-output").get_by_text("metadata.labels.touched")).to_be_attached()


def test_jupyter_does_not_offer_news(newcomer, explorer):
    expect(newcomer.page.get_by_text("Jupyter news")).to_have_count(0)


def test_a_bar_filters_and_the_arrow_keys_move(newcomer, explorer):
    explorer.locator('button[data-manager="kubectl-set"]').click()
    expect(rows(explorer)).to_have_count(2)
    rows(explorer).filter(has_text="mailer").click()
    expect(detail(explorer).locator(".kd-live")).to_have_text(["2Gi"])
    newcomer.page.keyboard.press("ArrowDown")
    expect(detail(explorer)).to_contain_text("shop/web:2.4.1-hotfix")


@pytest.mark.parametrize("key", ["Enter", "Space"])
def test_a_key_on_a_bar_filters_and_the_mouse_still_does(newcomer, explorer, key):
    bar = explorer.locator('button[data-manager="kubectl-set"]')
    bar.press(key)
    expect(rows(explorer)).to_have_count(2)
    expect(bar).to_be_focused()
    bar.click()
    expect(rows(explorer)).to_have_count(12)


def test_the_diff_starts_within_one_screen(explorer):
    assert detail(explorer).bounding_box()["y"] - explorer.bounding_box()["y"] < 600


def test_side_by_side_has_the_live_line_beside_the_declared_one(explorer):
    choose_the_web_deployment(explorer)
    button(explorer, "Side by side").click()
    left, right = (detail(explorer).locator(f".kd-yaml-line.{side}:has(mark)") for side in ("kd-minus", "kd-plus"))
    expect(right.locator("mark")).to_have_text("1-hotfix")
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    button(explorer, "Fields").click()
    expect(detail(explorer)).to_contain_text("Who and when")


def test_the_revert_script_can_be_read_copied_and_saved(newcomer, explorer):
    newcomer.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    choose_the_web_deployment(explorer)
    explorer.get_by_text("Revert script").click()
    expect(explorer.locator("pre")).to_contain_text("revert shop deployment.v1.apps/web")
    button(explorer, "Copy").click()
    expect(button(explorer, "Copied")).to_be_visible()
    button(explorer, "Save").click()
    expect(explorer).to_contain_text("Saved as")
    copied = newcomer.page.evaluate("navigator.clipboard.readText()")
    assert copied == (newcomer.folder / "notebooks/revert-1.sh").read_text() == explorer.locator("pre").text_content()


def test_the_counts_follow_the_filters(explorer):
    choose_the_shops_config_map(explorer)
    expect(explorer.locator("button[data-status]")).to_have_text(["≠ 1 drifted"])
    expect(explorer.locator(".kd-pager").first).to_have_text("1 of 12 resources")


def test_the_yaml_diff_folds_its_context(explorer):
    choose_the_web_deployment(explorer)
    button(explorer, "YAML").click()
    expect(detail(explorer).locator(".kd-yaml-line.kd-plus").last).to_contain_text("image: shop/web:2.4.1-hotfix")
    expect(detail(explorer).get_by_text("apiVersion: apps/v1")).to_be_hidden()
    detail(explorer).get_by_text("unchanged lines").first.click()
    expect(detail(explorer).get_by_text("progressDeadlineSeconds")).to_be_attached()
    button(explorer, "Fields").click()
    expect(detail(explorer)).to_contain_text("Who and when")


def test_keys_in_a_menu_stay_in_the_menu(newcomer, explorer):
    markdown_cells = newcomer.page.locator(".jp-MarkdownCell").count()
    menu = explorer.locator("select").first
    menu.focus()
    newcomer.page.keyboard.press("ArrowDown")
    expect(rows(explorer)).not_to_have_count(12)
    newcomer.page.keyboard.press("m")
    expect(menu).to_have_value("mail")
    expect(menu).to_be_focused()
    assert newcomer.page.locator(".jp-MarkdownCell").count() == markdown_cells


def test_ctrl_s_in_the_list_saves_the_notebook(newcomer, explorer):
    file = newcomer.folder / "notebooks/drift.ipynb"
    choose_the_web_deployment(explorer)
    before = file.stat().st_mtime_ns
    newcomer.page.keyboard.press("Control+s")
    expect(newcomer.page.get_by_text("Saving completed")).to_be_visible(timeout=20_000)
    wait_for(lambda: file.stat().st_mtime_ns > before, "the saved notebook")


def test_a_narrow_output_stays_readable(newcomer, explorer):
    choose_the_shops_config_map(explorer)
    newcomer.page.set_viewport_size({"width": 800, "height": 3000})
    try:
        wait_for(lambda: explorer.bounding_box()["width"] < 500, "the new width")
        assert lines_in(rows(explorer).get_by_text("configmap/shop/settings")) == 1
        assert lines_in(detail(explorer).locator(".kd-plus code").first) == 1
    finally:
        newcomer.page.set_viewport_size({"width": 1280, "height": 3000})


def test_a_frame_shows_its_last_column(newcomer):
    table = newcomer.page.locator(".kd-frame-table").first
    table.scroll_into_view_if_needed()
    assert table.evaluate("table => table.offsetWidth <= table.closest('.jp-OutputArea-output').clientWidth")
    expect(table.get_by_text("origin")).to_be_visible()


def test_a_menus_arrow_takes_the_colour_of_its_text(explorer):
    menu = explorer.locator("select").first
    expect(menu).to_have_css("background-image", "none")
    expect(menu).to_have_css("appearance", "auto")


def test_a_search_says_when_nothing_matches(explorer):
    explorer.get_by_placeholder("Search", exact=True).fill("no such thing")
    expect(explorer).to_contain_text("No match")


def test_a_line_diff_shows_a_trailing_space(explorer):
    choose_the_shops_config_map(explorer)
    expect(detail(explorer).locator(".kd-plus").last).to_contain_text("carrier = post\u00b7")


def test_ignore_with_the_keyboard_and_undo(newcomer, explorer):
    choose_the_shops_config_map(explorer)
    button(explorer, "Ignore").click()
    expect(explorer.get_by_label("Reason")).to_be_focused()
    newcomer.page.keyboard.type("a winter offer\n")
    expect(explorer.locator(".kd-frame").first).to_be_focused()
    expect(explorer).to_contain_text("Drift in 8 of 12")
    explorer.get_by_label("Show ignored").check()
    expect(detail(explorer)).to_contain_text("accepted by a rule: a winter offer")
    explorer.get_by_role("button", name="Undo").click()
    expect(explorer).to_contain_text("Drift in 9 of 12")


def test_the_schemas_tab_finds_an_immutable_field(explorer):
    explorer.get_by_role("tab", name="Schemas").click()
    explorer.get_by_role("grid", name="Kinds").get_by_text("Promotion").click()
    explorer.get_by_placeholder("Search fields").fill("code")
    fields = explorer.get_by_role("grid", name="Fields").locator("tbody tr")
    expect(fields).to_contain_text(["spec", "immutable (schema)"])


def test_the_replacements_tab_starts_with_data_loss(explorer):
    explorer.get_by_role("tab", name="Replacements").click()
    expect(explorer.locator(".kd-even .kd-box").first).to_contain_text("data-loss")


def test_a_saved_ignore_holds_when_the_notebook_runs_again(newcomer, explorer):
    """From here on, the tests do not put the notebook back."""
    choose_the_web_deployment(explorer)
    button(explorer, "Ignore").first.click()
    expect(explorer).to_contain_text("this rule accepts 2 fields")
    explorer.get_by_label("Reason").fill("cards are down")
    button(explorer, "Add the rule").click()
    button(explorer, "Save to rules.yaml").click()
    expect(explorer).to_contain_text("1 Ignore saved")
    assert "cards are down" in (newcomer.folder / "kdrift-sandbox/rules.yaml").read_text()
    run_command(newcomer.page, "Run", "runmenu:run-all")
    expect(explorer).to_contain_text("Drift in 10 of 12")  # The first run has labelled one more.
    choose_the_web_deployment(explorer)
    expect(detail(explorer)).not_to_contain_text("VERIFY_CARDS")


def test_audit_again_keeps_the_filters_and_marks_what_is_new(newcomer, explorer):
    explorer.get_by_placeholder("Search", exact=True).fill("configmap/shop")
    expect(rows(explorer)).to_have_count(1)
    kubeconfig = newcomer.printed.partition("KUBECONFIG=")[2].split()[0]
    label = [
        find_tools("kubectl")["kubectl"],
        "--kubeconfig",
        kubeconfig,
        "-n",
        "shop",
        "label",
        "configmap/settings",
        "by=hand",
    ]
    subprocess.run([*label, "--cache-dir", newcomer.folder / "cache"], check=True)
    button(explorer, "Audit again").dblclick()
    expect(explorer).to_contain_text("1 new field")
    explorer.get_by_role("button", name="with new drift").click()
    expect(detail(explorer).locator(".kd-diff .kd-live")).to_have_text(["hand"])
    expect(rows(explorer).locator(".kd-new")).to_have_text(["new"])
    expect(detail(explorer).locator("tr:has(.kd-new)")).to_contain_text("metadata.labels.by")


def test_a_reload_leaves_no_error_above_the_summary(newcomer):
    page = newcomer.page
    run_command(page, "Kernel", "kernelmenu:shutdown")
    run_command(page, "File", "docmanager:save")
    expect(page.get_by_text("Saving completed")).to_be_visible()
    page.reload()
    summary = page.locator(".jp-CodeCell").filter(has_text="audit = project.audit()").first
    expect(summary.locator(".kd-headline")).to_be_visible()
    assert "".join(summary.locator(".jp-OutputArea-output").all_inner_texts()).strip().startswith("≠ Drift in")
