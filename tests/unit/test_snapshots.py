import json
import stat
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.io import limits
from kdrift_nb.snapshot import archive
from tests.harness import FRAMES, frames_of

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
        assert found.to_csv(index=False) == expected.to_csv(index=False), name


def test_a_saved_snapshot_gives_the_same_frames_and_is_private(demo, tmp_path):
    demo.snapshot.save(tmp_path / "a")
    again = kd.load(tmp_path / "a")
    assert frames_of(again.audit()) == frames_of(demo)
    assert (again.context, again.server_version, again.taken_at) == (
        "sandbox",
        demo.snapshot.server_version,
        demo.snapshot.taken_at,
    )
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


def test_a_failed_save_leaves_the_old_file(demo, tmp_path, monkeypatch):
    (tmp_path / "a").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(kd.KdriftError, match="No space left"):
        demo.snapshot.save(tmp_path / "a")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_files_that_cannot_be_opened(tmp_path, monkeypatch):
    good = KEPT / "1.kdrift"
    (tmp_path / "cut").write_bytes(good.read_bytes()[:-100])
    zipfile.ZipFile(tmp_path / "foreign", "w").close()
    for path, words in [
        (tmp_path / "absent", "No such file"),
        (tmp_path / "cut", "cut off"),
        (tmp_path / "foreign", "not a kdrift-nb snapshot"),
        (
            rewritten(good, tmp_path / "new", "snapshot.json", lambda data: json.dumps({"format": 99})),
            "format 99.*Upgrade",
        ),
        (rewritten(good, tmp_path / "short", "resources.jsonl", lambda data: data.partition(b"\n")[2]), "damaged"),
        (
            rewritten(good, tmp_path / "odd", "resources.jsonl", lambda data: data.replace(b'"ref"', b'"fer"')),
            "damaged",
        ),
    ]:
        with pytest.raises(kd.KdriftError, match=words):
            kd.load(path)
    monkeypatch.setattr(limits, "SNAPSHOT_BYTES", 1000)
    with pytest.raises(kd.KdriftError, match="more than the limit"):
        kd.load(good)


@pytest.mark.parametrize("name", [*FRAMES, "schema_fields"])
def test_frames_are_sorted_typed_and_portable(demo, tmp_path, name):
    nothing = kd.Snapshot("none", "v1", demo.snapshot.taken_at, (), demo.snapshot._schemas, (), "").audit()
    full, empty = getattr(demo, name), getattr(nothing, name)
    assert empty.empty
    assert full.dtypes.map(str).to_dict() == empty.dtypes.map(str).to_dict()
    assert full.index.is_monotonic_increasing
    assert full.index.names == empty.index.names
    for frame in (full, empty):
        frame.sort_values(list(frame.columns)).to_csv(tmp_path / "a.csv")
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
