"""A server that is starting, and lists its API groups without the CRDs."""

import json

import pytest

import kdrift_nb as kd
from tests.harness import config_map, obj, verdicts
from tests.proxy import page, status

STARTING = b"[+]ping ok\n[-]poststarthook/crd-informer-synced failed: reason withheld\nreadyz check failed\n"


def starting(request):
    request.answer(500, STARTING, {"Content-Type": "text/plain"})


def test_a_server_that_stays_not_ready_ends_the_audit(space, proxy):
    space.deploy(config_map())
    proxy.inject("/readyz", starting)
    with pytest.raises(kd.KdriftError, match=r"is not ready.*poststarthook/crd-informer-synced"):
        space.audit()


def test_discovery_waits_until_the_server_is_ready(space, proxy):
    space.deploy(config_map())
    proxy.inject("/readyz", starting, times=2)
    space.audit().check()
    assert proxy.seen[1:5] == ["GET /readyz"] * 3 + ["GET /apis"]


@pytest.mark.parametrize("fault", [status(401), status(403), page(404), page(200)])
def test_a_gateway_that_hides_readyz_does_not_end_the_audit(space, proxy, fault):
    space.deploy(config_map())
    proxy.inject("/readyz", fault)
    space.audit().check()


@pytest.fixture
def unlisted(space, proxy):
    """A custom resource has drifted, and /apis leaves its group out."""
    space.deploy(space.install({"size": {"type": "integer"}})(size=1))
    space.patch(f"gizmos.{space.group}/it", {"spec": {"size": 2}})
    listing = space.sandbox.request("GET", "/apis")
    listing["groups"] = [group for group in listing["groups"] if group["name"] != space.group]
    proxy.inject("^GET /apis$", lambda request: request.answer(200, json.dumps(listing).encode(), {}))
    return space


def test_a_group_that_is_not_listed_is_asked_for(unlisted):
    assert verdicts(unlisted.audit()) == {"it": ("drifted", "update")}


def test_a_group_that_is_not_listed_tells_its_other_versions(unlisted):
    unlisted.declare(obj("Gizmo", api=f"{unlisted.group}/v2"))
    assert "It serves" in unlisted.audit().resources["error"].iloc[0]


@pytest.mark.parametrize("fault", [status(503), status(403)])
def test_only_a_404_shows_that_a_group_is_absent(unlisted, proxy, fault):
    proxy.inject(f" /apis/{unlisted.group}", fault)
    assert verdicts(unlisted.audit()) == {"it": ("error", "unknown")}


def test_an_absent_group_is_asked_for_once(space, proxy):
    space.declare(*(obj("Gizmo", f"g{n}", f"{space.group}/v1") for n in range(3)))
    assert set(space.audit().resources["status"]) == {"missing"}
    assert proxy.count(space.group) == 2


def test_an_impossible_group_is_not_put_in_a_url(space, proxy):
    space.declare(obj("Gizmo", api="odd.test?x=/v1"))
    space.audit()
    assert not proxy.count("odd")
