"""Lists with no keys are aligned by content."""

from itertools import zip_longest

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kdrift_nb as kd
from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.analysis.json_patch import edits_for, patched
from kdrift_nb.schema.lists import align
from tests.harness import MAIN, drift, workload
from tests.unit.handmade import node_of, record_of, snapshot_of

lists = st.lists(st.sampled_from("abcd"), min_size=1, max_size=7)


def record_with(declared, live):
    return record_of(workload(container={"args": declared}), workload(container={"args": live}))


@pytest.mark.parametrize(
    ("declared", "live", "paths"),
    [
        ("ab", "ba", ["[0]", "[1]"]),
        ("abc", "ac", ["[1]"]),
        ("abc", "zabc", ["[+0]"]),
        ("abc", "zabcy", ["[+0]", "[4]"]),
        ("abcd", "axcd", ["[1]"]),
    ],
)
def test_the_paths_of_the_rows(declared, live, paths):
    audit = snapshot_of(record_with(list(declared), list(live))).audit()
    assert sorted(drift(audit)) == [f"{MAIN}.args{path}" for path in paths]


def test_one_element_removed_from_a_long_list_is_one_row():
    items = [str(number) for number in range(3000)]
    assert list(drift(snapshot_of(record_with(items, items[:7] + items[8:])).audit())) == [f"{MAIN}.args[7]"]


def test_a_default_in_the_live_elements_does_not_spoil_the_alignment():
    declared = [{"port": number} for number in range(1, 5)]
    live = [port | {"protocol": "TCP"} for port in declared[1:]]
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "it"}}
    port = node_of(policy).at("spec").at("ingress").item().at("ports").item()
    assert align(declared, live, port) == [(0, None), (1, 0), (2, 1), (3, 2)]


@given(lists, lists)
def test_the_edits_of_all_rows_give_the_source(declared, live):
    record = record_with(declared, live)
    preview = preview_apply(record, node_of(record.declared))
    assert patched(preview.subject, record.live, edits_for(preview, preview.writes)) == record.declared


@given(lists, lists)
def test_aligning_gives_unique_paths_and_never_more_rows(declared, live):
    record = record_with(declared, live)
    preview = preview_apply(record, node_of(record.declared))
    paths = [finding.leaf.trail.text for finding in preview.findings]
    assert len(set(paths)) == len(paths)
    assert len(preview.writes) <= sum(one != other for one, other in zip_longest(declared, live))


@pytest.mark.parametrize("view", [repr, kd.Audit.to_markdown, kd.Audit.to_html])
def test_views_put_the_second_element_before_the_tenth(view):
    items = [str(number) for number in range(12)]
    text = view(
        snapshot_of(record_with(items, [item + "x" if item in ("2", "10") else item for item in items])).audit()
    )
    assert text.index("args[2]") < text.index("args[10]")
