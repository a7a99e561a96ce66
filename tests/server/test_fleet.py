import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import pytest
from dask.distributed import Client, LocalCluster

import kdrift_nb as kd
from tests.harness import config_map, frames_of

EKS = "arn:aws:eks:eu:1:cluster/a b"


@pytest.fixture
def contexts(space, monkeypatch):
    """Three: with drift, clean, and dead."""
    space.deploy(config_map(a="1", b="1"))
    space.sh("kubectl create ns $NS-b; kubectl -n $NS-b apply -f app.json; kubectl label cm/it x=y")
    config = space.sandbox.config("auditor")
    config["clusters"].append({"name": "dead", "cluster": {"server": space.sandbox.dead_url()}})
    config["contexts"] = [
        {"name": name, "context": {"cluster": cluster, "user": "auditor", "namespace": namespace}}
        for name, cluster, namespace in (
            (EKS, "sandbox", space.name),
            ("clean", "sandbox", f"{space.name}-b"),
            ("dead", "dead", ""),
        )
    ]
    (space.folder / "fleet.config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(space.folder / "fleet.config"))
    return [EKS, "clean", "dead"]


def test_on_dask_worker_processes(space, contexts):
    source = kd.manifests(space.folder / "app.json")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        fleet = kd.fleet(source, contexts=contexts, out="out", executor=client.get_executor())
    assert fleet.clusters["status"].to_dict() == {EKS: "drifted", "clean": "in-sync", "dead": "error"}
    assert list(fleet.drift.index) == [(EKS, f"configmap/{space.name}/it", "metadata.labels.x")]


def on_threads(contexts, path="app.json"):
    """Threads start faster than the default worker processes."""
    with ThreadPoolExecutor(1) as executor:
        return kd.fleet(kd.manifests(path), contexts=contexts, out="out", executor=executor)


def test_a_cluster_gives_the_same_audit_as_on_its_own(contexts):
    alone = kd.collect(kd.manifests("app.json"), context=EKS).audit()
    assert frames_of(on_threads([EKS]).audit(EKS)) == frames_of(alone)


def test_the_parquet_files_read_as_one_frame(contexts):
    fleet = on_threads([EKS, "clean"])
    rows = dd.read_parquet("out/fields").compute().groupby("context", observed=True).size().to_dict()
    assert rows == {name: len(fleet.audit(name).fields) for name in (EKS, "clean")}
    assert len(dd.read_parquet("out/drift").compute()) == 1


def test_the_heat_map_has_a_column_for_each_kind(contexts):
    assert "ConfigMap" in on_threads([EKS])._repr_html_()


def test_check_names_dead_clusters_and_drift(contexts):
    with pytest.raises(kd.DriftError, match=r"(?s)dead: Cannot reach.*metadata\.labels\.x"):
        on_threads(contexts).check()


def test_drift_is_a_copy(contexts):
    fleet = on_threads([EKS])
    drift = fleet.drift
    drift["live"] = "edited"
    assert fleet.drift["live"].tolist() == ["y"]


def test_a_cluster_where_nothing_was_compared_is_an_error(space, contexts):
    with ThreadPoolExecutor(1) as executor:
        source = kd.manifests("app.json", enable_resources=False)
        fleet = kd.fleet(source, contexts=["clean"], out="out", executor=executor)
    assert fleet.clusters.loc["clean", ["status", "error"]].tolist() == ["error", "Nothing was compared."]


def test_rules_and_options_reach_local_processes(contexts):
    rules = kd.Rules(computed_fields=["metadata.labels.x"])
    fleet = kd.fleet(kd.manifests("app.json"), contexts=[EKS, "clean"], out="out", rules=rules, compare="local")
    fleet.check()
    assert fleet.audit(EKS).resources["basis"].tolist() == ["local"]


def test_a_failed_run_removes_only_its_own_earlier_files(space, contexts):
    on_threads([EKS, "clean"])
    again = on_threads(["clean"], "absent.json")
    assert "absent.json" in again.clusters["error"].iloc[0]
    assert [path.name.startswith("context=arn") for path in (space.folder / "out/fields").iterdir()] == [True]


def test_no_credential_travels_with_a_task(space, contexts):
    sent = []

    class Recording(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            sent.append(pickle.dumps((function, arguments)))
            return super().submit(function, *arguments)

    with Recording(1) as executor:
        kd.fleet(kd.manifests("app.json"), contexts=["clean"], out="out", executor=executor)
    [task] = sent
    assert space.sandbox.tokens["auditor"].encode() not in task


@pytest.mark.parametrize("view", ["__repr__", "_repr_html_"])
def test_the_headline_counts_untracked_resources(space, contexts, view):
    (space.folder / "off.json").write_text(json.dumps(config_map("off")))
    sources = kd.manifests("app.json"), kd.manifests("off.json", enable_resources=False)
    with ThreadPoolExecutor(1) as executor:
        fleet = kd.fleet(*sources, contexts=["clean"], out="out", executor=executor)
    assert "1 of 1 clusters are clean; 1 resource untracked and not compared" in getattr(fleet, view)()
