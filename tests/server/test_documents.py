"""YAML, compared with what kubectl reads."""

import json

import pytest

from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import to_json

SPELLINGS = [
    "y",
    "N",
    "oFf",
    "~",
    "0755",
    "0o17",
    "09",
    "0xfF",
    "-0b11",
    "1_0",
    "+7",
    "5e2",
    "2.50",
    ".25",
    "3.",
    "1e999",
    "10:30",
    "2031-05-06",
    "=",
    "<<",
    "9007199254740995",
    "1e30",
    "'7'",
    '"no"',
    "!!str 7",
    "!own 7",
    "!!float 2",
    "!!binary b2s=",
    "{k: 1, k: 2}",
    "{k: 1, <<: {k: 2}}",
    "{<<: [{k: 1}, {k: 2}]}",
    "{yes: 1, 0x2: 1, 2.50: 1}",
    "[&a 1, &a 2, *a]",
    "[]",
    "1.2.3",
    "-.5",
    "0_",
    "1e-2",
    "NULL",
    "0b-1",
    ".5_0",
    "._5",
]


def test_scalars_are_what_kubectl_makes_of_them(sandbox):
    items = "".join(f"- {spelling}\n" for spelling in SPELLINGS)
    text = f"apiVersion: x.example/v1\nkind: X\nmetadata: {{name: x}}\nspec:\n{items}"
    theirs = json.loads(sandbox.run("kubectl", "label", "--local", "-f", "-", "-o", "json", "a=b", stdin=text))
    [ours] = parse_documents(text.encode(), "f.yaml")
    assert list(map(to_json, ours.value["spec"])) == list(map(to_json, theirs["spec"]))


def thing(name, spec="1"):
    return f"apiVersion: x.example/v1\nkind: X\nmetadata: {{name: {name}}}\nspec: {spec}\n"


QUOTES = r"""
- "it\'s"
- "\\'"
- "\\\'"
- 'ends in \'
- plain\'s
- {"key\'": 1}
- |
  echo 'it'\''s' "\'" [a:]
  ---#text
- "a:, b:]"  # "\'
"""
GO_SYNTAX = {
    "comment at the separator": thing("a") + "---#note\n" + thing("b"),
    "comment that looks like a key": thing("a") + "---# Source: b.yaml\n" + thing("b"),
    "comment after a block": thing("a", "|\n  text") + "---#note\r\n" + thing("b") + "---#end",
    "other spaces at the separator": thing("a") + "---\xa0\n" + thing("b") + "---\f#note\n" + thing("c"),
    "escaped single quotes": thing("a", QUOTES),
    "colon at the end of a flow value": thing("a", '[host:, {a:, b:}, {"c":}, {"d":[1]}, "e:]", f:]'),
    "line ends converted twice": thing("a", "|\n  one\n  two").replace("\n", "\r\r\n"),
}


def read_by_kubectl(sandbox, text):
    printed = sandbox.run("kubectl", "label", "--local", "-f", "-", "-o", "json", "a=b", stdin=text)
    return [document.value["spec"] for document in parse_documents(printed.encode(), "kubectl.json")]


def read_by_us(text):
    return [document.value["spec"] for document in parse_documents(text.encode(), "f.yaml")]


@pytest.mark.parametrize("case", GO_SYNTAX)
def test_syntax_that_libyaml_lacks_is_read_as_kubectl_reads_it(sandbox, case):
    assert read_by_us(GO_SYNTAX[case]) == read_by_kubectl(sandbox, GO_SYNTAX[case])


def test_what_helm_renders_of_such_syntax_is_read_as_kubectl_reads_it(sandbox, tmp_path):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: it, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    for number, text in enumerate(GO_SYNTAX.values()):
        (tmp_path / f"templates/{number}.yaml").write_bytes(text.encode())
    rendered = sandbox.run("helm", "template", tmp_path)
    assert read_by_us(rendered) == read_by_kubectl(sandbox, rendered)
