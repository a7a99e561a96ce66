import pytest
import yaml

import kdrift_nb as kd

MEMORY = ("deployment.apps/mail/mailer", 'spec.template.spec.containers[name="mailer"].resources.limits.memory')
IMAGE = ("deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].image')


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
    text, _ = exported(demo, "terraform", computed_fields=[MEMORY[1], 'data["${x}"]'])
    assert "# For deployment.apps/mail/mailer\ncomputed_fields = [\n" in text
    assert '  "spec.template.spec.containers[0].resources.limits[\\"memory\\"]",\n]' in text


def test_terraform_keeps_a_path_that_no_manifest_has_yet(demo):
    text, _ = exported(demo, "terraform", computed_fields=["metadata.labels.later"])
    heading = "# For any manifest that comes to have these fields"
    assert f'{heading}\ncomputed_fields = [\n  "metadata.labels[\\"later\\"]",\n]' in text


def test_terraform_interpolation_is_escaped(demo):
    text, _ = exported(demo, "terraform", computed_fields=['data["${x}"]'])
    assert '"data[\\"$${x}\\"]"' in text


def test_terraform_warns_of_the_dropped_map_element(demo):
    _, comments = exported(demo, "terraform", computed_fields=[MEMORY[1]])
    assert "provider 3.1 drops a single map element" in comments


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_what_a_tool_cannot_express_is_left_out_with_a_comment(demo, tool):
    entry = {"paths": [IMAGE[1]], "managers": ["bot"]}
    found, comments = exported(demo, tool, ignore=[entry], people=["me"], subresources="all")
    assert "image" not in "".join(line for line in str(found).splitlines() if not line.startswith("#"))
    assert comments.count("Not exported") == 3


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_a_rule_that_comes_out_wider_says_so(demo, tool):
    found, comments = exported(demo, tool, ignore=demo.suggest_rules([IMAGE]).ignore)
    assert "image" in str(found)
    assert "Wider than the rule for Deployment web" in comments


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_an_export_says_that_it_cannot_pin_or_expire(demo, tool):
    _, comments = exported(demo, tool, ignore=demo.suggest_rules([IMAGE], expires="2999-01-01").ignore)
    assert ("cannot pin a value" in comments, "nothing expires" in comments) == (True, True)


def test_an_unknown_tool_is_refused(demo):
    with pytest.raises(kd.KdriftError, match="not for 'kapp'"):
        demo.export_rules("kapp")


ONE_OBJECT = {"kind": "Deployment", "name": "web", "paths": [IMAGE[1]]}


def settings(found):
    return "".join(line for line in str(found).splitlines() if not line.startswith("#"))


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
@pytest.mark.parametrize(
    ("keys", "words"),
    [({"value": ""}, "one value"), ({"change": "extra"}, 'change "extra"'), ({"expires": "2201-02-03"}, "2201-02-03")],
)
def test_a_condition_that_is_lost_is_marked_as_wider(demo, tool, keys, words):
    found, comments = exported(demo, tool, ignore=[ONE_OBJECT | keys])
    assert "image" in settings(found)
    assert any(line.startswith("# Wider") and words in line for line in comments.splitlines())


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
@pytest.mark.parametrize(
    "entry",
    [
        ONE_OBJECT | {"expires": "2001-02-03"},
        ONE_OBJECT | {"paths": ["."], "change": "missing"},
        ONE_OBJECT | {"name": "*", "value": "a"},
        {"managers": ["bot"], "value": "a"},
    ],
)
def test_an_expired_entry_or_a_wide_pinned_one_is_left_out(demo, tool, entry):
    found, comments = exported(demo, tool, ignore=[entry])
    assert settings(found) == settings(exported(demo, tool)[0])
    assert "Not exported" in comments


@pytest.mark.parametrize("tool", ["terraform", "argocd", "flux"])
def test_an_export_does_not_repeat_a_value(demo, tool):
    entries = [ONE_OBJECT | {"value": "hunter2", "expires": "2201-02-03"}, {"value": "hunter2"}]
    assert "hunter2" not in str(exported(demo, tool, ignore=entries))
