import shutil
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pandas as pd
import pytest

import kdrift_nb as kd
from kdrift_nb.api.fleet_worker import FRAMES, ContextFiles


class KilledWorkers(Executor):
    def submit(self, function, *arguments):
        future = Future()
        future.set_exception(MemoryError("killed"))
        return future


@pytest.fixture
def fleet(tmp_path):
    return kd.fleet(kd.manifests("app.json"), contexts=["a", "b"], out=tmp_path, executor=KilledWorkers())


def test_a_dead_worker_is_an_error_row(fleet):
    row = ["error", "The worker failed: MemoryError: killed"]
    assert fleet.clusters[["status", "error"]].to_numpy().tolist() == [row, row]


def test_a_failed_cluster_fails_the_gate(fleet):
    with pytest.raises(kd.DriftError, match="0 of 2 clusters are clean"):
        fleet.check()


def test_a_failed_cluster_has_no_audit(fleet):
    with pytest.raises(kd.KdriftError, match="has no audit"):
        fleet.audit("a")


def test_drift_has_the_columns_of_an_audit_even_when_empty(fleet, demo):
    assert fleet.drift.index.names == ["context", "resource", "path"]
    assert list(fleet.drift.columns) == list(demo.drift.columns)


def test_an_option_that_collect_lacks_is_refused(tmp_path):
    with pytest.raises(kd.KdriftError, match="takes no colour"):
        kd.fleet(kd.manifests("app.json"), contexts=["a"], out=tmp_path, colour="red")


@pytest.fixture
def run_fleet(monkeypatch, tmp_path):
    """Runs a fleet into `tmp_path`, in which each cluster is the demo at the given stage."""
    monkeypatch.setattr("kdrift_nb.api.fleet_worker.collect", lambda *_, kubeconfig, **__: kd.demo(kubeconfig))

    def run(stage, contexts=("a",)):
        with ThreadPoolExecutor(1) as executor:
            source = kd.manifests("app.json")
            return kd.fleet(source, contexts=contexts, out=tmp_path, executor=executor, kubeconfig=stage)

    return run


def test_a_fleet_keeps_its_own_audit_when_another_uses_its_folder(run_fleet):
    first = run_fleet("drifted")
    run_fleet("deployed")
    assert first.audit("a").status == "drifted"


def test_a_fleet_keeps_its_audit_when_its_folder_is_gone(run_fleet, tmp_path):
    fleet = run_fleet("drifted")
    shutil.rmtree(tmp_path)
    assert fleet.audit("a").status == "drifted"


def test_two_fleets_at_once_each_get_their_own_result(run_fleet, monkeypatch):
    both_collect = threading.Barrier(2, timeout=60)

    def collect(*_, kubeconfig, **__):
        both_collect.wait()
        return kd.demo(kubeconfig)

    monkeypatch.setattr("kdrift_nb.api.fleet_worker.collect", collect)
    with ThreadPoolExecutor(2) as threads:
        fleets = list(threads.map(run_fleet, ["deployed", "drifted"]))
    assert [fleet.audit("a").status for fleet in fleets] == ["in-sync", "drifted"]


def test_writers_at_once_leave_the_files_of_one_of_them(tmp_path):
    def write(run):
        ContextFiles(tmp_path, "a").replace(run, dict.fromkeys(FRAMES, run))

    for _ in range(5):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(write, [b"%d" % number for number in range(8)]))
        contents = [path.read_bytes() for path in tmp_path.glob("*/**/*") if path.is_file()]
        assert contents == [contents[0]] * (len(FRAMES) + 1)


def test_the_snapshot_file_is_for_its_owner_alone(run_fleet, tmp_path):
    run_fleet("drifted")
    assert (tmp_path / "snapshots/a.kdrift").stat().st_mode & 0o777 == 0o600


def test_a_folder_that_cannot_be_written_is_an_error_row(run_fleet, tmp_path):
    (tmp_path / "snapshots").touch()
    assert run_fleet("deployed").clusters.loc["a", "error"].startswith(f"Cannot make the folder {tmp_path}")


def test_earlier_files_that_cannot_be_removed_are_named(tmp_path):
    (tmp_path / "snapshots/a.kdrift").mkdir(parents=True)
    fleet = kd.fleet(kd.manifests("app.json"), contexts=["a"], out=tmp_path, executor=KilledWorkers())
    assert f"Cannot remove {tmp_path}/snapshots/a.kdrift" in fleet.clusters.loc["a", "error"]


def test_a_long_cyrillic_name_reads_back_from_the_files(run_fleet, tmp_path):
    name = "\u043a\u043b\u0430\u0441\u0442\u0435\u0440/" * 12
    run_fleet("drifted", [name])
    assert set(pd.read_parquet(tmp_path / "drift")["context"]) == {name}


def test_names_too_long_for_a_file_get_files_of_their_own(run_fleet, tmp_path):
    run_fleet("drifted", ["\u044f" * 300 + ending for ending in "ab"])
    assert pd.read_parquet(tmp_path / "drift")["context"].nunique() == 2
