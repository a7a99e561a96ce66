"""One of every typed resource, applied by the real provider and then edited by hand.

It has a server of its own, since webhooks and an APIService would disturb other tests.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.harness import LoggedSandbox, Space, everything_shown, records
from tests.terraform import audit_of, plan, prepare

RESOURCES = yaml.safe_load((Path(__file__).parents[1] / "typed_resources.yaml").read_text())["resources"]
REVISION = 'metadata.annotations["deployment.kubernetes.io/revision"]'  # A controller raises it after the apply.
CLUSTER_SCOPED = (
    *("api_service", "cluster_role", "csi_driver", "ingress_class", "mutating", "namespace", "persistent_volume_v1"),
    *("priority_class", "runtime_class", "storage_class", "validating"),
)


def configuration():
    resources = {}
    for name, entry in RESOURCES.items():
        metadata = {"name": entry.get("name", "it"), "labels": {"tier": "a"}, "annotations": {"note": "a"}}
        if not name.startswith(CLUSTER_SCOPED):
            metadata["namespace"] = "$NS"
        attributes = {key: value for key, value in entry.items() if key not in ("name", "edit")}
        resources[f"kubernetes_{name}"] = {"it": {"metadata": metadata, **attributes}}
    return {"resource": resources}


def key_of(audit, name):
    [key] = audit.resources.index[audit.resources["declared_in"] == f"kubernetes_{name}.it"]
    return key


def warnings_of(audit):
    return [row for row in records(audit.warnings) if row["code"] != "deprecated-api"]  # Endpoints are.


def edit_each(space, audit):
    for name, entry in RESOURCES.items():
        pointer, value, _ = entry["edit"]
        kind, *_, object_name = key_of(audit, name).split("/")
        operation = "replace" if pointer[-1].isdigit() else "add"
        space.patch(f"{kind}/{object_name}", [{"op": operation, "path": pointer, "value": value}])


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with LoggedSandbox() as sandbox, pytest.MonkeyPatch.context() as monkeypatch:
        space = Space(sandbox, "typed", tmp_path_factory.mktemp("typed"))
        space.enter(monkeypatch)
        space.write("main.tf.json", [configuration()])
        prepare(space, apply=False)
        found = SimpleNamespace(planned=plan(space))
        space.sh("$TF apply plan.bin")
        found.fresh = {"state": audit_of("."), "local": audit_of(".", compare="local"), "plan": plan(space)}
        edit_each(space, found.fresh["state"])
        found.edited = {"state": audit_of("."), "local": audit_of(".", compare="local"), "plan": plan(space)}
        space.sh("$TF apply plan.bin")
        found.applied = audit_of(".")
        space.assert_nothing_was_written()
        return found


@pytest.fixture(params=["state", "local", "plan"])
def way(request):
    return request.param


def test_a_plan_creates_each_and_the_server_would_take_it(history):
    audit = history.planned
    assert {key_of(audit, name) for name in RESOURCES} == set(audit.resources.index)
    assert set(audit.resources.drop("serviceaccount/typed/default")["action"]) == {"create"}
    assert warnings_of(audit) == []


def test_what_was_just_applied_has_no_drift(history, way):
    audit = history.fresh[way]
    assert records(audit.drift) == []
    assert {(row["status"], row["action"]) for row in records(audit.resources)} == {("in-sync", "none")}
    assert warnings_of(audit) == []


def test_each_edit_is_found_and_nothing_else(history, way):
    audit = history.edited[way]
    expected = {(key_of(audit, name), entry["edit"][2]) for name, entry in RESOURCES.items()}
    assert set(audit.drift.index) == expected
    without_managers = key_of(audit, "default_service_account_v1")  # The server tracks none for this object.
    assert set(audit.drift.drop(without_managers)["origin"]) == {"cluster"}


def test_the_apply_does_what_the_plans_audit_said(history):
    before, after = history.edited["plan"], history.applied
    never_refreshed = key_of(before, "validating_admission_policy_v1")  # So the provider plans no change to it.
    assert before.resources.loc[never_refreshed, "action"] == "none"
    for key in before.resources.index[before.resources["action"] == "update"]:
        foretold, found = before.fields.loc[key, "dry_run"], after.fields.loc[key, "live"]
        foretold, found = (side.dropna().drop(REVISION, errors="ignore").to_dict() for side in (foretold, found))
        assert foretold == found, key
    assert {key for key, _ in after.drift.index} == {never_refreshed}


def test_the_secrets_are_hidden(history, way, tmp_path):
    shown = everything_shown(history.edited[way], tmp_path)
    for secret in (
        "typed-secret-in-clear",
        "dHlwZWQtc2VjcmV0",
        "dHlwZWQtYmluYXJ5",
        "ZWRpdGVkLXNlY3JldC",
        "edited-secret",
    ):
        assert secret not in shown
