"""YAML, compared with what kubectl reads."""

import json

from kdrift_nb.io.documents import parse_documents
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
]


def test_scalars_are_what_kubectl_makes_of_them(sandbox):
    items = "".join(f"- {spelling}\n" for spelling in SPELLINGS)
    text = f"apiVersion: x.example/v1\nkind: X\nmetadata: {{name: x}}\nspec:\n{items}"
    theirs = json.loads(sandbox.run("kubectl", "label", "--local", "-f", "-", "-o", "json", "a=b", stdin=text))
    [ours] = parse_documents(text.encode(), "f.yaml")
    assert list(map(to_json, ours.value["spec"])) == list(map(to_json, theirs["spec"]))
