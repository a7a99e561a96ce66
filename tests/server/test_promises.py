"""Two seeded properties: a planted secret is in no output, and a broken audit is never clean with less compared."""

import base64
import contextlib
import json
import random
import re
import textwrap
from types import SimpleNamespace
from urllib.parse import quote

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import APPLY, CLIENT_SIDE, config_map, everything_shown, gizmo, job, merged, obj, workload
from tests.proxy import cut, drop, page, status


def encoded(text):
    return base64.b64encode(text.encode()).decode()


# How a secret becomes known. Each gives the objects that hold it, and may change the plan for the audit.


def in_a_secret(plan, secret):
    spelling = plan.rng.choice([{"stringData": {"k": secret}}, {"data": {"k": encoded(secret)}}])
    plan.deployed.append(obj("Secret", plan.name(), **spelling))


def in_a_line_of_a_secret(plan, secret):
    plan.deployed.append(obj("Secret", plan.name(), stringData={"k": f"first line\n{secret}\nlast line\n"}))


def in_a_secret_that_is_turned_off(plan, secret):
    plan.turned_off.append(obj("Secret", plan.name(), stringData={"k": secret}))


def in_a_secret_that_is_defined_twice(plan, secret):
    name = plan.name()
    plan.overruled.append(obj("Secret", name, stringData={"k": secret}))
    plan.deployed.append(obj("Secret", name, stringData={"k": "other"}))


def in_a_secret_of_a_version_that_is_not_served(plan, secret):
    plan.overruled.append(obj("Secret", plan.name(), "v2", stringData={"k": secret}))


def in_a_secret_that_is_a_hook(plan, secret):
    hook = {"annotations": {"helm.sh/hook": "test"}}
    plan.templates.append(obj("Secret", plan.name(), metadata=hook, stringData={"k": secret}))


def in_a_variable(plan, secret):
    variable = {"name": plan.rng.choice(["DB_PASSWORD", "apiKey", "CHAT_TOKEN"]), "value": secret}
    plan.deployed.append(workload(name=plan.name(), container={"env": [variable]}, replicas=0))


def in_a_url(plan, secret):
    plan.deployed.append(config_map(plan.name(), url=f"redis://:{secret}@cache"))


def in_a_private_key(plan, secret):
    key = f"-----BEGIN PRIVATE KEY-----\n{secret}\n-----END PRIVATE KEY-----\n"
    plan.deployed.append(config_map(plan.name(), pem=key))


def in_a_sensitive_field(plan, secret):
    plan.deployed.append(config_map(plan.name(), marked=f"{secret}\nand a second line"))


def in_a_helm_value_of_an_old_revision(plan, secret):
    plan.old_values[plan.name()] = secret


HOMES = [value for name, value in list(globals().items()) if name.startswith("in_")]
ENCODINGS = [
    str,
    encoded,
    lambda secret: encoded(f"me:{secret}"),
    lambda secret: json.dumps({"nested": json.dumps({"k": secret})}),
    lambda secret: f"https://host/?q={quote(secret, safe='')}",
    lambda secret: textwrap.indent(f"key: |\n  {secret}\n", "    "),
]
PLACES = [
    lambda name, text: config_map(name, copy=text),
    lambda name, text: merged(config_map(name), {"metadata": {"annotations": {"note": text}}}),
    lambda name, text: workload(name=name, container={"args": ["--flag", text]}, replicas=0),
    lambda name, text: merged(job({"command": [text]}, suspend=True), {"metadata": {"name": name}}),
    lambda name, text: gizmo(name, free={"deep": [{"text": text}]}),
]


