import json
import pickle
from concurrent.futures import Future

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
    assert "Cannot reach" in fleet.clusters.loc["dead", "error"]
    assert list(fleet.drift.index) == [(EKS, f"configmap/{space.name}/it", "metadata.labels.x")]
    assert fleet.drift.index.names == ["context", "resource", "path"]
    assert frames_of(fleet.audit(EKS)) == frames_of(kd.collect(source, context=EKS).audit())
    fields = dd.read_parquet("out/fields").compute()
    assert fields.groupby("context", observed=True).size().to_dict() == {
        name: len(fleet.audit(name).fields) for name in contexts[:2]
    }
    assert len(dd.read_parquet("out/drift").compute()) == 1
    assert "ConfigMap" in fleet._repr_html_()
    with pytest.raises(kd.DriftError, match=r"(?s)dead: Cannot reach.*metadata\.labels\.x"):
        fleet.check()
    with pytest.raises(kd.KdriftError, match="has no audit"):
        fleet.audit("dead")


def test_in_local_processes_and_with_no_stale_files(space, contexts):
    rules = kd.Rules(computed_fields=["metadata.labels.x"])
    kd.fleet(kd.manifests("app.json"), contexts=contexts[:2], out="out", rules=rules, compare="local").check()
    assert len(list((space.folder / "out/fields").iterdir())) == 2
    again = kd.fleet(kd.manifests("absent.json"), contexts=["clean"], out="out")
    assert "absent.json" in again.clusters["error"].iloc[0]
    assert len(list((space.folder / "out/fields").iterdir())) == 1
    assert again.drift.empty


def test_a_dead_worker_is_an_error_row_and_no_credential_travels(space, contexts):
    sent = []

    class Broken:
        def submit(self, function, *arguments):
            sent.append(pickle.dumps((function, arguments)))
            future = Future()
            future.set_exception(MemoryError("killed"))
            return future

    fleet = kd.fleet(kd.manifests("app.json"), contexts=contexts, out="out", executor=Broken())
    assert set(fleet.clusters["error"]) == {"The worker failed: MemoryError: killed"}
    assert space.sandbox.tokens["auditor"].encode() not in b"".join(sent)
