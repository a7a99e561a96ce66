"""Adding entries to a rules file as people keep it."""

import codecs

import pytest

import kdrift_nb as kd
from kdrift_nb.rules.append import append_entries

NEW = kd.Rules(ignore=[{"kind": "Job", "reason": "Größe: 'it' # ran out"}])
FILES = {
    "empty": "",
    "comment": "# Ours.",
    "empty-list": "ignore: []  # Ours.\n",
    "no-value": "# Ours.\nignore:\n",
    "indented": "ignore:\n  - kind: Secret  # Ours.\n    name: a\n",
    "key-after": "ignore:\n- kind: Secret\n\n# Ours.\npeople: [ann]\n",
    "no-ignore": "people: [ann]  # Ours.",
    "flow": "ignore: [{kind: Secret}]  # Ours.\n",
    "block-text": "ignore:\n- kind: Secret\n  reason: |\n    one\n\n    # Ours.\n",
    "documents": "people: [ann]\n---\nignore:\n- kind: Secret  # Ours.\n",
    "json": '{"ignore": [{"kind": "Secret"}]}',
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rules.yaml"


@pytest.mark.parametrize("name", FILES)
def test_the_file_keeps_its_rules_and_its_comments(file, name):
    file.write_text(FILES[name])
    before = kd.Rules.from_file(file)
    append_entries(file, NEW)
    assert kd.Rules.from_file(file) == before + NEW
    assert file.read_text().count("# Ours.") == FILES[name].count("# Ours.")


@pytest.mark.parametrize(
    "start",
    [
        b"ignore:\r\n- kind: Secret\r\n",
        codecs.BOM_UTF8 + b"ignore:\n",
        "ignore:\r\n- kind: Secret\r\n".encode("utf-16"),
    ],
    ids=["crlf", "bom", "utf-16"],
)
def test_the_file_keeps_its_encoding_and_its_line_ends(file, start):
    file.write_bytes(start)
    append_entries(file, NEW)
    assert file.read_bytes().startswith(start)
    assert kd.Rules.from_file(file).ignore[-1] == NEW.ignore[0]


def test_an_entry_is_added_only_once(file):
    append_entries(file, NEW)
    once = file.read_bytes()
    append_entries(file, NEW)
    assert file.read_bytes() == once


def test_a_file_with_a_mistake_stays_as_it_is(file):
    file.write_text("ignroe: []")
    with pytest.raises(kd.KdriftError, match="ignroe"):
        append_entries(file, NEW)
    assert file.read_text() == "ignroe: []"
