import json
import pickle
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.io import limits
from kdrift_nb.model.inventory_items import Holder, Inventory, InventoryItem, ManagerSummary, StoredRevision
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.records import LiveMetadata, Location, Owner, SourceKind
from kdrift_nb.snapshot import archive
from kdrift_nb.snapshot.contents import ClusterIdentity
from tests.harness import FRAMES, config_map, drift, everything_shown, frames_of
from tests.unit.handmade import record_of, snapshot_of

KEPT = Path(__file__).parents[1] / "formats"


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


@pytest.mark.parametrize("version", range(1, archive.FORMAT + 1))
def test_every_format_opens_and_gives_its_frames(version):
    """These files were written by the release that brought the format. They are never recorded again."""
    audit = kd.load(KEPT / f"{version}.kdrift").audit(kd.Rules.from_file(KEPT / f"{version}.rules.yaml"))
    for name in FRAMES:
        expected = pd.read_csv(KEPT / f"{version}.{name}.csv", dtype=str, keep_default_na=False)
        found = getattr(audit, name).reset_index()[expected.columns]
        if name == "warnings":  # A later release may warn of more.
            found = found[found["message"].isin(expected["message"])]
        assert found.to_csv(index=False) == expected.to_csv(index=False), name


@pytest.mark.parametrize("version", range(1, archive.FORMAT + 1))
def test_every_format_can_be_saved_again(version, tmp_path):
    snapshot = kd.load(KEPT / f"{version}.kdrift")
    snapshot.save(tmp_path / "again")
    assert frames_of(kd.load(tmp_path / "again").audit()) == frames_of(snapshot.audit())


def format_1_with(tmp_path, tool, declared, live):
    """The kept snapshot of format 1, with one ConfigMap in place of its records."""
    line = {
        "ref": ["v1", "ConfigMap", "shop", "it"],
        "declared_in": "x",
        "intent": "declared",
        "deploy": [tool, None, True, None],
        "declared": config_map(a=declared),
        "live": config_map(a=live),
    }
    one = rewritten(KEPT / "1.kdrift", tmp_path / "one", "resources.jsonl", lambda _: json.dumps(line))
    return kd.load(
        rewritten(one, tmp_path / "two", "snapshot.json", lambda data: json.dumps(json.loads(data) | {"resources": 1}))
    )


@pytest.mark.parametrize(("tool", "status"), [("terraform", "in-sync"), ("unknown", "drifted")])
def test_in_format_1_only_terraform_has_unknown_values(tmp_path, tool, status):
    assert format_1_with(tmp_path, tool, "(known after apply)", "x").audit().status == status


def test_a_secret_that_format_1_saved_in_clear_is_hidden(tmp_path):
    audit = format_1_with(tmp_path, "unknown", "(secret:hush-one", "(secret:hush-two").audit()
    assert audit.status == "drifted"
    assert "hush" not in everything_shown(audit, tmp_path)


def test_text_copied_from_a_saved_marker_stays_text(tmp_path):
    snapshot_of(record_of(config_map(a=UNKNOWN), config_map(a="x"))).save(tmp_path / "first")
    with zipfile.ZipFile(tmp_path / "first") as saved:
        imitation = json.loads(saved.read("resources.jsonl"))["record"]["declared"]["data"]["a"]
    snapshot_of(record_of(config_map(a=imitation, b=UNKNOWN), config_map(a="x", b="x"))).save(tmp_path / "second")
    assert drift(kd.load(tmp_path / "second").audit(), "declared") == {"data.a": imitation}


def test_a_pickled_snapshot_keeps_its_secrets_hidden_in_another_process(demo):
    script = "import pickle, sys; drift = pickle.load(sys.stdin.buffer).audit().drift"
    script += "; print(drift.loc['secret/shop/payments', 'live'].item())"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(demo.snapshot), capture_output=True)
    assert done.stdout == b"(secret)\n"


def test_identity_owners_field_lines_and_inventory_survive_a_file(tmp_path):
    record = record_of(config_map(a="1"), config_map(a="1")).replaced(
        location=Location(SourceKind.FILE, "app.yaml", 3, field_lines=(("data.a", 7),)),
        metadata=LiveMetadata(uid="1-2", owners=(Owner("apps/v1", "Deployment", "web", "3-4"),)),
    )
    cluster = ClusterIdentity("5-6", "ab")
    item = InventoryItem(
        record.ref,
        "2026-01-01T00:00:00Z",
        (ManagerSummary("a", None, 2),),
        "b",
        {"helm": Holder("release", "shop", "c")},
        True,
        True,
        StoredRevision(Holder("release", "shop", "d"), 1, False),
    )
    inventory = Inventory((item,), ("shop",))
    snapshot_of(record, cluster=cluster, inventory=inventory).save(tmp_path / "a")
    again = kd.load(tmp_path / "a").contents
    assert (list(again.records()), again.cluster, again.inventory) == ([record], cluster, inventory)


