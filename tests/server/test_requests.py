"""How many requests an audit makes."""

import re
from collections import Counter

import kdrift_nb as kd
from benchmarks import workload
from kdrift_nb.cluster.transport import Transport
from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space, config_map
from tests.proxy import Proxy


def test_the_transport_has_no_way_to_write():
    public = {name for name in vars(Transport) if not name.startswith("_")}
    assert public == {"get", "version", "may", "close", "dry_run_apply", "dry_run_patch", "dry_run_create"}


def test_many_objects_are_listed_and_few_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("kdrift_nb.cluster.objects.PAGE", 20)
    with Sandbox(controllers=False) as sandbox:
        tampered = workload.fill(sandbox, tmp_path / "all", 600)
        space, proxy = Space(sandbox, "counted", tmp_path), Proxy(sandbox)
        config = space.kubeconfig("auditor", cluster={"server": proxy.url})

        def requests(*paths):
            proxy.seen.clear()
            audit = kd.collect(kd.manifests(*paths), kubeconfig=config).audit()
            kinds = (
                "dry-run"
                if "dryRun=All" in line
                else "other"
                if not re.search(r"/v1/\w", line) or "openapi" in line
                else "get"
                if "limit=" not in line
                else "namespace list"
                if re.search(r"/namespaces/[\w-]+/", line)
                else "cluster list"
                for line in proxy.seen
            )
            return audit, Counter(kind for kind in kinds if kind != "other")

        audit, counts = requests(tmp_path / "all")
        assert sorted(audit.resources.query("status != 'in-sync'").index) == tampered
        assert counts == {"dry-run": 600, "cluster list": 5 * 6 + 5}
        assert requests(tmp_path / "all/bench-0003/ledger.yaml")[1] == {"dry-run": 5, "get": 5}
        assert requests(tmp_path / "all/bench-0003")[1] == {"dry-run": 50, "namespace list": 5, "get": 5}
        # Six of 108 ConfigMaps: one page shows that a LIST is not worth it.
        space.declare(
            *(config_map("stock") | {"metadata": {"name": "stock", "namespace": f"bench-{n:04}"}} for n in range(6, 12))
        )
        assert requests(tmp_path / "app.json")[1] == {"dry-run": 6, "cluster list": 1, "get": 6}
        proxy.close()
