"""SARIF puts each drifted field at its own line."""

import json
import os
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import APPLY, CLIENT_SIDE, config_map

MANIFEST = """\
# A comment, and an empty document.
---
apiVersion: v1
kind: Secret
metadata: {name: it}
stringData:
  other: a
  key: b  # secret
--- # Source: app
apiVersion: apps/v1
kind: Deployment
metadata:
  name: it
spec:
  selector: {matchLabels: &labels {app: it}}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
      - {name: side, image: side}
      - name: main
        image: app:1  # image
        env:  # env
        - name: A
          value: a
"""
EDITS = """
    kubectl set image deploy/it main=app:2
    kubectl set env deploy/it -c main ADDED=1
    kubectl patch secret/it -p '{"stringData": {"key": "c"}}'"""


def places(audit):
    """The file and the line of each drifted path."""
    found = {}
    for result in json.loads(audit.to_sarif())["runs"][0]["results"]:
        [location] = result["locations"]
        physical, path = location["physicalLocation"], location["logicalLocations"][0]["fullyQualifiedName"].split()[1]
        found[path.rpartition("].")[2]] = physical["artifactLocation"]["uri"], physical["region"]["startLine"]
    return found


def line_marked(comment):
    return MANIFEST[: MANIFEST.index(f"# {comment}\n")].count("\n") + 1


@pytest.mark.parametrize(
    ("how", "encoding", "line_end", "compare"),
    [(APPLY, "utf-8", "\n", "auto"), (CLIENT_SIDE, "utf-16", "\r\n", "auto"), (APPLY, "utf-8", "\n", "local")],
)
def test_fields_are_at_their_lines_in_a_saved_snapshot(space, how, encoding, line_end, compare):
    Path("my app.yaml").write_text(MANIFEST, encoding=encoding, newline=line_end)
    space.sh(f"{how} 'my app.yaml'")
    space.sh(EDITS)
    kd.collect(kd.manifests(Path("my app.yaml").absolute()), compare=compare).save("it.kdrift")
    lines = {"data.key": "secret", "image": "image", "name": "env", "value": "env"}
    assert places(kd.load("it.kdrift").audit()) == {path: ("my%20app.yaml", line_marked(lines[path])) for path in lines}


def test_an_item_of_a_json_list_has_its_own_lines(space):
    listed = {"apiVersion": "v1", "kind": "List", "items": [config_map("a", one="1"), config_map("b", two="2")]}
    space.write("app.json", text := json.dumps(listed, indent="\t"))
    space.sh(f"{APPLY} app.json; kubectl delete cm/a")
    space.patch("cm/b", {"data": {"two": "3"}})
    line = text[: text.index('"two"')].count("\n") + 1
    assert places(space.audit()) == {".": ("app.json", 5), "data.two": ("app.json", line)}


def test_a_projects_files_are_named_from_the_working_folder(space):
    space.write("infra/deploy/app.json", [config_map()])
    space.write("infra/kdrift.yaml", "sources: [manifests: deploy]")
    audit = kd.project("infra").audit()
    assert places(audit) == {".": ("infra/deploy/app.json", 1)}
    os.chdir("infra/deploy")
    assert places(audit) == {".": ("app.json", 1)}
