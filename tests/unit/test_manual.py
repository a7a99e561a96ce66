"""The docs say what is true. tests/server has the examples that need a cluster."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb import cli
from kdrift_nb.model.vocabulary import Code
from tests.harness import FRAMES
from tests.manual import ON_A_CLUSTER, PAGES, ROOT, assert_shows, commands, programs

SOURCE_FILES = sorted((ROOT / "kdrift_nb").rglob("*.py"))


def text_of(name):
    return (ROOT / name).read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if programs(page)], ids=lambda page: page.name)
def test_a_program_prints_what_the_page_shows(page, capsys, in_a_temporary_folder):
    names = {}
    for code, shown in programs(page):
        exec(code, names)
        assert_shows(shown, capsys.readouterr().out)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page.name not in ON_A_CLUSTER], ids=lambda page: page.name
)
def test_a_command_prints_what_the_page_shows(page, in_a_temporary_folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in commands(page):
        assert_shows(shown, subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True).stdout)


def test_each_message_in_troubleshooting_is_one_that_the_code_has():
    """A word in capitals stands for a value."""
    nodes = (node for file in SOURCE_FILES for node in ast.walk(ast.parse(file.read_text())))
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    messages = re.findall(r"(?m)^### `(.*)`$", text_of("docs/troubleshooting.md"))
    parts = [part for message in messages for part in re.split(r"\b(?!LFS)[A-Z]{3,}\b", message)]
    assert (len(messages) > 15, [part for part in parts if part not in texts]) == (True, [])


def test_each_quoted_reason_is_one_that_the_classifier_gives():
    reasons = re.findall(r'\("([^"]+)"\)', re.sub(r"\n +", " ", text_of("docs/drift.md")))
    classifier = text_of("kdrift_nb/analysis/classify.py")
    assert (len(reasons) > 15, [reason for reason in reasons if f'"{reason}"' not in classifier]) == (True, [])


def test_every_column_warning_and_subcommand_is_described():
    audit = kd.demo("inventory").audit()
    columns = {column for name in (*FRAMES, "inventory", "schema_fields") for column in getattr(audit, name)}
    names = columns | set(Code) - {Code.VALUES_REUSED}
    assert sorted(name for name in names if f"`{name}`" not in text_of("docs/frames.md")) == []
    assert [name for name in cli._COMMANDS if f"`{name}`" not in text_of("README.md")] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text_of("README.md")] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], (
                    page.name,
                    anchor,
                )


def test_a_file_that_the_docs_or_a_comment_name_exists():
    files = [
        file.as_posix()
        for folder in ("kdrift_nb", "tests", "scripts", "benchmarks")
        for file in (ROOT / folder).rglob("*.py")
    ]
    named = {
        (one.name, name)
        for one in (*PAGES, *SOURCE_FILES)
        for name in re.findall(r"(?:\w+/)*\w+\.py\b", one.read_text())
    }
    assert sorted(pair for pair in named if not any(file.endswith(f"/{pair[1]}") for file in files)) == []
