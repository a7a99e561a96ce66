"""The search for leaked secrets, `everything_shown`, covers every public output."""

import argparse
import inspect

import pytest

import kdrift_nb as kd
from kdrift_nb import cli
from tests.harness import outputs_of

# A new public name goes into `outputs_of`, unless it shows nothing of an audit. Then it goes here.
INPUTS = {
    *("argocd", "flux", "helm", "inventory", "kustomize", "last_applied", "manifests", "objects", "terraform"),
    *("audit_log", "Rules", "Rules.from_file", "Project", "project", "kdrift-nb init", "kdrift-nb lab"),
}
# These only hand out an audit, a snapshot, or the frames and messages of audits.
CARRIERS = {"collect", "demo", "load", "fleet", "Fleet", "Snapshot.audit", "DriftError", "KdriftError"}


def public_names():
    names = set(kd.__all__)
    for owner in (kd.Audit, kd.Snapshot, kd.Rules):
        members = inspect.getmembers(owner, lambda member: inspect.isroutine(member) or isinstance(member, property))
        names |= {f"{owner.__name__}.{name}" for name, _ in members if not name.startswith("_")}
    [commands] = [action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction)]
    for name, parser in commands.choices.items():
        forms = [form for action in parser._actions if action.dest == "output" for form in action.choices]
        names |= {f"kdrift-nb {name}", *(f"kdrift-nb {name} -o {form}" for form in forms)}
    return names


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return outputs_of(kd.demo().audit(), tmp_path_factory.mktemp("outputs"))


def test_every_public_output_is_searched(outputs):
    assert public_names() - INPUTS - CARRIERS == outputs.keys()


def test_the_search_finds_a_drifted_value_in_each_output_that_has_values(outputs):
    showing = {name for name, texts in outputs.items() if any("2.4.1-hotfix" in text for text in texts)}
    assert showing >= {
        *("Audit.check", "Audit.diff", "Audit.explore", "Audit.fields", "Audit.to_markdown", "Rules.to_file"),
        *("Snapshot.save", "changes", "compare", "table", "kdrift-nb accept", "kdrift-nb audit -o json"),
        *("kdrift-nb audit", "kdrift-nb changes -o json", "kdrift-nb compare", "kdrift-nb compare -o table"),
    }
