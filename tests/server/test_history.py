import pytest

import kdrift_nb as kd
from tests.harness import config_map, obj


def states(before, after):
    return {
        f"{resource.rpartition('/')[2]} {path}": state
        for (resource, path), state in kd.changes(before, after)["state"].items()
    }


def test_states(space):
    space.deploy(config_map(a="0", b="0", c="0", d="0"), config_map("doomed", a="0", b="0"))
    space.patch("cm/it", {"data": {"a": "1", "b": "1", "c": "1"}})
    space.patch("cm/doomed", {"data": {"a": "1"}})
    before = space.audit()
    space.patch("cm/it", {"data": {"a": "0", "b": "2", "d": "1"}})
    space.sh("kubectl delete cm doomed")
    after, blind = space.audit(), space.audit(kubeconfig=space.kubeconfig("viewer"))
    assert states(before, after) == {
        "it data.a": "resolved",
        "it data.b": "changed",
        "it data.c": "persists",
        "it data.d": "appeared",
        "doomed .": "appeared",
        "doomed data.a": "changed",
    }
    assert kd.changes(before, after).loc[
        (f"configmap/{space.name}/it", "data.a"), ["live_before", "live_after"]
    ].tolist() == ['"1"', '"0"']
    assert set(states(before, blind).values()) == set(states(blind, after).values()) == {"unknown"}
    assert set(kd.timeline([before, after, blind])["state"]) == {"unknown"}


def test_secrets_compare_only_under_one_key(space):
    space.deploy(obj("Secret", stringData={"k": "zero"}))
    space.patch("secret/it", {"stringData": {"k": "one"}})
    first, again, other = space.audit(digest_key="k"), space.audit(digest_key="k"), space.audit()
    space.patch("secret/it", {"stringData": {"k": "two"}})
    assert [states(first, audit)["it data.k"] for audit in (again, other, space.audit(digest_key="k"))] == [
        "persists",
        "unknown",
        "changed",
    ]


def test_timeline():
    deployed, hotfixed, drifted = (kd.demo(stage).audit() for stage in ("deployed", "hotfixed", "drifted"))
    timeline = kd.timeline([drifted, deployed, hotfixed])
    banner = timeline.loc[("configmap/shop/settings", "data.banner")]
    assert (banner["first_seen"], banner["last_seen"], banner["state"]) == (
        *[hotfixed.snapshot.taken_at] * 2,
        "resolved",
    )
    assert timeline.loc["deployment.apps/mail/mailer", "last_seen"].tolist() == [drifted.snapshot.taken_at]
    assert "Drifted fields over time" in timeline._repr_html_()
    assert kd.timeline([deployed]).empty
    assert kd.changes(deployed, deployed).empty
    with pytest.raises(kd.KdriftError, match="Expected an Audit"):
        kd.changes(kd.demo(), drifted)
