"""`kdrift-nb lab` and the page, in real JupyterLab and headless Chromium."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import psutil
import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from kdrift_nb.sandbox import lab
from kdrift_nb.sandbox.tools import NoControlPlane
from tests.hostile import MANAGER, VALUES, hostile_audit

expect.set_options(timeout=60_000)


@contextlib.contextmanager
def browser_page():
    """A page that may reach only loopback."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-component-update"]
        )
        found = browser.new_page(viewport={"width": 1280, "height": 3000})
        found.set_default_timeout(60_000)
        outside = []
        found.route(
            lambda url: url.startswith("http") and not url.startswith("http://127.0.0.1:"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield found
        browser.close()
    assert outside == []


@pytest.fixture
def page():
    with browser_page() as found:
        yield found


@contextlib.contextmanager
def running_lab(folder, *arguments, stop=signal.SIGTERM):
    """Gives the URL and what was printed. Afterwards none of its processes and temporary folders may be left."""
    (folder / "tmp").mkdir()
    homes = {name: str(folder / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    command = [sys.executable, "-m", "kdrift_nb", "lab", "--no-browser", *arguments]
    env = os.environ | homes | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = []
            for line in process.stdout:
                printed.append(line)
                if line.startswith("Open "):
                    break
            yield printed[-1].split()[1], "".join(printed)
        finally:
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(stop)
            process.wait(60)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 0)
    assert psutil.wait_procs(children, timeout=40)[1] == []
    assert not list((folder / "tmp").glob("kdrift-*"))


def run_all(page, url):
    page.goto(url)
    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()


@pytest.fixture(scope="class")
def newcomer(tmp_path_factory):
    """The lab on a sandbox, with all cells of its first notebook run."""
    with pytest.MonkeyPatch.context() as monkeypatch, browser_page() as page:
        monkeypatch.setenv("KUBECONFIG", os.devnull)
        for name in ("KDRIFT_SNAPSHOT", "KDRIFT_RULES", "KDRIFT_CONTEXT", "KDRIFT_SHOP", "KUBERNETES_SERVICE_HOST"):
            monkeypatch.delenv(name, raising=False)
        with running_lab(tmp_path_factory.mktemp("newcomer"), stop=signal.SIGINT) as (url, printed):
            run_all(page, url)
            yield SimpleNamespace(page=page, url=url, printed=printed)


@pytest.fixture
def explorer(newcomer):
    """On the Drift tab, with no filter."""
    found = newcomer.page.locator(".kd-explorer")
    found.get_by_role("tab", name="Drift").click()
    found.get_by_role("button", name="Clear").click()
    found.get_by_label("Show ignored").uncheck()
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


class TestANewcomerInTheSandbox:
    def test_the_terminal_shows_the_headline(self, newcomer):
        assert "Drift in 9 of 12 resources" in newcomer.printed

    def test_the_server_needs_its_token(self, newcomer):
        assert urllib3.request("GET", newcomer.url.partition("/lab")[0] + "/api/contents", retries=False).status == 403

    def test_the_notebook_edits_the_sandbox_and_finds_the_edit(self, newcomer):
        expect(newcomer.page.get_by_text("configmap/templates labeled")).to_be_attached()
        expect(newcomer.page.locator(".jp-OutputArea-output").get_by_text("metadata.labels.touched")).to_be_attached()

    def test_jupyter_does_not_offer_news(self, newcomer, explorer):
        expect(newcomer.page.get_by_text("Jupyter news")).to_have_count(0)

    def test_a_bar_filters_and_the_arrow_keys_move(self, newcomer, explorer):
        explorer.locator('button[data-manager="kubectl-set"]').click()
        expect(rows(explorer)).to_have_count(2)
        rows(explorer).filter(has_text="mailer").click()
        expect(detail(explorer).locator(".kd-live")).to_have_text(["2Gi"])
        newcomer.page.keyboard.press("ArrowUp")
        expect(detail(explorer)).to_contain_text("shop/web:2.4.1-hotfix")

    def test_the_revert_script_is_for_the_chosen_resource(self, explorer):
        rows(explorer).filter(has_text="deployment.apps/shop/web").click()
        expect(detail(explorer)).to_contain_text("shop/web:2.4.1-hotfix")
        explorer.get_by_text("Revert script").click()
        expect(explorer.locator("pre")).to_contain_text("revert shop deployment.v1.apps/web")

    def test_a_search_says_when_nothing_matches(self, explorer):
        explorer.get_by_placeholder("Search", exact=True).fill("no such thing")
        expect(explorer).to_contain_text("No match")

    def test_a_line_diff_shows_a_trailing_space(self, explorer):
        choose_the_shops_config_map(explorer)
        expect(detail(explorer).locator(".kd-plus").last).to_contain_text("carrier = post\u00b7")

    def test_ignore_with_a_reason_and_undo(self, explorer):
        choose_the_shops_config_map(explorer)
        detail(explorer).get_by_role("button", name="Ignore").click()
        explorer.get_by_placeholder("Why is this difference accepted?").fill("a winter offer")
        explorer.get_by_role("button", name="Add the rule").click()
        expect(explorer).to_contain_text("Drift in 8 of 12")
        explorer.get_by_label("Show ignored").check()
        expect(detail(explorer)).to_contain_text("ignored as rule: a winter offer")
        explorer.get_by_role("button", name="Undo").click()
        expect(explorer).to_contain_text("Drift in 9 of 12")

    def test_the_schemas_tab_finds_an_immutable_field(self, explorer):
        explorer.get_by_role("tab", name="Schemas").click()
        explorer.get_by_role("grid", name="Kinds").get_by_text("Promotion").click()
        explorer.get_by_placeholder("Search fields").fill("code")
        fields = explorer.get_by_role("grid", name="Fields").locator("tbody tr")
        expect(fields).to_contain_text(["spec", "immutable (schema)"])

    def test_the_replacements_tab_starts_with_data_loss(self, explorer):
        explorer.get_by_role("tab", name="Replacements").click()
        expect(explorer.locator(".kd-even .kd-box").first).to_contain_text("data-loss")


def test_on_the_users_own_context_with_hostile_values(space, page):
    hostile_audit(space).snapshot.save("hostile.kdrift")
    (space.folder / "notebooks").mkdir()
    source = "import os, kdrift_nb as kd\nprint('on', os.environ['KDRIFT_CONTEXT'])\n"
    source += "audit = kd.load('../hostile.kdrift').audit()"
    cells = [source, "audit.explore()", "audit.diff(audit.resources.index[0])"]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=metadata),
        "notebooks/drift.ipynb",
    )
    with running_lab(space.folder, "--context", "sandbox") as (url, printed):
        assert "etcd" not in printed
        run_all(page, url)  # The user's own copy.
        expect(page.get_by_text("on sandbox")).to_be_visible()
        for text in (VALUES["tag"], VALUES["math"]):
            expect(page.locator(".kd-live").get_by_text(text, exact=True)).to_have_count(2)
        expect(page.get_by_role("grid", name="Resources")).to_contain_text(MANAGER)
        assert page.locator("mjx-container, .kd img").count() == 0
        assert page.title() != "owned"
    assert (space.folder / "notebooks/reports/gate.ipynb").exists()


def test_a_killed_lab_leaves_no_server_kernel_or_folder(tmp_path):
    with running_lab(tmp_path, stop=signal.SIGKILL) as (url, _):
        kernels = url.replace("/lab/tree/notebooks/drift.ipynb", "/api/kernels")
        assert urllib3.request("POST", kernels, json={}, timeout=60).status == 201


def test_the_page_shows_hostile_values_as_text_and_makes_no_request(space, page):
    hostile_audit(space).to_html("page.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((space.folder / "page.html").as_uri())
    assert set(page.locator(".kd-live").all_inner_texts()) >= {VALUES[key] for key in ("tag", "math", "markdown")}
    assert page.title().startswith("Drift in 1 of 1")
    assert requests == [page.url]


def test_with_no_control_plane_the_lab_uses_the_demo_and_says_so(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    with pytest.raises(NoControlPlane):
        lab.Sandbox()
    assert lab._start_sandbox(contextlib.ExitStack()) == {}
    assert "use the recorded demo" in capsys.readouterr().out
