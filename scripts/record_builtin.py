"""Records what OpenAPI does not say of built-in types, from Kubernetes' own code: `make builtin`.

kubectl-convert decodes objects, fills in defaults and encodes them again as the API server does, but validates
nothing. So each type can be sent empty, to see its defaults, and each scalar as its zero value, to see if it is kept.
"""

import json
import subprocess
import sys
from collections import defaultdict, deque
from pathlib import Path

from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.tools import find_tools

TABLE = Path(__file__).parent.parent / "kdrift_nb/schema/builtin.json"
ZERO = {"string": "", "integer": 0, "boolean": False}
# These defaults depend on the fields beside them, or on the time, so one observation does not tell them.
CONDITIONAL = {
    "imagePullPolicy",
    "policyTypes",
    "completions",
    "podReplacementPolicy",
    "labels",
    "behavior",
    "timeAdded",
}
# Allocation, admission and conversion fill these in, which an empty object does not show.
ALSO_FILLED = {
    "core.v1.ServiceSpec": ["clusterIP", "externalTrafficPolicy", "healthCheckNodePort", "sessionAffinityConfig"],
    "core.v1.ServicePort": ["nodePort", "targetPort"],
    "core.v1.PodSpec": ["nodeName", "serviceAccount"],
    "rbac.v1.Subject": ["apiGroup"],
}
ALSO_DEFAULTS = {
    "core.v1.PersistentVolumeClaim": {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "status": {"phase": "Pending"},
    },
    "rbac.v1.Subject": {"apiGroup": "rbac.authorization.k8s.io"},
}
UNKNOWN_GROUPS = ("apiextensions.k8s.io", "apiregistration.k8s.io", "internal.apiserver.k8s.io")
ABSENT = object()


def named_type(schema):
    """The name of the type that a property holds, and whether it is in a list."""
    inner = schema.get("items", schema)
    return inner.get("allOf", [inner])[0].get("$ref", "").rpartition("/")[2], "items" in schema


def places(types):
    """For each struct type, a kind that holds it and the steps to it there."""
    found, queue = {}, deque()
    for name, schema in sorted(types.items(), key=lambda item: (".apps." not in item[0], item[0])):
        kinds = schema.get("x-kubernetes-group-version-kind", [])
        if len(kinds) == 1 and name.startswith("io.k8s.api.") and not name.endswith("List"):
            queue.append((name, kinds[0], ()))
    while queue:
        name, kind, steps = queue.popleft()
        if name not in found and "properties" in types.get(name, {}) and kind["group"] not in UNKNOWN_GROUPS:
            found[name] = (kind, steps)
            for field, schema in types[name]["properties"].items():
                child, in_list = named_type(schema)
                if steps or field != "status":
                    queue.append((child, kind, (*steps, field, *[0] * in_list)))
    return {name: place for name, place in found.items() if name.startswith("io.k8s.api.")}


def converted(program, trials):
    """Each trial's value, once it has been through the program in its place."""
    by_version, results = defaultdict(list), {}
    for key, (kind, steps, value) in trials.items():
        for step in reversed(steps):
            value = [value] if step == 0 else {step: value}
        version = "/".join(filter(None, (kind["group"], kind["version"])))
        by_version[version].append((key, steps, {**value, "apiVersion": version, "kind": kind["kind"]}))
    for version, group in by_version.items():
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": [obj for _, _, obj in group]})
        command = [program, "--local", "--validate=false", "--output-version", version, "-o", "json", "-f", "-"]
        output = json.loads(subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout)
        for (key, steps, _), value in zip(group, output.get("items", [output]), strict=True):
            for step in steps:
                value = value[step] if step == 0 and value else value.get(step, {}) if value else {}
            results[key] = value
    return results


def record(sandbox):
    types = {}
    for url in sandbox.request("GET", "/openapi/v3")["paths"]:
        if url == "api/v1" or (url.count("/") == 2 and "authentication" not in url):
            types |= sandbox.request("GET", f"/openapi/v3/{url}")["components"].get("schemas", {})
    trials = {}
    for name, (kind, steps) in places(types).items():
        trials[name, None] = (kind, steps, {})
        for field, schema in types[name]["properties"].items():
            if schema.get("type") in ZERO and (steps or field not in ("apiVersion", "kind")):
                trials[name, field] = (kind, steps, {field: ZERO[schema["type"]]})
    table = defaultdict(dict)
    for (name, field), result in converted(find_tools("kubectl-convert")["kubectl-convert"], trials).items():
        short, (_, steps, sent) = name.removeprefix("io.k8s.api."), trials[name, field]
        if field is None:
            fixed = {k: v for k, v in result.items() if v not in ("", 0, None) and k not in CONDITIONAL}
            fixed |= {k: v for k, v in result.items() if v is False}
            for key in fixed.keys() - (() if steps else ("apiVersion", "kind", "metadata", "spec", "status")):
                table[short].setdefault("defaults", {})[key] = {} if isinstance(fixed[key], dict) else fixed[key]
        elif (value := result.get(field, ABSENT)) is not ABSENT:
            table[short].setdefault("keeps_zero" if value == sent[field] else "fills_zero", []).append(field)
    for short, fields in ALSO_FILLED.items():
        table[short].setdefault("fills_zero", []).extend(fields)
    for short, defaults in ALSO_DEFAULTS.items():
        table[short].setdefault("defaults", {}).update(defaults)
    return table


def as_text(table):
    lines = (f"{json.dumps(name)}: {json.dumps(facts, sort_keys=True)}" for name, facts in sorted(table.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    with Sandbox(controllers=False) as running:
        TABLE.write_text(as_text(record(running)), encoding="utf-8")
    print(f"Wrote {TABLE}", file=sys.stderr)
