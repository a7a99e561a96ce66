"""Quantities as numbers, `**` wherever a path is taken, and frames that an edit cannot spoil."""

import math

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.model.paths import parse_path
from kdrift_nb.redaction.gather import slots_named_by


def test_amounts_reads_quantities_as_the_frames_write_them():
    found = kd.amounts(pd.Series(["500m", '"2"', "1Ki", "1e3", "web:1", None, "inf", "(secret)"], dtype="string"))
    assert found[:4].tolist() == [0.5, 2, 1024, 1000]
    assert all(map(math.isnan, found[4:]))
    with pytest.raises(kd.KdriftError, match="one column"):
        kd.amounts(kd.demo().audit().drift)


def test_two_stars_in_a_selection_a_rule_and_a_sensitive_field():
    audit = kd.demo().audit(kd.Rules(computed_fields=["**.image"]))
    assert set(audit.select(path="**.image")["ignored_as"].dropna()) == {"computed"}
    assert "no step for any depth" in audit.export_rules("argocd")
    with pytest.raises(kd.KdriftError, match="would hide everything"):
        kd.Rules(ignore=[{"paths": ["**"]}])
    slots = slots_named_by([parse_path("**.**.pin")], [{"pin": 1, "a": [{"b": {"pin": 2}}], "c": 3}])
    assert sorted(container[key] for container, key in slots) == [1, 2]


def test_editing_the_labels_of_a_frame_leaves_the_audit_as_it_is():
    audit = kd.demo().audit()
    audit.resources["labels"].iloc[0]["mine"] = "yes"
    assert "mine" not in audit.resources["labels"].iloc[0]
