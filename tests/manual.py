"""Reads the examples in the docs, and holds what they print against what the page shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *ROOT.glob("*/README.md"),
    *sorted(ROOT.glob("docs/*.md")),
]
ON_A_CLUSTER = ("tutorial.md", "drift.md", "merges.md", "helm.md", "terraform.md")  # Other pages' commands need none.
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    """Each command of the page's console blocks, with the output that is shown for it."""
    return [
        found for block in blocks(page, "console") for found in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block)
    ]


def programs(page):
    """Each Python block that a block of its output follows, with that output."""
    return re.findall(r"(?s)```python\n((?:(?!```).)*)```\n\n```text\n(.*?)```", page.read_text())


def assert_shows(shown, printed):
    """`...` stands for any text, and a time for any time."""
    shown, printed = (re.sub(r"(?m) +$", "", _TIME.sub("TIME", text)).strip() for text in (shown, printed))
    pattern = ".*".join(map(re.escape, re.split(r"\n?\.\.\.\n?", shown)))
    assert re.fullmatch(pattern, printed, re.DOTALL), printed
