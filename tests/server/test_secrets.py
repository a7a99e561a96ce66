"""No secret is shown or stored."""

import base64
import json
import random
import traceback
import urllib.parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kdrift_nb as kd
from kdrift_nb.redaction.finder import Finder
from tests.harness import MAIN, config_map, drift, everything_shown, job, obj, row, warned, workload

VARIABLE = 'spec.template.spec.containers[*].env[name="PASS"].value'


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def assert_hidden(space, audit, *secrets):
    shown = everything_shown(audit, space.folder)
    for secret in secrets:
        assert secret not in shown
        assert encoded(secret).rstrip("=") not in shown


@pytest.mark.parametrize("seed", range(6))
def test_a_planted_secret_is_nowhere(space, seed):
    rng = random.Random(seed)
    old, new, named, rotated = (f"S{rng.getrandbits(rng.choice([32, 96])):08x}" for _ in range(4))
    tail = rng.choice(["", '"<&', "\nsecond line", " \u00e9$(x)"])
    form = rng.choice([lambda v: {"stringData": {"k": v}}, lambda v: {"data": {"k": encoded(v)}}])
    uses = [
        f"db://u:{named}{tail}@h",
        encoded(f"u:{named}{tail}"),
        json.dumps({"p": named + tail}),
        urllib.parse.quote(named + tail),
    ]
    objects = [
        obj("Secret", immutable=True, **form(old + tail)),
        job({"env": [{"name": "PASS", "value": named + tail}], "args": rng.sample(uses, 2)}),
        workload(container={"env": [{"name": "PASS", "value": named + tail}]}),
        config_map(**{f"k{n}": use for n, use in enumerate(uses)}),
    ]
    space.deploy(*objects, how=rng.choice(["kubectl apply -f", "kubectl apply --server-side -f"]))
    space.sh(f"kubectl set env deploy/it PASS={rotated}")
    # Both are refused, in messages that repeat the object.
    objects[0] = obj("Secret", immutable=True, **form(new + tail))
    objects[1]["spec"]["template"]["spec"]["containers"][0]["image"] = "app:2"
    space.declare(*objects)
    audit = space.audit(sensitive_fields=[VARIABLE], compare=["auto", "local"][seed % 3 == 2])
    assert drift(audit, "live") == {
        "data.k": "(secret)",
        f'{MAIN}.env[name="PASS"].value': "(secret)",
        f"{MAIN}.image": "app:1",
    }
    assert_hidden(space, audit, old, new, named, rotated)
    with pytest.raises(kd.DriftError) as failure:
        audit.check()
    assert not [secret for secret in (old, new, named, rotated) if secret in str(failure.value)]


def test_a_value_that_the_server_repeats(space):
    space.deploy(obj("Secret", stringData={"pin": "1"}))
    space.declare(obj("Secret", stringData={"pin": 48151}, stringdata={"typo": "misspelled-one"}))
    audit = space.audit()
    assert "expected string" in warned(audit, "dry-run-rejected")[0]["message"]
    assert_hidden(space, audit, "48151", "misspelled-one")


def test_copies_in_annotations_and_other_objects(space):
    copy = {"other.example/original": json.dumps({"data": {"k": "an-older-value"}}), "note": "was hunter22"}
    secret = obj(
        "Secret",
        stringData={"k": "hunter22", "long": "a-long-and-telling-value", "user": "reports"},
        metadata={"annotations": copy},
    )
    space.deploy(secret, config_map(url="x://a-long-and-telling-value@host", app="reports"))
    audit = space.audit()
    assert row(audit, "data.app")["live"] == "reports"
    assert_hidden(space, audit, "an-older-value", "hunter22", "a-long-and-telling-value")


def test_a_sensitive_variable_in_a_list_that_repeats_a_key(space):
    variables = [{"name": "A"}, {"name": "PASS", "value": "tucked-away"}, {"name": "A"}]
    space.deploy(workload(container={"env": variables}), how="kubectl apply -f")
    assert_hidden(space, space.audit(sensitive_fields=[VARIABLE]), "tucked-away")


def test_a_secret_in_a_list_key_keeps_its_manager(space):
    space.deploy(config_map(k="SECRET_NAME"), workload())
    space.sh("kubectl set env deploy/it SECRET_NAME=1")
    audit = space.audit(sensitive_fields=["data.k"])
    assert drift(audit, "manager") == {f"{MAIN}.env[0].name": "kubectl-set", f"{MAIN}.env[0].value": "kubectl-set"}
    assert audit.snapshot.audit(audit.suggest_rules()).drift.empty
    assert_hidden(space, audit, "SECRET_NAME")


def test_a_short_value_is_hidden_only_whole(space):
    space.deploy(config_map(pin="it", same="it", longer="with it", empty="", blank=""))
    audit = space.audit(sensitive_fields=["data.pin", "data.empty"])
    paths = ("data.pin", "data.same", "data.longer", "data.blank", "metadata.name")
    assert [row(audit, path)["live"] for path in paths] == ["(secret)", "(secret)", "with it", "", "it"]


def test_hidden_quantities_still_compare(space):
    space.deploy(workload(container={"resources": {"limits": {"cpu": 0.5}}}))
    audit = space.audit(sensitive_fields=[f"{MAIN}.resources"], compare="local")
    assert [row(audit, f"{MAIN}.resources.limits.cpu")[key] for key in ("change", "live")] == ["same", "(secret)"]


def test_a_sensitive_path_that_matches_nothing_warns(space):
    space.deploy(config_map(a="1"))
    assert "data.b" in warned(space.audit(sensitive_fields=["data.b"]), "unused-rule")[0]["message"]


def test_digests_agree_only_under_one_key(space):
    space.deploy(obj("Secret", stringData={"k": "v"}))
    one, two, three, four = (space.audit(digest_key=key).snapshot._lines for key in ("my key", "my key", None, None))
    assert one == two
    assert three != four
    assert "my key" not in everything_shown(space.audit(digest_key="my key"), space.folder)


@pytest.mark.parametrize(
    "value", ["*hush-hush", '"hush-hush', "!!binary hush-hush\u00e9", "{hush-hush: [}", '"\\qhush-hush"']
)
def test_no_parse_error_quotes_the_file(space, value):
    space.write("bad.yaml", f"apiVersion: v1\nkind: Secret\nstringData:\n  k: {value}\n")
    with pytest.raises(kd.KdriftError, match=r"bad\.yaml, line 4") as failure:
        kd.collect(kd.manifests("bad.yaml"))
    assert "hush" not in "".join(traceback.format_exception(failure.value))


@given(st.text(min_size=6, max_size=40).filter(str.strip), st.text(max_size=20), st.text(max_size=20))
def test_a_value_is_found_inside_text_and_base64(secret, before, after):
    finder, text = Finder([secret]), before + secret + after
    for form in (text, encoded(text)):
        assert finder.is_in(form)
        assert finder.may_be_in(json.dumps({"k": form}, ensure_ascii=False).encode())
        assert finder.scrub(form) != form
