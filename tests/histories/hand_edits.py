"""Deploys random objects, makes one random edit to each with kubectl, and asks whether the audit finds each."""

import copy
import json
import random
import shlex
from typing import NamedTuple

from kdrift_nb.analysis.bookkeeping import is_mark
from tests.harness import records
from tests.histories.objects import KINDS, build, random_kind, random_parts
from tests.histories.trial import Deployer, without_noise

# The commands that deploy, beside those of `Deployer`.
OTHER_WAYS = {
    "create": "kubectl create -f app.json",
    "argocd": "kubectl apply --field-manager=argocd-controller -f app.json",
    "flux": "kubectl apply --server-side --field-manager=kustomize-controller -f app.json",
}
_VERBS = {
    "Deployment": [
        "scale {} --replicas=2",
        "set env {} ADDED=1",
        "set image {} main=other:9",
        "set resources {} --requests=memory=1Mi",
        "set serviceaccount {} admin",
    ],
    "Service": ["set selector {} other=pods"],
}
_FOR_ANY_KIND = ["label {} added=1", "annotate {} added=1"]


class Way(Deployer):
    def run(self):
        if self.name not in OTHER_WAYS:
            return super().run()
        return self.space.sh(OTHER_WAYS[self.name], check=False).stderr


class Case:
    def __init__(self, space, way, seed):
        self.rng = random.Random(f"edit {way} {seed}")
        self.kind, self.name = random_kind(self.rng), f"e{seed}x"
        self.parts = random_parts(self.rng, self.kind)
        self.declared = build(self.kind, self.name, space.group, self.parts, allows_null=False)
        if self.kind == "Deployment" and self.rng.random() < 0.5:
            del self.declared["spec"]["replicas"]
        self.other = build(self.kind, self.name, space.group, random_parts(self.rng, self.kind), allows_null=False)
        version, plural = self.declared["apiVersion"], KINDS[self.kind][0]
        self.url = f"{'/api' if version == 'v1' else '/apis'}/{version}/namespaces/{space.name}/{plural}/{self.name}"
        self.target = f"{plural}.{space.group}/{self.name}" if self.kind == "Gizmo" else f"{plural}/{self.name}"

    def command(self, live):
        """One of kubectl's own verbs, or a patch that sets, adds or removes one thing."""
        if self.rng.random() < 0.3:
            return "kubectl " + self.rng.choice(_VERBS.get(self.kind, []) + _FOR_ANY_KIND).format(self.target)
        removable = [path for path in _paths(self.declared) if _is_editable(path, path, live)]
        if removable and self.rng.random() < 0.3:
            operation = {"op": "remove", "path": _pointer(self.rng.choice(removable))}
        else:
            changes = [path for path in _paths(self.other) if _is_editable(path, path[:-1], live)]
            changes = [path for path in changes if _at(self.other, path) not in (_at(live, path), {}, [])]
            if not changes:
                return f"kubectl {_FOR_ANY_KIND[0].format(self.target)}"
            path = self.rng.choice(changes)
            operation = {"op": "add", "path": _pointer(path), "value": _at(self.other, path)}
        return f"kubectl patch {self.target} --type=json -p {shlex.quote(json.dumps([operation]))}"


def _paths(value, path=()):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for step in steps:
        if not is_mark((*path, step)):
            yield (*path, step)
            yield from _paths(value[step], (*path, step))


def _at(value, path):
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_editable(path, needed, live):
    """`needed` must be live. Whole sections of the metadata are left alone, since they hold the marks."""
    is_section = len(path) < 3 and path[0] in ("metadata", "kind", "apiVersion")
    return _at(live, needed) is not None and not is_section


def _pointer(path):
    return "".join(f"/{str(step).replace('/', '~1')}" for step in path)


def _content(body):
    """Less empty blocks, which say nothing, and the order of keyed lists, which has no meaning."""

    def pruned(value):
        if isinstance(value, dict):
            return {key: item for key, one in value.items() if (item := pruned(one)) not in ({}, [])}
        return sorted(map(pruned, value), key=json.dumps) if isinstance(value, list) else value

    return pruned(without_noise(copy.deepcopy(body)))


class Found(NamedTuple):
    edits: int  # That changed an object.
    false_drift: dict  # By compare mode and name, before any edit.
    missed: dict  # The same, with the command.


def run_batch(space, way, seeds, *, cleared):
    deployer, sandbox = Way(space, way, f"r{seeds[0]}"), space.sandbox
    deployer.patches = way not in ("kubectl-server-side", "helm4")
    cases = [Case(space, way, seed) for seed in seeds]
    deployer.declare([case.declared for case in cases])
    assert deployer.run() == ""
    for case in cases if cleared else ():
        sandbox.request("PATCH", case.url, {"metadata": {"managedFields": [{}]}}, "application/merge-patch+json")

    def drift_by_name(compare):
        audit = deployer.audit(compare)
        assert "error" not in set(audit.resources["status"])
        return {row["name"]: row["path"] for row in records(audit.drift)}

    modes = ("auto", "local")
    false_drift = {(mode, name): path for mode in modes for name, path in drift_by_name(mode).items()}
    before = {case: sandbox.request("GET", case.url) for case in cases}
    commands = {case: case.command(before[case]) for case in cases}
    space.sh("\n".join(f"{command} || true" for command in commands.values()))  # The server refuses some.
    edited = [case for case in cases if _content(sandbox.request("GET", case.url)) != _content(before[case])]
    missed = {}
    for mode in modes:
        drifted = drift_by_name(mode)
        missed |= {(mode, case.name): commands[case] for case in edited if case.name not in drifted}
    return Found(len(edited), false_drift, missed)
