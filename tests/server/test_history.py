import pytest

import kdrift_nb as kd
from tests.harness import config_map, obj


def states(before, after):
    return {
        f"{resource.rpartition('/')[2]} {path}": state
        for (resource, path), state in kd.changes(before, after)["state"].items()
    }


@pytest.fixture
def audits(space):
    """Before and after a round of edits by hand."""
    space.deploy(config_map(a="0", b="0", c="0", d="0"), config_map("doomed", a="0", b="0"))
    space.patch("cm/it", {"data": {"a": "1", "b": "1", "c": "1"}})
    space.patch("cm/doomed", {"data": {"a": "1"}})
    before = space.audit()
    space.patch("cm/it", {"data": {"a": "0", "b": "2", "d": "1"}})
    space.sh("kubectl delete cm doomed")
    return before, space.audit()


def test_states(audits):
    assert states(*audits) == {
        "it data.a": "resolved",
        "it data.b": "changed",
        "it data.c": "persists",
        "it data.d": "appeared",
        "doomed .": "appeared",
        "doomed data.a": "changed",
    }


def test_a_change_has_both_live_values(space, audits):
    row = kd.changes(*audits).loc[(f"configmap/{space.name}/it", "data.a")]
    assert (row["live_before"], row["live_after"]) == ('"1"', '"0"')


def test_what_one_audit_could_not_read_is_unknown(space, audits):
    before, after = audits
    unreadable = space.audit(kubeconfig=space.kubeconfig("viewer"))
    assert set(states(before, unreadable).values()) == {"unknown"}
    assert set(states(unreadable, after).values()) == {"unknown"}
    assert set(kd.timeline([before, after, unreadable])["state"]) == {"unknown"}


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
