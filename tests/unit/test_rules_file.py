"""`Rules` as a value, and its file."""

import dataclasses
import pickle

import pytest

import kdrift_nb as kd
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.rules.entries import IgnoreEntry


def example():
    entry = {"paths": "spec", "name": "y", "namespace": "1e3", "reason": "caf\u00e9: it's\n\x85 #1"}
    return kd.Rules(['a["b c"]'], [entry], ["on"], "all")


def test_ignore_reads_as_plain_dicts_with_lists():
    rules = kd.Rules(ignore=[{"paths": "spec", "namespace": "", "reason": None}])
    assert rules.ignore == ({"namespace": "", "paths": ["spec"]},)


def test_entries_are_typed():
    rules = kd.Rules(ignore={"kind": "Job", "managers": ["a", "b"]})
    assert rules.entries == (IgnoreEntry(kind="Job", managers=("a", "b")),)


@pytest.mark.parametrize(
    ("entry", "is_selected"),
    [
        (IgnoreEntry(), True),
        (IgnoreEntry(kind="deployment", namespace="s*", name="web"), True),
        (IgnoreEntry(kind="Deployment.apps"), True),
        (IgnoreEntry(kind="Deployment.other.example"), False),
        (IgnoreEntry(namespace=""), False),
        (IgnoreEntry(name="Web"), False),
    ],
)
def test_which_entries_select_a_resource(entry, is_selected):
    assert entry.selects(Ref(Gvk("apps", "v1", "Deployment"), "shop", "web")) == is_selected


def test_editing_an_entry_does_not_change_the_rules():
    rules = example()
    rules.ignore[0]["paths"].append("metadata")
    rules.ignore[0]["name"] = "*"
    assert rules == example()


def test_ignore_cannot_be_assigned():
    with pytest.raises(dataclasses.FrozenInstanceError):
        example().ignore = ()


def test_equal_rules_hash_alike():
    assert len({example(), example(), kd.Rules(example().computed_fields)}) == 2


def test_the_repr_shows_the_arguments():
    assert repr(kd.Rules(ignore=[{"paths": ["a"]}])) == (
        "Rules(computed_fields=(), ignore=({'paths': ['a']},), people=(), subresources='controllers', controllers=())"
    )


def test_rules_survive_pickling():
    assert pickle.loads(pickle.dumps(example())) == example()


def test_a_sum_has_each_rule_once():
    assert example() + kd.Rules(["d"]) + example() == example() + kd.Rules(['a["b c"]', "d"])


@pytest.mark.parametrize("rules", [example(), kd.Rules()])
def test_rules_survive_a_file(tmp_path, rules):
    rules.to_file(tmp_path / "rules.yaml")
    assert kd.Rules.from_file(tmp_path / "rules.yaml") == rules


def test_the_documents_of_a_file_add_up(tmp_path):
    (tmp_path / "rules.yaml").write_text("people: [a]\n---\npeople: [b]\n")
    assert kd.Rules.from_file(tmp_path / "rules.yaml").people == ("a", "b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("people: [a]\nignored: []", "line 2: .*Did you mean 'ignore'"),
        ("ignore:\n- name: a\n- name: b\n  path: [c]", "line 3: Ignore entry 2 has the unknown key 'path'"),
        ("computed_fields:\n- a\n- a[", "line 3: Malformed path"),
        ("ignore:\n- name: a\n  name: b", "line 3: this key is given twice"),
        ("ignore:\n- reason: none", "would hide everything"),
        ("ignore:\n- {name: a, paths: }", "paths is empty"),
        ("ignore:\n- name: 12", "Put it in quotes"),
        ("subresources: some", "'controllers' or 'all'"),
        ("- a", "Rules are a map"),
    ],
)
def test_a_broken_rules_file(tmp_path, text, words):
    (tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(kd.KdriftError, match=f"rules.yaml, .*{words}"):
        kd.Rules.from_file(tmp_path / "rules.yaml")


def test_controllers_add_up_and_survive_a_file(tmp_path):
    (kd.Rules(controllers="a-*") + kd.Rules(controllers=["b", "a-*"])).to_file(tmp_path / "rules.yaml")
    assert kd.Rules.from_file(tmp_path / "rules.yaml").controllers == ("a-*", "b")
