"""What an entry with `value`, `change` or `expires` accepts, and what `suggest_rules` pins."""

import dataclasses
import subprocess
import sys
from datetime import datetime

import pytest

import kdrift_nb as kd
from kdrift_nb.model import markers
from kdrift_nb.model.records import Intent
from tests.harness import config_map, drift, row, service, warned
from tests.unit.handmade import owning, record_of, snapshot_of

HIDDEN, OTHER_HIDDEN = (markers.digest_marker("string", digit * 32) for digit in "12")


def edited(manager="kubectl-edit", declared="old", day=1, **live):
    """A ConfigMap that declares the keys a and b. The manager has written those of `live`, or removed them."""
    written = {key: value for key, value in live.items() if value is not None}
    data = {key: value for key, value in ({"a": declared, "b": "old"} | live).items() if value is not None}
    deployer = owning("pipeline", *(("data", key) for key in "ab" if key not in live), is_apply=True)
    editor = owning(manager, *(("data", key) for key in written), time=f"2026-01-0{day}T00:00:00Z")
    return snapshot_of(record_of(config_map(a=declared, b="old"), config_map(**data), deployer, editor))


def absent():
    return snapshot_of(record_of(config_map(a="old"), None))


def under(snapshot, **entry):
    return snapshot.audit(kd.Rules(ignore={"name": "it", **entry}))


def status_after(accepted, later, **options):
    return later.audit(accepted.audit().suggest_rules(**options)).status


@pytest.mark.parametrize(
    ("value", "live", "status"),
    [
        ("new", "new", "in-sync"),
        ("new", "newer", "drifted"),
        ("n*", "new", "drifted"),
        (5, "5", "in-sync"),
        ('"5"', "5", "in-sync"),
        ('"5"', '"5"', "drifted"),
        (True, "true", "in-sync"),
        ("", "", "in-sync"),
        ("", "new", "drifted"),
        ("", None, "drifted"),
        ("null", None, "drifted"),
    ],
)
def test_which_live_value_a_value_accepts(value, live, status):
    assert under(edited(a=live), paths="data.a", value=value).status == status


@pytest.mark.parametrize(("live", "status"), [(81, "in-sync"), ("81", "drifted")])
def test_a_number_is_not_its_string_where_a_field_may_be_either(live, status):
    declared, found = (service(ports=[{"port": 80, "targetPort": target}]) for target in (82, live))
    assert under(snapshot_of(record_of(declared, found)), value=81).status == status


def test_each_path_is_compared_with_the_value():
    assert list(drift(under(edited(a="new", b="newer"), paths=["data.a", "data.b"], value="new"))) == ["data.b"]


@pytest.mark.parametrize(
    ("value", "live", "words"),
    [
        ("new", "newer", "a declared field differs; ignore entry 1 accepts another value"),
        (False, "off", "only in quotes"),
        ("hunter2", HIDDEN, "needs this secret's digest"),
        (f"(secret:{'0' * 32})", HIDDEN, "another digest_key"),
    ],
    ids=["another value", "a switch", "a secret in clear", "another key"],
)
def test_why_says_that_an_entry_pins_something_else(value, live, words):
    assert words in row(under(edited(a=live), paths="data.a", value=value), "data.a")["why"]


@pytest.mark.parametrize("later", [{"a": "newer"}, {"a": "newer", "manager": "kubectl-patch"}, {"a": None}])
def test_an_entry_whose_value_has_moved_on_is_not_unused(later):
    assert not warned(edited(**later).audit(edited(a="new").audit().suggest_rules()), "unused-rule")


@pytest.mark.parametrize("keys", [{"paths": "data.typo"}, {"expires": "2001-01-01"}])
def test_a_warning_does_not_repeat_a_value(keys):
    [message] = under(edited(), value="hunter2", **keys).warnings["message"]
    assert "hunter2" not in message


@pytest.mark.parametrize(("change", "path"), [("changed", "data.a"), ("missing", "data.b"), ("extra", "data.c")])
def test_a_change_accepts_only_its_own_rows(change, path):
    audit = under(edited(a="new", b=None, c="new"), change=change)
    assert set(drift(audit)) == {"data.a", "data.b", "data.c"} - {path}


@pytest.mark.parametrize(
    ("taken_at", "status"),
    [("2031-03-31T23:59:59Z", "in-sync"), ("2031-04-01T00:00:00Z", "drifted"), ("2031-04-01T01:00+02:00", "in-sync")],
)
def test_an_entry_holds_to_the_end_of_its_day_in_utc(taken_at, status):
    snapshot = dataclasses.replace(edited(a="new"), taken_at=datetime.fromisoformat(taken_at))
    assert under(snapshot, expires="2031-03-31").status == status


