"""Passing over the untouched sections of an object changes no verdict, for random objects and edits."""

import random
from itertools import product

import pytest

import kdrift_nb as kd
from kdrift_nb.analysis.verdict import Judge
from kdrift_nb.model.values import clone, members
from kdrift_nb.model.vocabulary import Change
from tests.harness import workload
from tests.histories import trial

# What admission or an unrecorded write may add, which nobody then owns.
ADDITIONS = [
    *({key: True} for key in ("hostNetwork", "hostPID", "hostIPC", "privileged", "paused")),
    *({key: "other"} for key in ("serviceAccount", "serviceAccountName", "kapp.k14s.io/app", "token")),
    {"replicas": 7},
    {"securityContext": {"privileged": True}},
    {"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}},
    {"volumes": [{"name": "host", "hostPath": {"path": "/"}}]},
    {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}},
    {"deletionTimestamp": "2026-01-01T00:00:00Z"},
]


def containers_in(value):
    if isinstance(value, dict | list) and value:
        yield value
        for _, item in members(value):
            yield from containers_in(item)


def mutated(record, rng):
    """With one edit to the source, to the live object or to the dry-run."""
    side = rng.choice(["declared", "declared", "live", "live", "live", "dry_run"])
    body = clone(getattr(record, side) or record.live)
    place = rng.choice(list(containers_in(body))[1:])
    key, value = rng.choice(list(members(place)))
    match rng.randrange(4):
        case 0:
            del place[key]
        case 1 if isinstance(place, list):
            place.insert(0, place.pop() if len(place) > 1 else clone(value))
        case 1 if not isinstance(value, dict | list):
            place[key] = {True: 1, False: 0}[value] if isinstance(value, bool) else rng.choice([None, "", "x", True])
        case _ if isinstance(place, dict):
            place.update(rng.choice(ADDITIONS))
    follows = side == "live" and record.dry_run is record.live
    return record.replaced(**dict.fromkeys([side, "dry_run"] if follows else [side], body))


def said(verdict):
    differences = [(one.leaf.trail.text, *one[1:]) for one in verdict.findings if one.change is not Change.SAME]
    return verdict._replace(findings=differences, comparison=None)


@pytest.mark.parametrize("way", ["kubectl", "kubectl-server-side", "helm4"])
def test_a_brief_verdict_is_the_whole_verdict_less_what_is_the_same(space, way):
    trial.prepare(space)
    deployer, rng = trial.Deployer(space, way, "untouched"), random.Random(way)
    histories = [trial.History(space, deployer, seed) for seed in range(60)]
    deployer.declare([history.deployed for history in histories])
    assert deployer.run() == ""
    for history in histories[:10]:
        history.edit_by_hand(space.sandbox)
    passed_over = 0
    for snapshot in (deployer.audit("auto").snapshot, deployer.audit("local").snapshot):
        judge = Judge(snapshot.contents.schemas, kd.Rules(), snapshot.taken_at)
        records = [one for one in snapshot.contents.records() if one.declared and one.live]
        for record in [*records, *(mutated(one, rng) for one in records * 12)]:
            brief, whole = judge.verdict(record, is_brief=True), judge.verdict(record)
            assert said(brief) == said(whole), record
            is_plain = record.live.get("spec") == record.declared.get("spec")
            passed_over += not (is_plain or any(one.leaf.trail.path[:1] == ("spec",) for one in brief.findings))
    assert passed_over > 50 or deployer.patches


@pytest.mark.parametrize("compare", ["auto", "local"])
def test_no_addition_that_nobody_owns_is_passed_over_if_a_rule_calls_it_a_difference(space, compare):
    space.deploy(workload(container={"securityContext": {"runAsUser": 1}}))
    snapshot = space.audit(compare=compare).snapshot
    judge, [record] = Judge(snapshot.contents.schemas, kd.Rules(), snapshot.taken_at), snapshot.contents.records()
    del record.live["spec"]["replicas"]  # It is undeclared, which leaves it to the rules.
    assert all(one.leaf.trail.path[0] != "spec" for one in judge.verdict(record, is_brief=True).findings)
    differing = set()
    for number, addition in product(range(len(list(containers_in(record.live)))), ADDITIONS):
        live = clone(record.live)
        if isinstance(place := list(containers_in(live))[number], dict):
            place.update(addition)
            edited = record.replaced(live=live, dry_run=record.dry_run and live)
            brief = judge.verdict(edited, is_brief=True)
            assert said(brief) == said(judge.verdict(edited))
            differing |= {one.why for one in brief.findings}
    assert differing >= {"it raises a Pod's privileges", "scaled, and no autoscaler names it", "a tool's own mark"}
