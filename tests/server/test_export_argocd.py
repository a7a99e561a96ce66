"""The export for Argo CD, run by jq as Argo CD runs it: each pointer and then each path is deleted from both sides."""

import json
import subprocess

import pytest
import yaml

from kdrift_nb.sandbox.tools import fetch
from tests.harness import config_map, obj, workload
from tests.unit.handmade import record_of, snapshot_of


def normalized(body, export):
    steps = []
    for item in yaml.safe_load(export)["ignoreDifferences"]:
        for pointer in item.get("jsonPointers", ()):
            path = [int(step) if step.isdigit() else step for step in pointer.split("/")[1:]]
            steps.append(f"delpaths([{json.dumps(path)}])")
        steps += (f"del({path})" for path in item.get("jqPathExpressions", ()))
    command = [fetch("jq") / "bin/jq", " | ".join(steps)]
    return json.loads(
        subprocess.run(command, input=json.dumps(body), text=True, capture_output=True, check=True).stdout
    )


def export_for(declared, live):
    audit = snapshot_of(record_of(declared, live)).audit()
    return audit.snapshot.audit(audit.suggest_rules()).export_rules("argocd")


@pytest.mark.parametrize(
    ("declared", "live"),
    [
        (config_map(only="1"), obj("ConfigMap")),
        (obj("ConfigMap", metadata={"labels": {"only": "1"}}), obj("ConfigMap")),
        (workload(container={"env": [{"name": "ONLY", "value": "1"}]}), workload()),
        (workload(container={"resources": {"limits": {"cpu": "1"}}}), workload(container={"resources": {}})),
        (workload(container={"args": ["only"]}), workload()),
    ],
    ids=["map", "label", "keyed-list", "nested", "list"],
)
def test_deleting_the_last_field_is_quiet(declared, live):
    export = export_for(declared, live)
    assert normalized(declared, export) == normalized(live, export)


def test_a_map_that_keeps_a_field_needs_no_more():
    assert "select" not in export_for(config_map(a="1", b="1"), config_map(a="1"))