def test_expiry_goes_by_the_snapshot_when_a_resource_is_judged_again():
    snapshot = dataclasses.replace(edited(a="new"), taken_at=datetime.fromisoformat("2001-01-01T00:00Z"))
    assert under(snapshot, expires="2001-01-02").suggest_rules([("configmap/shop/it", "data.a")]) == kd.Rules()


def test_an_expired_entry_gets_one_warning():
    assert under(edited(), paths="data.typo", expires="2001-01-01").warnings["code"].tolist() == ["expired-rule"]


@pytest.mark.parametrize(
    ("manager", "pin", "status"),
    [
        ("kubectl-set", None, "drifted"),
        ("kubectl-set", False, "in-sync"),
        ("image-updater", None, "in-sync"),
        ("image-updater", True, "drifted"),
    ],
)
def test_whose_next_edit_is_drift_again(manager, pin, status):
    assert status_after(edited(manager, a="new"), edited(manager, a="newer"), pin=pin) == status


def test_a_manager_that_the_rules_call_a_person_is_pinned():
    assert edited("script", a="new").audit(kd.Rules(people="script")).suggest_rules().ignore[0]["value"] == "new"


def test_an_accepted_absence_accepts_nothing_in_the_object():
    assert set(drift(edited(a="new", b=None).audit(absent().audit().suggest_rules()))) == {"data.a", "data.b"}


def test_an_accepted_absent_field_is_drift_when_it_comes_back_changed():
    assert status_after(edited(a=None), edited(a="new")) == "drifted"


def test_an_accepted_orphan_accepts_nothing_once_it_is_declared_again():
    orphan = snapshot_of(record_of(config_map(), config_map(), intent=Intent.DROPPED))
    assert (status_after(orphan, orphan), status_after(orphan, edited(c="new"))) == ("in-sync", "drifted")


@pytest.mark.parametrize("live", ["", "5", "(secret)", f"(secret:{'0' * 32})", pytest.param(HIDDEN, id="hidden"), None])
def test_a_suggested_entry_accepts_its_row(live):
    assert status_after(edited(a=live), edited(a=live)) == "in-sync"


def test_a_secret_that_changes_again_is_drift():
    assert status_after(edited(a=HIDDEN), edited(a=OTHER_HIDDEN, day=2)) == "drifted"


def test_an_accepted_secret_holds_under_another_digest_key():
    assert status_after(edited(a=HIDDEN), edited(a=OTHER_HIDDEN)) == "in-sync"


def test_an_accepted_secret_holds_under_the_same_digest_key_after_its_manager_wrote_another_field():
    assert status_after(edited(a=HIDDEN), edited(a=HIDDEN, day=2)) == "in-sync"


def test_a_digest_that_names_no_write_still_pins_a_secret():
    [entry] = edited(a=HIDDEN).audit().suggest_rules().ignore
    digest = entry["value"].rpartition(":")[0] + ")"
    assert [under(edited(a=live), value=digest).status for live in (HIDDEN, OTHER_HIDDEN)] == ["in-sync", "drifted"]


@pytest.mark.parametrize(("pin", "status"), [(None, "drifted"), (False, "in-sync")])
def test_a_row_of_the_deployer_is_pinned_unless_any_value_is_asked_for(pin, status):
    def deployed(value):
        deployer = owning("pipeline", ("data", "a"), is_apply=True)
        return snapshot_of(record_of(config_map(a="new"), config_map(a=value), deployer))

    assert status_after(deployed("old"), deployed("another"), pin=pin) == status


def test_a_field_that_is_secret_on_another_side_is_not_pinned_in_clear():
    assert "hunter2" not in repr(edited(declared=HIDDEN, a="hunter2").audit().suggest_rules())


def test_a_field_that_is_secret_on_another_side_is_still_pinned():
    assert status_after(edited(declared=HIDDEN, a="one"), edited(declared=HIDDEN, a="two", day=2)) == "drifted"


def test_a_secrets_entry_holds_in_another_process(demo, tmp_path):
    demo.suggest_rules().to_file(tmp_path / "rules.yaml")
    program = "import sys, kdrift_nb as kd; kd.demo().audit(kd.Rules.from_file(sys.argv[1])).check()"
    subprocess.run([sys.executable, "-c", program, tmp_path / "rules.yaml"], check=True)


def test_each_suggested_entry_gets_the_reason_and_the_expiry(demo):
    rules = demo.suggest_rules(reason="the sale", expires="2031-03-31")
    assert {(entry["reason"], entry["expires"]) for entry in rules.ignore} == {("the sale", "2031-03-31")}


@pytest.mark.parametrize(("options", "words"), [({"pin": "no"}, "pin is True"), ({"expires": "soon"}, "YYYY-MM-DD")])
def test_a_bad_option_is_refused_even_with_no_rows(demo, options, words):
    with pytest.raises(kd.KdriftError, match=words):
        demo.suggest_rules([], **options)
