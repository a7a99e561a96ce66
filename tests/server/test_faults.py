"""A server that throttles, drops connections and changes under the reader."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

import kdrift_nb as kd
from kdrift_nb.cluster import access
from tests.harness import config_map, drift, frames_of, row, service, verdicts
from tests.proxy import after, cut, cut_with_no_length, drop, page, silence, status

TRANSIENT = [status(429), status(500), page(502), status(503), status(504), drop, cut, cut_with_no_length]


@pytest.fixture
def shop(space):
    """Enough ConfigMaps for a LIST, and Services for GETs. One of each has drifted, and one is missing."""
    space.deploy(*(config_map(f"c{n}", a="1", b="1") for n in range(8)), service("s0"), service("s1"))
    space.sh("kubectl label cm/c0 svc/s0 x=y; kubectl delete cm/c1")
    return space


@pytest.mark.parametrize("seed", range(6))
def test_transient_faults_change_nothing(shop, proxy, seed):
    quiet, tries = frames_of(shop.audit()), Counter()

    def sometimes(request):
        line = f"{request.command} {request.path}"
        tries[line] += 1
        rng = random.Random(f"{seed} {line} {tries[line]}")
        if tries[line] < 5 and rng.random() < 0.6:
            fault = rng.choice(TRANSIENT)
            fault(request)
        else:
            request.forward()

    proxy.inject(".", sometimes)
    assert frames_of(shop.audit()) == quiet
    assert max(tries.values()) > 2


@pytest.mark.parametrize("seed", range(8))
def test_under_a_lasting_fault_nothing_unread_is_in_sync(shop, proxy, seed):
    rng = random.Random(seed)
    pattern, hit = rng.choice(
        [
            ("^GET .*/configmaps", [f"c{n}" for n in range(8)]),
            ("^GET .*/services/s1", ["s1"]),
            ("^PATCH .*/c2", ["c2"]),
            ("^PATCH .*/services", ["s0", "s1"]),
        ]
    )
    quiet = verdicts(shop.audit())
    choices = list(TRANSIENT)
    if pattern.startswith("^GET"):
        choices += [page(404), status(403)]
    proxy.inject(pattern, rng.choice(choices))
    assert verdicts(shop.audit()) == quiet | dict.fromkeys(hit, ("error", "unknown"))


def test_a_failing_request_is_tried_five_times(space, proxy):
    space.deploy(config_map())
    proxy.inject("^PATCH", status(503))
    assert "failed 5 times: HTTP 503" in space.audit().resources["error"].iloc[0]
    assert proxy.count("^PATCH") == 5


def test_an_object_that_does_not_fit_its_schema_is_tried_once(space, proxy):
    space.deploy(config_map())
    space.declare(config_map(number=1))
    space.audit()
    assert proxy.count("^PATCH .*force") == 1


def test_retry_after_is_honoured(space, proxy, monkeypatch):
    space.deploy(config_map())
    pauses, wait = [], threading.Event.wait
    monkeypatch.setattr(
        threading.Event,
        "wait",
        lambda self, timeout=None: pauses.append(timeout) if timeout == 7 else wait(self, timeout),
    )
    proxy.inject("^PATCH", status(429, headers={"Retry-After": "7"}), times=2)
    space.audit().check()
    assert pauses == [7, 7]


def test_a_silent_server_times_out_and_is_asked_again(space, proxy):
    space.deploy(config_map())
    proxy.inject("^PATCH", silence, times=1)
    assert verdicts(space.audit(timeout=2, compare="server")) == {"it": ("in-sync", "none")}


def test_an_expired_list_starts_again(shop, proxy, monkeypatch):
    quiet = frames_of(shop.audit())
    monkeypatch.setattr(access, "PAGE", 3)
    proxy.inject("continue=", status(410, reason="Expired"), times=2)
    assert frames_of(shop.audit()) == quiet
    assert proxy.count(r"configmaps\?limit=3$") == 3


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("annotate cm/it x=1 --field-manager=bot", ("in-sync", "none")),
        ("label cm/it x=1", ("drifted", "none")),
        ("delete cm/it", ("missing", "create")),
    ],
)
def test_an_object_that_changes_before_its_dry_run_is_read_again(space, proxy, command, expected):
    space.deploy(config_map(a="1"))
    proxy.inject("^PATCH", after(lambda: space.sh(f"kubectl {command}")), times=1)
    assert verdicts(space.audit()) == {"it": expected}


def test_an_object_that_appears_before_its_dry_run(space, proxy):
    space.declare(config_map(a="1"))
    proxy.inject("^PATCH", after(lambda: space.deploy(config_map(a="2"))), times=1)
    assert row(space.audit(), "data.a")["live"] == '"2"'


def test_a_busy_status_is_no_error(space, proxy):
    space.deploy(service(type="LoadBalancer"))

    def touch(request):
        body = {"status": {"loadBalancer": {"ingress": [{"hostname": f"h{len(proxy.seen)}.test"}]}}}
        space.sandbox.request(
            "PATCH", f"/api/v1/namespaces/{space.name}/services/it/status", body, "application/merge-patch+json"
        )
        request.forward()

    proxy.inject("/services/it", touch)
    assert verdicts(space.audit()) == {"it": ("in-sync", "none")}


def test_a_webhook_that_is_down_is_a_refusal(shop, proxy):
    proxy.inject("^PATCH .*/s0", status(500, 'Internal error occurred: failed calling webhook "x"'))
    audit = shop.audit()
    assert verdicts(audit)["s0"] == ("drifted", "unknown")
    assert "metadata.labels.x" in drift(audit)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (status(401), "rejected the credentials"),
        (page(200), "not JSON"),
        (drop, "Cannot reach the cluster"),
        (status(503), "Cannot reach"),
    ],
)
@pytest.mark.parametrize("midway", [False, True])
def test_a_cluster_that_is_lost_ends_the_audit(shop, proxy, fault, words, midway):
    proxy.inject("^PATCH" if midway else ".", after(lambda: proxy.inject(".", fault), fault), times=1)
    with pytest.raises(kd.KdriftError, match=words):
        shop.audit()


@pytest.mark.parametrize(
    "pattern", [" /apis/{group}", " /openapi/v3/apis/{group}", "^GET .*/gizmos", "^PATCH .*/gizmos"]
)
def test_one_groups_401_makes_only_its_resources_errors(space, proxy, pattern):
    space.deploy(space.install({})("gizmo"), config_map())
    proxy.inject(pattern.format(group=space.group), status(401))
    assert verdicts(space.audit()) == {"gizmo": ("error", "unknown"), "it": ("in-sync", "none")}


def test_credentials_that_lapse_at_a_groups_request_end_the_audit(space, proxy):
    space.deploy(space.install({})())
    proxy.inject("/gizmos", after(lambda: proxy.inject(".", status(401)), status(401)), times=1)
    with pytest.raises(kd.KdriftError, match="rejected the credentials"):
        space.audit()


def test_a_redirect_is_not_followed(space, proxy):
    space.deploy(config_map())
    proxy.inject("/configmaps/it", status(307, headers={"Location": f"{proxy.url}/elsewhere"}))
    assert verdicts(space.audit())["it"][0] == "error"
    assert not proxy.count("elsewhere")


def test_an_error_that_repeats_the_token_does_not_show_it(space, proxy):
    space.deploy(config_map())
    proxy.inject("/configmaps/it", lambda request: status(400, f"bad {request.headers['Authorization']}")(request))
    assert space.audit().resources["error"].iloc[0].endswith("bad Bearer (secret)")


def test_a_kind_that_keeps_failing_is_given_up(space, proxy):
    space.declare(*(config_map(f"c{n}") for n in range(100)))
    proxy.inject("^PATCH", status(503))
    assert set(space.audit(concurrency=4).resources["status"]) == {"error"}
    assert proxy.count("^PATCH") < 5 * 30


def test_an_object_nested_too_deep_is_an_error(space, proxy):
    space.deploy(config_map("deep"), config_map("fine"))
    body = json.dumps(config_map("deep")).replace("{}", '{"a":' * 300 + "1" + "}" * 300).encode()
    proxy.inject("/configmaps/deep", lambda request: request.answer(200, body, {}))
    audit = space.audit(compare="local")
    assert verdicts(audit) == {"deep": ("error", "unknown"), "fine": ("in-sync", "none")}


@pytest.mark.parametrize("fault", [silence, status(429, headers={"Retry-After": "50"})], ids=["waiting", "pausing"])
def test_an_interrupt_stops_the_threads(shop, proxy, fault):
    def interrupt():
        time.sleep(0.2)  # The other threads start their requests in this time.
        os.kill(os.getpid(), signal.SIGINT)

    proxy.inject("^PATCH .*/c3", after(interrupt, fault), times=1)
    proxy.inject("^PATCH", fault)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
    with pytest.raises(KeyboardInterrupt):
        shop.audit()
    workers = [thread for thread in threading.enumerate() if thread.name.startswith("kdrift")]
    for worker in workers:
        worker.join(1)
    assert not any(worker.is_alive() for worker in workers)