def test_a_long_text_is_kept_once_and_comes_back_on_every_side(tmp_path):
    text = "line\n" * 20_000
    record = record_of(config_map(a=text, b="1"), config_map(a=text, b="2"), dry_run=config_map(a=text, b="1"))
    snapshot_of(record).save(tmp_path / "long")
    contents = kd.load(tmp_path / "long").contents
    assert len(contents.lines[0]) < 1.5 * len(text)
    assert list(contents.records()) == [record]


@pytest.mark.parametrize("version", [3, 5])
def test_a_stored_inventory_gives_its_claims(version):
    inventory = kd.load(KEPT / f"{version}.kdrift").audit().inventory
    assert inventory.loc[:, :"created_at"].to_csv() == (KEPT / f"{version}.inventory.csv").read_text()


def test_a_saved_snapshot_keeps_its_context_version_and_time(demo, tmp_path):
    demo.snapshot.save(tmp_path / "a")
    again, first = kd.load(tmp_path / "a"), demo.snapshot
    assert (again.context, again.server_version, again.taken_at) == ("sandbox", first.server_version, first.taken_at)


def test_a_saved_snapshot_is_private(demo, tmp_path):
    demo.snapshot.save(tmp_path / "a")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


def test_a_failed_save_leaves_the_old_file(demo, tmp_path, monkeypatch):
    kd.demo("deployed").save(tmp_path / "a")
    old = (tmp_path / "a").read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(kd.KdriftError, match="No space left"):
        demo.snapshot.save(tmp_path / "a")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", old)]


@pytest.mark.parametrize("version", range(1, archive.FORMAT + 1))
@pytest.mark.parametrize(
    ("member", "change", "words"),
    [
        ("snapshot.json", lambda data: json.dumps({"format": 99}), "format 99.*Upgrade"),
        ("resources.jsonl", lambda data: data.partition(b"\n")[2], "damaged"),
        ("resources.jsonl", lambda data: data.replace(b'"ref"', b'"fer"'), "damaged"),
        ("resources.jsonl", lambda data: data.replace(b'"f:data":{', b'"f:data":{"x":1,'), "damaged"),
        ("schemas.json", lambda data: data.replace(b'"type":"object"', b'"type":7'), "damaged"),
    ],
    ids=["newer", "a record short", "a wrong key", "wrong managedFields", "a wrong schema"],
)
def test_a_member_that_cannot_be_read(tmp_path, version, member, change, words):
    with pytest.raises(kd.KdriftError, match=words):
        kd.load(rewritten(KEPT / f"{version}.kdrift", tmp_path / "changed", member, change))


def test_a_dry_run_of_no_record_is_damage(tmp_path):
    receipts = json.dumps([[99, "abc", True, False, True]])
    with pytest.raises(kd.KdriftError, match="damaged"):
        kd.load(rewritten(KEPT / "4.kdrift", tmp_path / "changed", "dry-runs.json", lambda _: receipts))


def test_a_file_that_is_absent(tmp_path):
    with pytest.raises(kd.KdriftError, match="No such file"):
        kd.load(tmp_path / "absent")


def test_a_file_that_is_cut_off(tmp_path):
    (tmp_path / "cut").write_bytes((KEPT / "1.kdrift").read_bytes()[:-100])
    with pytest.raises(kd.KdriftError, match="cut off"):
        kd.load(tmp_path / "cut")


def test_a_zip_file_that_is_no_snapshot(tmp_path):
    zipfile.ZipFile(tmp_path / "foreign", "w").close()
    with pytest.raises(kd.KdriftError, match="not a kdrift-nb snapshot"):
        kd.load(tmp_path / "foreign")


def test_a_file_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(limits, "SNAPSHOT_BYTES", 1000)
    with pytest.raises(kd.KdriftError, match="more than the limit"):
        kd.load(KEPT / "1.kdrift")


@pytest.mark.parametrize("name", [*FRAMES, "schema_fields"])
def test_frames_are_sorted_typed_and_portable(demo, tmp_path, name):
    nothing = snapshot_of().audit()
    full, empty = getattr(demo, name), getattr(nothing, name)
    assert empty.empty
    assert full.dtypes.map(str).to_dict() == empty.dtypes.map(str).to_dict()
    assert full.index.is_monotonic_increasing
    assert full.index.names == empty.index.names
    for frame in (full, empty.drop(columns="labels", errors="ignore")):
        frame.sort_values([column for column in frame if column != "labels"]).to_csv(tmp_path / "a.csv")
        frame.to_parquet(tmp_path / "a.parquet")
        assert pd.read_parquet(tmp_path / "a.parquet").shape == frame.shape


def test_editing_a_frame_does_not_change_the_verdict():
    audit = kd.demo().audit()
    resources = audit.resources
    resources["status"] = "in-sync"
    with pytest.raises(kd.DriftError, match="VERIFY_CARDS"):
        audit.check()


def test_select(demo):
    found = demo.select(
        kind="deployment", namespace="sh*", path="spec.template.spec.containers[0].image", manager=["kubectl-set"]
    )
    assert found["live"].tolist() == ["shop/web:2.4.1-hotfix"]
    assert demo.select().equals(demo.fields)
    assert demo.select(name="nothing").empty
