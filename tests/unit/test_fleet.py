from concurrent.futures import Executor, Future

import pytest

import kdrift_nb as kd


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
