"""What the product writes loses nothing: no input, no other run's entry, and no report without a word."""

import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.rules.append import append_entries

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")
COMMAND = [sys.executable, "-m", "kdrift_nb"]
MANIFEST = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}"
needs_a_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full.")


@pytest.fixture
def saved(in_a_temporary_folder):
    kd.demo().save("a.kdrift")
    return Path("a.kdrift")


@pytest.mark.parametrize(("flag", "words"), [("--save", "not a snapshot"), ("--html", "not a page")])
@pytest.mark.parametrize("name", ["app.yaml", "link", "plan.bin"])
def test_the_command_refuses_to_replace_an_input_before_it_asks_the_cluster(capsys, flag, words, name):
    Path("app.yaml").write_text(MANIFEST)
    Path("link").symlink_to("app.yaml")
    with zipfile.ZipFile("plan.bin", "w") as archive:
        archive.writestr("tfplan", "")
    before = Path(name).read_bytes()
    assert main(["audit", "-f", "app.yaml", flag, name]) == 2
    assert f"Cannot write {name}: it is {words}" in capsys.readouterr().err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("audit --snapshot a.kdrift --html a.kdrift", "not a page"),
        ("compare a.kdrift a.kdrift --html a.kdrift", "not a page"),
        ("audit -f x --save new --html ./new", "--save and --html both name"),
        ("audit -f x --save absent/new", "Cannot write absent/new: No such file"),
    ],
)
def test_an_output_that_cannot_be_kept_is_refused(saved, capsys, arguments, words):
    before = saved.read_bytes()
    assert main(arguments.split()) == 2
    assert words in capsys.readouterr().err
    assert saved.read_bytes() == before


def test_python_replaces_no_input_either(demo):
    Path("app.yaml").write_text(MANIFEST)
    for write in (demo.snapshot.save, demo.to_html):
        with pytest.raises(kd.KdriftError, match=r"app\.yaml: it is not .*would be lost"):
            write("app.yaml")
    assert Path("app.yaml").read_text() == MANIFEST


@pytest.mark.parametrize("kept_bytes", [None, 200, 0], ids=["whole", "cut-off", "empty"])
def test_a_snapshot_replaces_a_snapshot(saved, kept_bytes):
    saved.write_bytes(saved.read_bytes()[:kept_bytes])
    kd.demo("deployed").save(saved)
    assert kd.load(saved).audit().status == "in-sync"


def test_the_baseline_and_an_earlier_page_are_replaced(saved):
    assert main(["compare", "a.kdrift", "a.kdrift", "--html", "page.html"]) == 0
    kd.demo("deployed").save(saved)
    command = ["audit", "--demo", "--fail-on=new", "--baseline=a.kdrift", "--save=a.kdrift", "--html=page.html"]
    assert [main(command), main(command)] == [1, 0]


def test_entries_that_are_added_at_once_are_all_kept():
    def add(number):
        append_entries(Path("rules.yaml"), kd.Rules(ignore=[{"name": f"n{number}"}]))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(32)))
    assert len(kd.Rules.from_file("rules.yaml").ignore) == 32
    assert [file.name for file in Path().iterdir()] == ["rules.yaml"]


def test_accepts_that_run_at_once_each_keep_their_entries(demo):
    resources = list(demo.drift.index.unique("resource"))[:3]
    command = [*COMMAND, "accept", "--demo", "--rules=rules.yaml", "--reason=Agreed", "--only"]
    running = [subprocess.Popen([*command, key], stdout=subprocess.PIPE, text=True) for key in resources]
    assert all("Added" in process.communicate()[0] for process in running)
    left = demo.snapshot.audit(kd.Rules.from_file("rules.yaml")).drift.index.unique("resource")
    assert not set(resources) & set(left)


@needs_a_full_disk
@pytest.mark.parametrize(
    ("arguments", "unbuffered"),
    [
        ("audit --demo -o json", ""),
        ("accept --demo --rules rules.yaml --reason Agreed", ""),
        ("changes a.kdrift a.kdrift", "1"),
        ("compare a.kdrift a.kdrift", ""),
        ("init -f .", ""),
        ("--help", ""),
        ("--help", "1"),
    ],
)
def test_output_to_a_full_disk_is_a_message(saved, arguments, unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *arguments.split()], stdout=full, stderr=subprocess.PIPE, env=environment)
    message = b"kdrift-nb: Cannot write to standard output: No space left on device. The output is cut off.\n"
    assert (done.returncode, done.stderr) == (2, message)


@needs_a_full_disk
def test_with_its_messages_on_a_full_disk_too_the_command_does_not_exit_as_for_drift():
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*COMMAND, "audit", "--demo"], stdout=full, stderr=full).returncode == 2


def test_a_closed_pipe_gets_no_message():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "--help"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, b"")


@pytest.mark.parametrize("form", ["text", "markdown", "json", "junit", "sarif", "html"])
def test_a_report_replaces_an_earlier_one_and_no_input(demo, form):
    write = getattr(demo, f"to_{form}")
    gate = {} if form == "html" else {"fail_on": "delete"}
    assert (write("report", **gate), write(path="report")) == (None, None)
    assert Path("report").read_text(encoding="utf-8") == write()
    for name, text in (("app.json", '{"kind": "List"}'), ("README.md", "### Shop\n\nHow to deploy.")):
        Path(name).write_text(text)
        with pytest.raises(kd.KdriftError, match="would be lost"):
            write(name)