def plant(space, rng):
    """Returns the secrets and the sources. Each secret is repeated in one object, and in a change to another."""
    numbers = iter(range(1000))
    plan = SimpleNamespace(rng=rng, name=lambda: f"o{next(numbers)}", old_values={})
    plan.deployed, plan.turned_off, plan.overruled, plan.templates, edited = [], [], [], [config_map("chart")], []
    secrets = [f"S{rng.getrandbits(80):020x}{rng.choice(['', '+/=', '-_.'])}" for _ in HOMES]
    for home, secret in zip(HOMES, secrets, strict=True):
        home(plan, secret)
        rng.choice([plan.deployed, plan.templates]).append(
            rng.choice(PLACES)(plan.name(), rng.choice(ENCODINGS)(secret))
        )
        place, name = rng.choice(PLACES), plan.name()
        sides = [place(name, "plain"), place(name, rng.choice(ENCODINGS)(secret))]
        edited.append(rng.sample(sides, 2))
    space.install({"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}})
    space.deploy(*plan.deployed, *(live for live, _ in edited), how=rng.choice([APPLY, CLIENT_SIDE]))
    space.declare(*plan.overruled, *plan.deployed, *(declared for _, declared in edited))
    space.write("off.json", plan.turned_off)
    space.chart("chart", plan.templates)
    space.write("old.json", [plan.old_values])
    space.sh("helm install app ./chart -f old.json; helm upgrade app ./chart --reset-values")
    sources = [
        kd.manifests("app.json"),
        kd.manifests("off.json", enable_resources=False),
        kd.helm(rng.choice(["app", None]), sensitive=list(plan.old_values)),
        kd.last_applied(),
    ]
    return secrets, rng.sample(sources, len(sources))


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_secret_is_in_no_output_or_file(space, capsys, seed):
    rng = random.Random(seed)
    secrets, sources = plant(space, rng)
    audit = kd.collect(*sources, sensitive_fields=["data.marked"], compare=rng.choice(["auto", "local"])).audit()
    assert len(audit.drift) >= len(secrets)
    shown = everything_shown(audit, space.folder)
    for output in ("table", "json"):
        main(["audit", "--snapshot", "shown.kdrift", "-o", output])
        shown += capsys.readouterr().out
    for home, secret in zip(HOMES, secrets, strict=True):
        core = secret[1:21]  # No encoding but base64 changes these characters.
        in_base64 = [encoded(" " * shift + core)[4:-4] for shift in range(3)]
        assert [form for form in (core, *in_base64) if form in shown] == [], home.__name__


FILES = ("app.json", "folder/a.json", "k/kustomization.yaml", "k/b.json", "state.json")
DAMAGES = [
    lambda text, rng: "",
    lambda text, rng: "\n",
    lambda text, rng: text[: rng.randrange(1, len(text) - 1)],
    lambda text, rng: f"# {text}",
    lambda text, rng: text.replace('"items"', '"Items"').replace('"resources"', '"Resources"'),
    lambda text, rng: text.replace('"kind"', '"Kind"').replace('"apiVersion"', '"apiversion"'),
    lambda text, rng: "Error: the render failed\n",
]
FAULTS = [status(401), status(403), status(404), status(429), status(500), status(503), page(200), page(404), drop, cut]


@pytest.fixture
def clean(space, proxy):
    """A clean audit of every kind of source. Each file holds one line, so that cutting it loses part of an object."""
    space.deploy(obj("List", items=[config_map(f"many-{number}") for number in range(7)]))
    space.write("folder/a.json", [config_map("a")])
    space.write("k/b.json", [config_map("b")])
    space.write("k/kustomization.yaml", json.dumps({"resources": ["b.json"], "labels": []}))
    manifest = {"value": merged(config_map("c"), {"metadata": {"namespace": space.name}})}
    resource = {
        "mode": "managed",
        "type": "kubernetes_manifest",
        "name": "c",
        "instances": [{"attributes": {"manifest": manifest}}],
    }
    space.write("state.json", json.dumps({"version": 4, "serial": 1, "resources": [resource]}))
    space.write("recorded.json", [space.install({"n": {"type": "integer"}})(n=1), config_map("d")])
    space.write("c.json", [manifest["value"]])
    space.chart("chart", [config_map("e")])
    space.sh(f"{APPLY} folder -f k/b.json -f c.json; {CLIENT_SIDE} recorded.json; helm install app ./chart")
    sources = [
        kd.manifests("app.json", "folder"),
        kd.kustomize("k"),
        kd.terraform("state.json"),
        kd.helm(),
        kd.last_applied(),
    ]

    def compared():
        """The resources that a clean audit compared, or None if the gate does not pass."""
        with contextlib.suppress(kd.KdriftError):
            audit = kd.collect(*sources).audit()
            audit.check()
            return set(audit.resources.index[audit.resources["status"] == "in-sync"])

    expected = compared()
    assert len(expected) == 13
    return SimpleNamespace(compared=compared, expected=expected)


def test_a_broken_input_is_never_clean_with_less_compared(space, clean):
    rng = random.Random(0)
    for name in FILES:
        file = space.folder / name
        text = file.read_text()
        for number, damage in enumerate(DAMAGES):
            if name == "app.json" and number == 3:
                continue  # A named file that is commented out is the user's choice, and warns.
            file.write_text(damage(text, rng))
            assert clean.compared() in (None, clean.expected), (name, number)
        file.write_text(text)


def test_a_broken_request_is_never_clean_with_less_compared(proxy, clean):
    rng = random.Random(0)
    requests = sorted(set(proxy.seen))
    telling = [line for line in requests if re.search(r"configmaps|secrets|test\.example|GET /apis?(/v1)?$", line)]
    for line in rng.sample(telling, 16) + rng.sample(requests, 4):
        number = rng.randrange(len(FAULTS))
        proxy.faults.clear()
        proxy.inject(f"^{re.escape(line)}$", FAULTS[number])
        assert clean.compared() in (None, clean.expected), (line, number)
