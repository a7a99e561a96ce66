"""No secret is shown or stored."""

import base64
import json
import random
import subprocess
import sys
import urllib.parse
import zipfile
from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from tests.harness import MAIN, config_map, drift, everything_shown, gizmo, job, merged, obj, row, warned, workload
from tests.proxy import status
from tests.secret_forms import FORMS, HUSH, TEXTS

VARIABLE = 'spec.template.spec.containers[*].env[name="PASS"].value'


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def assert_hidden(space, audit, *secrets):
    shown = everything_shown(audit, space.folder)
    for secret in secrets:
        assert secret not in shown
        assert encoded(secret).rstrip("=") not in shown


def plant_secrets(space, seed):
    """Deploys secrets in random spellings, then changes them in the cluster and in the source. Returns them."""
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
    return [old, new, named, rotated]


@pytest.fixture(scope="module", params=list(enumerate(["auto", "auto", "local"] * 2)), ids=str)
def planted(request, shared_space):
    seed, compare = request.param
    with shared_space() as space:
        secrets = plant_secrets(space, seed)
        audit = space.audit(sensitive_fields=[VARIABLE], compare=compare)
    return SimpleNamespace(space=space, audit=audit, secrets=secrets)


def test_a_changed_secret_is_still_drift(planted):
    assert drift(planted.audit, "live") == {
        "data.k": "(secret)",
        f'{MAIN}.env[name="PASS"].value': "(secret)",
        f"{MAIN}.image": "app:1",
    }


def test_a_planted_secret_is_in_no_output(planted):
    assert_hidden(planted.space, planted.audit, *planted.secrets)


def test_a_planted_secret_is_not_in_the_failed_check(planted):
    with pytest.raises(kd.DriftError) as failure:
        planted.audit.check()
    assert not [secret for secret in planted.secrets if secret in str(failure.value)]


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


def saved_resources(space, digest_key):
    space.audit(digest_key=digest_key).snapshot.save("saved.kdrift")
    with zipfile.ZipFile("saved.kdrift") as archive:
        return archive.read("resources.jsonl")


def test_digests_agree_under_one_key(space):
    space.deploy(obj("Secret", stringData={"k": "v"}))
    assert saved_resources(space, "my key") == saved_resources(space, "my key")


def test_two_looks_of_one_process_compare(space):
    space.deploy(obj("Secret", stringData={"k": "v"}))
    space.patch("secret/it", {"stringData": {"k": "edited"}})
    assert kd.changes(space.audit(), space.audit())["state"].tolist() == ["persists"]


def test_another_process_has_another_key(space):
    space.deploy(obj("Secret", stringData={"k": "v"}))
    subprocess.run([sys.executable, "-m", "kdrift_nb", "audit", "-f", "app.json", "--save", "other.kdrift"], check=True)
    with zipfile.ZipFile("other.kdrift") as archive:
        assert archive.read("resources.jsonl") != saved_resources(space, None)


@pytest.mark.parametrize("compare", ["auto", "local"])
def test_hiding_an_image_does_not_make_its_pull_policy_drift(space, compare):
    secret = obj("Secret", stringData={"server": "registry.shop.example"})
    space.deploy(secret, workload(container={"image": "registry.shop.example/app"}), how="kubectl apply -f")
    audit = space.audit(compare=compare)
    assert (row(audit, f"{MAIN}.image")["live"], audit.status) == ("(secret)", "in-sync")


def test_the_base64_of_a_binary_value_is_hidden_elsewhere(space):
    material = base64.b64encode(b"\xff\xfe" + bytes(range(20))).decode()
    space.deploy(obj("Secret", data={"k": material}), config_map(copy=material))
    assert_hidden(space, space.audit(), material)


def test_the_values_of_a_secret_that_an_upgrade_drops_are_hidden_elsewhere(space):
    copies = config_map(deployed="the-deployed-value-0123", live="the-rotated-value-4567")
    space.chart("chart", [obj("Secret", stringData={"k": "the-deployed-value-0123"}), copies])
    space.chart("next", [copies])
    space.sh("helm install app ./chart")
    space.patch("secret/it", {"stringData": {"k": "the-rotated-value-4567"}})
    assert_hidden(space, kd.collect(kd.helm("app", chart="next")).audit(), *copies["data"].values())


def test_the_live_value_of_a_secret_in_error_is_hidden_elsewhere(space, proxy):
    space.deploy(obj("Secret", stringData={"k": "v"}), config_map(copy="a-rotated-value-0123"))
    space.patch("secret/it", {"stringData": {"k": "a-rotated-value-0123"}})
    proxy.inject("PATCH .*/secrets/", status(503))
    audit = space.audit()
    assert audit.status == "error"
    assert_hidden(space, audit, "a-rotated-value-0123")


def test_a_server_does_not_repeat_a_variable_that_is_named_as_a_secret(space):
    space.deploy(job({"env": [{"name": "DB_PASSWORD", "value": "hunter22"}]}))
    space.declare(job({"env": [{"name": "DB_PASSWORD", "value": "hunter33"}]}))
    audit = space.audit()
    assert len(audit.replacements) == 1
    assert_hidden(space, audit, "hunter22", "hunter33")


def test_the_digest_key_is_in_no_output(space):
    space.deploy(obj("Secret", stringData={"k": "v"}))
    assert "my key" not in everything_shown(space.audit(digest_key="my key"), space.folder)


def test_no_ordinary_form_is_in_any_output(space):
    space.install({"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}})
    objects = [
        gizmo(f"form-{number}", free=body["spec"])
        if body["kind"] == "Gizmo"
        else merged(body, {"metadata": {"name": f"form-{number}"}})
        for number, (name, body) in enumerate(FORMS.items())
        if name not in TEXTS
    ]
    objects.append(config_map("files", **{f"file{n}": f"{text}\nport: 80\n" for n, text in enumerate(TEXTS.values())}))
    space.deploy(*objects, how="kubectl apply -f")
    assert space.audit().status == "in-sync"
    space.write("app.json", (space.folder / "app.json").read_text().replace(HUSH, "Hush8y52r"))
    audit = space.audit()
    assert len(audit.drift) == len(objects) - 1 + len(TEXTS)
    assert row(audit, "data.file0")["declared"] == "db:\n  password: (secret, changed)\nport: 80\n"
    assert_hidden(space, audit, HUSH, "Hush8y52r")


def test_the_audits_own_credentials_are_hidden_where_an_object_repeats_them(space):
    token, key = space.sandbox.tokens["auditor"], "the key to the digests"
    space.deploy(config_map(note=f"it was {token}", memo=f"use\n{key}\nnow", other="readable"))
    audit = space.audit(digest_key=key)
    assert [row(audit, f"data.{name}")["live"] for name in ("memo", "other")] == ["use\n(secret)\nnow", "readable"]
    assert_hidden(space, audit, token, key)
