"""Tells a batch of histories to a real server, audits them, runs the real deployer and compares."""

import contextlib
import json
import os
import random
from collections import Counter
from typing import NamedTuple

import pytest

import kdrift_nb as kd
from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.paths import Mark
from kdrift_nb.sandbox.tools import fetch
from tests.harness import records
from tests.histories.objects import GIZMO_PROPERTIES, KINDS, build, random_kind, random_parts

DEPLOYERS = ("kubectl", "kubectl-server-side", "helm3", "helm4")
EDITORS = ("kubectl-edit", "kubectl-edit", "some-operator")
# The server and its controllers change these whatever is deployed.
NOISE = ("generation", "resourceVersion", "managedFields", "status", LAST_APPLIED, "deployment.kubernetes.io/revision")


class Deployer:
    def __init__(self, space, name, release):
        self.space, self.name, self.release = space, name, release
        self.patches = name in ("kubectl", "helm3")
        self.is_helm = name.startswith("helm")
        self.kubectl = (
            "kubectl apply" if self.patches else "kubectl apply --server-side --force-conflicts --field-manager=ci"
        )
        if self.is_helm:
            self.programs = fetch("kubernetes-helm 3.19.*" if name == "helm3" else "kubernetes-helm 4.*") / "bin"

    def declare(self, objects):
        if self.is_helm:
            self.space.chart("chart", objects)
        else:
            self.space.declare(*objects)

    def run(self):
        """Deploys what was declared last, and returns the tool's error output."""
        if self.is_helm:
            command = f"{self.programs}/helm upgrade --install {self.release} ./chart"
        else:
            command = f"{self.kubectl} -f app.json"
        done = self.space.sh(command, check=False)
        return done.stderr if done.returncode else ""

    def audit(self, compare):
        manager = None if self.patches else "ci"  # One whose every field was overwritten leaves no trace.
        source = (
            kd.helm(self.release, chart="chart") if self.is_helm else kd.manifests("app.json", field_manager=manager)
        )
        path = f"{self.programs}{os.pathsep}{os.environ['PATH']}" if self.is_helm else os.environ["PATH"]
        with pytest.MonkeyPatch.context() as patched:
            patched.setenv("PATH", path)
            return kd.collect(source, compare=compare).audit()


class History:
    def __init__(self, space, deployer, seed):
        rng = random.Random(f"{deployer.name} {seed}")
        self.kind, self.name = random_kind(rng), f"h{seed}x"
        first = random_parts(rng, self.kind)

        def built(parts):
            return build(self.kind, self.name, space.group, parts, allows_null=deployer.patches)

        self.deployed = built(first)
        self.edits = [
            (rng.choice(EDITORS), built(random_parts(rng, self.kind, first, 3))) for _ in range(rng.randint(0, 2))
        ]
        self.declared = built(random_parts(rng, self.kind, first, rng.choice([0, 1, 2, 4])))
        version = self.deployed["apiVersion"]
        prefix = "/api/v1" if version == "v1" else f"/apis/{version}"
        self.url = f"{prefix}/namespaces/{space.name}/{KINDS[self.kind][0]}/{self.name}"

    def edit_by_hand(self, sandbox):
        for manager, body in self.edits:
            with contextlib.suppress(kd.KdriftError):  # The server refuses some edits, as it would a person's.
                sandbox.request("PATCH", f"{self.url}?fieldManager={manager}", body, "application/merge-patch+json")


class Verdicts(NamedTuple):
    """Each history that the audit got wrong, with the reason."""

    with_dry_runs: dict
    local: dict


def prepare(space):
    space.install(GIZMO_PROPERTIES)


def run_batch(space, deployer_name, seeds):
    deployer = Deployer(space, deployer_name, f"r{seeds[0]}")
    histories = [History(space, deployer, seed) for seed in seeds]
    deployer.declare([history.deployed for history in histories])
    assert deployer.run() == ""
    for history in histories:
        history.edit_by_hand(space.sandbox)
    deployer.declare([history.declared for history in histories])
    by_server, local = deployer.audit("auto"), deployer.audit("local")
    before = [space.sandbox.request("GET", history.url) for history in histories]
    errors = deployer.run()

    verdicts = Verdicts({}, {})
    for history, old in zip(histories, before, strict=True):
        new = space.sandbox.request("GET", history.url)
        outcome = Outcome(history.name in errors, without_noise(old), without_noise(new))
        if problem := wrong_action(by_server, history.name, outcome) or wrong_fields(by_server, history.name, outcome):
            verdicts.with_dry_runs[history.name] = f"{history.kind}: {problem}"
        if problem := wrong_action(local, history.name, outcome):
            verdicts.local[history.name] = f"{history.kind}: {problem}"
    return verdicts


class Outcome(NamedTuple):
    failed: bool
    before: dict
    after: dict

    @property
    def action(self):
        if self.failed:
            return "fails"
        return "none" if self.before == self.after else "update"


def without_noise(value):
    if not isinstance(value, dict):
        return value
    kept = {key: without_noise(item) for key, item in value.items() if key not in NOISE}
    return {key: item for key, item in kept.items() if item or key != "annotations"}


def resource_of(audit, name):
    [resource] = records(audit.resources[audit.resources["name"] == name])
    return resource


def wrong_action(audit, name, outcome):
    resource = resource_of(audit, name)
    codes = {row["code"] for row in records(audit.warnings) if row["resource"] == resource["resource"]}
    said = "fails" if resource["action"] in ("replace", "unknown") or "apply-conflict" in codes else resource["action"]
    if said == outcome.action:
        return None
    changed = values_in(outcome.before, is_secret=False).items() ^ values_in(outcome.after, is_secret=False).items()
    return f"the audit said {said}, and the deployer {outcome.action}: {sorted(changed)}"


def values_in(value, is_secret, names=()):
    """How often each value occurs under each chain of field names. The audit has only digests of a Secret's data."""
    if isinstance(value, dict):
        return sum((values_in(item, is_secret, (*names, key)) for key, item in value.items()), Counter())
    if isinstance(value, list):
        return sum((values_in(item, is_secret, names) for item in value), Counter())
    if value is None:
        return Counter()
    return Counter([(names, "hidden" if is_secret and names[0] == "data" else json.dumps(value))])


def wrong_fields(audit, name, outcome):
    """The fields that the audit says an apply writes must be those that changed, with the values that they got."""
    if outcome.failed:
        return None
    is_secret = outcome.before["kind"] == "Secret"
    foretold = values_in(outcome.before, is_secret)
    for finding in audit.result.verdict(resource_of(audit, name)["resource"]).findings:
        leaf = finding.leaf
        if finding.is_written and Mark.ORDER not in leaf.trail.path:
            names = tuple(step for step in leaf.trail.path if isinstance(step, str))
            foretold.subtract(values_in(leaf.live, is_secret, names))
            foretold.update(values_in(leaf.dry_run, is_secret, names))
    actual = values_in(outcome.after, is_secret)
    if foretold - actual or actual - foretold:
        return f"foretold and not there: {list(foretold - actual)}; there and not foretold: {list(actual - foretold)}"
    return None
