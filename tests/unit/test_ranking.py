"""Every view puts data loss first, and names the managers that it ignored."""

import re

import pytest

import kdrift_nb as kd
from kdrift_nb.model.records import Intent, Outcome, Refusal
from tests.harness import config_map, obj, workload
from tests.unit.handmade import record_of, snapshot_of

VIEWS = [repr, kd.Audit._repr_html_, kd.Audit.to_markdown, kd.Audit.to_html]


@pytest.fixture(scope="module")
def crowded():
    """Sixteen replacements that cause downtime, and the deletion of a claim whose key sorts after them."""
    refusal = Refusal(Outcome.REPLACE, "immutable", (("spec.replicas", "immutable"),))
    replaced = [
        record_of(workload(name=f"w{n}", replicas=1), workload(name=f"w{n}", replicas=2), refusal=refusal)
        for n in range(16)
    ]
    claim = record_of(obj("PersistentVolumeClaim", "journal"), {"spec": {"volumeName": "v"}}, intent=Intent.DROPPED)
    return snapshot_of(*replaced, claim.replaced(declared=None), record_of(config_map(), config_map())).audit()


@pytest.mark.parametrize("view", VIEWS)
def test_data_loss_comes_first(crowded, view):
    text = view(crowded)
    assert text.index("shop/journal") < text.index("shop/w0")


def test_kinds_that_may_not_be_listed_hide_no_other_error():
    names = [(f"Kind{number}", "*") for number in range(30)] + [("Secret", "sh.helm.release.v1.*")]
    audit = snapshot_of(*(record_of(obj(*name), None, error="forbidden") for name in names)).audit()
    assert "sh.helm.release" in audit._repr_html_()


def test_the_explorer_opens_on_the_data_loss(crowded):
    assert "Applying deletes it.</b> data-loss" in crowded.explore("drift")._built["drift"].detail.html


def test_only_a_replacement_or_a_deletion_has_an_impact(crowded):
    resources = crowded.resources
    assert resources["impact"].notna().equals(resources["action"].isin(["replace", "delete"]))


@pytest.mark.parametrize("view", VIEWS)
def test_the_ignored_managers_are_named(demo, view):
    assert re.search("Ignored managers: .*dns-controller", view(demo))
