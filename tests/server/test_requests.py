"""How many requests an audit makes."""

import contextlib
import re
from collections import Counter

import pytest

import kdrift_nb as kd
from benchmarks import workload
from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space, obj
from tests.proxy import Proxy

CONDITIONS = re.compile("admissionregistration|apiregistration|selfsubjectreviews")


def purpose(line):
    """What a request is for. It is None for discovery, schemas, the cluster's identity and a dry-run's conditions."""
    if "dryRun=All" in line:
        return "dry-run"
    if CONDITIONS.search(line):
        return None
    if "openapi" in line or line.endswith("/kube-system") or not re.search(r"/v1/\w", line):
        return None
    if "limit=" not in line:
        return "get"
    if re.search(r"/namespaces/[\w-]+/", line):
        return "namespace list"
    return "cluster list"


class FilledCluster:
    """600 objects of the benchmark's workload, behind a proxy that counts requests."""

    def __init__(self, sandbox, proxy, folder):
        self.proxy = proxy
        self.tampered = sorted(str(workload.ref(body)) for body in workload.fill(sandbox, folder / "all", 600))
        self.space = Space(sandbox, "counted", folder)
        self.kubeconfig = self.space.kubeconfig("auditor", cluster={"server": proxy.url})

    def audit(self, path):
        self.proxy.seen.clear()
        return kd.collect(kd.manifests(self.space.folder / path), kubeconfig=self.kubeconfig).audit()

    def requests(self):
        """The requests of the latest audit."""
        return Counter(purpose(line) for line in self.proxy.seen if purpose(line))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Sandbox(controllers=False) as sandbox, contextlib.closing(Proxy(sandbox)) as proxy:
        yield FilledCluster(sandbox, proxy, tmp_path_factory.mktemp("requests"))


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr("kdrift_nb.cluster.access.PAGE", 20)


def test_paged_lists_find_every_drifted_object(cluster):
    assert sorted(cluster.audit("all").resources.query("status != 'in-sync'").index) == cluster.tampered


def test_objects_in_many_namespaces_are_listed_across_the_cluster(cluster):
    cluster.audit("all")
    assert cluster.requests() == {"dry-run": 600, "cluster list": 5 * 6 + 5}


def test_objects_in_one_namespace_are_listed_there(cluster):
    cluster.audit("all/bench-0003")
    assert cluster.requests() == {"dry-run": 50, "namespace list": 5, "get": 5}


def test_only_the_group_versions_in_use_are_discovered(cluster):
    cluster.space.declare(obj("Deployment", api="apps/v1"))
    cluster.audit("app.json")
    asked = [line for line in cluster.proxy.seen if re.fullmatch(r"GET /(version|readyz|apis?(/[^/]+){0,2})", line)]
    asked = [line for line in asked if not CONDITIONS.search(line)]
    assert asked == ["GET /version", "GET /readyz", "GET /apis", "GET /apis/apps/v1"]


def test_the_conditions_of_a_second_look_cost_the_same_for_any_number_of_objects(cluster):
    cluster.audit("all")
    assert len([line for line in cluster.proxy.seen if CONDITIONS.search(line)]) == 8


def test_a_few_objects_are_read_one_by_one(cluster):
    cluster.audit("all/bench-0003/ledger.yaml")
    assert cluster.requests() == {"dry-run": 5, "get": 5}


def test_a_list_stops_after_one_page_if_few_of_its_objects_are_wanted(cluster):
    """Six of 108 ConfigMaps are declared."""
    namespaces = [f"bench-{number:04}" for number in range(6, 12)]
    cluster.space.declare(*(obj("ConfigMap", "stock", metadata={"namespace": name}, data={}) for name in namespaces))
    cluster.audit("app.json")
    assert cluster.requests() == {"dry-run": 6, "cluster list": 1, "get": 6}
