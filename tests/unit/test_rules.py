import pytest
import yaml

import kdrift_nb as kd
from tests.harness import warned

MEMORY = ("deployment.apps/mail/mailer", 'spec.template.spec.containers[name="mailer"].resources.limits.memory')
IMAGE = ("deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].image')


def quieted(demo, **rules):
    return set(demo.drift.index) - set(demo.snapshot.audit(kd.Rules(**rules)).drift.index)


def test_a_computed_field_covers_one_element_and_nothing_beside_it(demo):
    assert quieted(demo, computed_fields=['spec.template.spec.containers[0].resources.limits["memory"]']) == {MEMORY}
    assert quieted(demo, computed_fields=['spec.template.spec.containers[0].resources.limits["cpu"]']) == set()
    assert quieted(demo, computed_fields="spec.template.spec.containers[*].image") == {IMAGE}


def test_all_that_an_entry_has_must_match(demo):
    assert quieted(demo, ignore=[{"kind": "deployment", "namespace": "m*", "managers": ["kubectl-*"]}]) == {MEMORY}
    assert quieted(demo, ignore=[{"kind": "Deployment.apps", "name": "web", "paths": [IMAGE[1]]}]) == {IMAGE}
    assert quieted(demo, ignore=[{"name": "web", "paths": [IMAGE[1]], "managers": ["somebody"]}]) == set()


def test_unused_rules_warn(demo):
    rules = kd.Rules(["spec.replicas", "spec.replica"], [{"name": "web", "paths": ["spec", "spce"]}, {"kind": "Job"}])
    messages = [warning["message"] for warning in warned(demo.snapshot.audit(rules), "unused-rule")]
    assert [word for word in ("spec.replica ", "spce", "Job") if any(word in message for message in messages)] == [
        "spec.replica ",
        "spce",
        "Job",
    ]
    assert len(messages) == 3


def test_accepting_everything_passes_the_check(demo):
    audit = demo.snapshot.audit(demo.suggest_rules())
    audit.check()
    assert audit.resources["action"].equals(demo.resources["action"])


def test_rows_may_be_given_in_several_forms(demo):
    frame = demo.drift.loc[[IMAGE]]
    forms = [
        frame,
        frame.index,
        frame.reset_index(),
        frame.iloc[0],
        IMAGE,
        [IMAGE],
        demo.drift["live"].eq(frame["live"].iloc[0]).fillna(False),
    ]
    assert {repr(demo.suggest_rules(form)) for form in forms} == {repr(demo.suggest_rules([IMAGE]))}
    with pytest.raises(kd.KdriftError, match="both levels"):
        demo.suggest_rules(demo.drift.loc[IMAGE[0]])


def test_rules_add_and_survive_a_file(tmp_path):
    one = kd.Rules(['a["b c"]'], [{"name": "y", "namespace": "1e3", "reason": "caf\u00e9: it's\n\x85 #1"}], ["on"])
    total = one + kd.Rules(["d"], subresources="all") + one
    assert (total.computed_fields, len(total.ignore), total.subresources) == (('a["b c"]', "d"), 1, "all")
    for rules in (total, kd.Rules()):
        rules.to_file(tmp_path / "rules.yaml")
        assert kd.Rules.from_file(tmp_path / "rules.yaml") == rules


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


def exported(demo, tool, **rules):
    text = demo.snapshot.audit(kd.Rules(**rules)).export_rules(tool)
    comments = "\n".join(line for line in text.splitlines() if line.lstrip().startswith("#"))
    return text if tool == "terraform" else yaml.safe_load(text), comments


ENTRY = {"kind": "deployment", "name": "w*", "paths": [IMAGE[1], 'metadata.labels["a/b~"]'], "reason": "two\nlines"}


def test_export_for_argo_cd(demo):
    found, comments = exported(demo, "argocd", ignore=[ENTRY, {"managers": ["hpa"]}])
    assert found["ignoreDifferences"] == [
        {
            "group": "apps",
            "kind": "Deployment",
            "namespace": "shop",
            "name": "web",
            "jsonPointers": ["/metadata/labels/a~1b~0"],
            "jqPathExpressions": ['.spec.template.spec.containers[]? | select(.name == "web") | .image'],
        },
        {"group": "*", "kind": "*", "managedFieldsManagers": ["hpa"]},
    ]
    assert "takes no globs" in comments


def test_export_for_flux(demo):
    found, comments = exported(demo, "flux", ignore=[ENTRY, {"kind": "Secret"}])
    assert found["driftDetection"]["ignore"] == [
        {"paths": ["/metadata/labels/a~1b~0"], "target": {"group": "apps", "kind": "Deployment", "name": "w.*"}},
        {
            "paths": ["/spec/template/spec/containers/0/image"],
            "target": {"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web"},
        },
        {"paths": [""], "target": {"group": "^$", "kind": "Secret"}},
    ]
    assert "by position" in comments


def test_export_for_terraform(demo):
    text, comments = exported(demo, "terraform", computed_fields=[MEMORY[1], 'data["${x}"]'])
    assert "# For deployment.apps/mail/mailer\ncomputed_fields = [\n" in text
    assert '  "spec.template.spec.containers[0].resources.limits[\\"memory\\"]",\n]' in text
    assert '"data[\\"$${x}\\"]"' in text
    assert "provider 3.1 drops a single map element" in comments


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_no_export_widens_in_silence(demo, tool):
    found, comments = exported(
        demo, tool, ignore=[{"paths": [IMAGE[1]], "managers": ["bot"]}], people=["me"], subresources="all"
    )
    assert "image" not in "".join(line for line in str(found).splitlines() if not line.startswith("#"))
    assert comments.count("Not exported") == 3
    found, comments = exported(demo, tool, ignore=demo.suggest_rules([IMAGE]).ignore)
    assert "image" in str(found)
    assert "Wider than the rule for Deployment web" in comments
