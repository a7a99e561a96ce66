"""YAML is read as the real kubectl reads it."""

import json

from kdrift_nb.io.documents import parse_documents
from kdrift_nb.model.values import to_json

# An underscore stands for a space, except in a spelling that starts with a digit.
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
    "!!str_7",
    "!own_7",
    "!!float_2",
    "!!binary_b2s=",
    "{k:_1,_k:_2}",
    "{k:_1,_<<:_{k:_2}}",
    "{<<:_[{k:_1},_{k:_2}]}",
    "{yes:_1,_0x2:_1,_2.50:_1}",
    "[&a_1,_&a_2,_*a]",
    "[]",
    "1.2.3",
    "-.5",
    "0_",
    "1e-2",
    "NULL",
]


def test_scalars_are_what_kubectl_makes_of_them(sandbox):
    items = "".join(f"- {text if text[0].isdigit() else text.replace('_', ' ')}\n" for text in SPELLINGS)
    text = f"apiVersion: x.example/v1\nkind: X\nmetadata: {{name: x}}\nspec:\n{items}"
    by_kubectl = json.loads(sandbox.run("kubectl", "label", "--local", "-f", "-", "-o", "json", "a=b", stdin=text))
    [ours] = parse_documents(text.encode(), "f.yaml")
    assert list(map(to_json, ours.value["spec"])) == list(map(to_json, by_kubectl["spec"]))
