"""The revert script, run by bash against a real server."""

from types import SimpleNamespace

import pytest

import kdrift_nb as kd
from kdrift_nb.model.values import yaml_safe_json
from tests.harness import APPLY, CONTAINER, MAIN, config_map, drift, gizmo, merged, obj, service, workload

HOSTILE = 'it\'s "$(touch owned)" `touch owned`; a/b~c\n# \x1b[31m \\ \u2028'
UNPRINTABLE = "\x1b[2J\t\r\x7f\x85\x9b\u061c\u200d\u202e\u2066\ufeff\U000e0041"


def run(space, script):
    (space.folder / "revert.sh").write_text(script)
    return space.sh("bash revert.sh", check=False)


def objects(version):
    """Version 2 has new values for fields that `tamper` changes."""
    container = {
        "image": f"app:{version}",
        "env": [{"name": name, "value": "1"} for name in "ABC"] + [{"name": "PASS", "value": "kept-secret"}],
        "args": ["a", "b", "c"],
        "livenessProbe": {"tcpSocket": {"port": 1}},
    }
    pod = {"initContainers": [{"name": name, "image": "x"} for name in "pq"]}
    app = workload(container=container, replicas=version, pod=pod)
    return [
        merged(app, {"metadata": {"annotations": {"example.com/a": f"v{version}"}}}),
        service(),
        config_map(only=str(version)),
        gizmo(free={HOSTILE: version, "a~/b": HOSTILE, "shape": {"sides": 3}}, tags=["x", HOSTILE]),
    ]


def tamper(space):
    space.sh("""
        kubectl set image deploy/it main=app:9
        kubectl set env deploy/it B- 'ADDED=$(touch owned)'
        kubectl scale deploy/it --replicas=4
        kubectl annotate deploy/it --overwrite example.com/a=edited example.com/b=added
        kubectl label svc/it by=hand""")
    space.patch(
        "deploy/it",
        [
            {"op": "remove", "path": f"{CONTAINER}/livenessProbe"},
            {"op": "remove", "path": f"{CONTAINER}/args/0"},
            {"op": "add", "path": f"{CONTAINER}/readinessProbe", "value": {"tcpSocket": {"port": 2}}},
            {
                "op": "move",
                "from": "/spec/template/spec/initContainers/1",
                "path": "/spec/template/spec/initContainers/0",
            },
            {"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "debug", "image": "shell"}},
        ],
    )
    space.patch("svc/it", {"spec": {"type": "NodePort", "selector": {"app": "other", "more": "x"}}})
    space.patch("cm/it", {"data": {"only": HOSTILE}})
    space.patch(
        f"gizmos.{space.group}/it",
        {"spec": {"free": {HOSTILE: 5, "a~/b": None, "shape": "round", "$(touch owned)": 1}, "tags": ["y", "x"]}},
    )


@pytest.fixture(scope="module", params=["server", "local"])
def reverted(request, shared_space):
    """A dozen kinds of tampering, the revert script, and then the next deployment."""
    options = {"manager": "ci", "sensitive_fields": [f'{MAIN}.env[name="PASS"].value']}
    steps = SimpleNamespace()
    with shared_space() as space:
        space.install(
            {
                "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                "tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
            }
        )
        space.deploy(*objects(1))
        tamper(space)
        steps.before = space.audit(compare=request.param, **options)
        steps.script = run(space, steps.before.revert_script())
        steps.after = space.audit(**options)
        space.declare(*objects(2))
        steps.next_apply = space.sh(f"{APPLY} app.json", check=False)
        steps.folder = space.folder
    return steps


def test_the_script_succeeds(reverted):
    assert reverted.script.returncode == 0, reverted.script.stderr


def test_a_dozen_kinds_of_tampering_are_put_back(reverted):
    assert len(reverted.before.drift) > 25
    assert drift(reverted.after) == {}


def test_the_script_runs_no_value_as_a_command(reverted):
    assert not (reverted.folder / "owned").exists()


def test_the_next_apply_meets_no_conflict_on_what_was_put_back(reverted):
    assert reverted.next_apply.returncode == 0, reverted.next_apply.stderr


def test_a_script_that_fails_leaves_the_shell_that_it_was_pasted_into(space):
    space.deploy(config_map(a="1"))
    space.patch("cm/it", {"data": {"a": "2"}})
    script = space.audit().revert_script()
    space.patch("cm/it", {"data": {"a": "3"}})
    assert run(space, f'{script}echo "open after $? with [$unset]"').stdout.endswith("open after 1 with []\n")


def test_only_the_chosen_rows_are_put_back(space):
    space.deploy(config_map(a="1", b="1"))
    space.sh("kubectl label cm/it x=1 y=1")
    audit = space.audit()
    assert run(space, audit.revert_script(audit.select(path="metadata.labels.x"))).returncode == 0
    assert list(drift(space.audit())) == ["metadata.labels.y"]


@pytest.mark.parametrize(("first", "then"), [("2", "3"), (None, "3")], ids=["changed again", "added again"])
def test_a_patch_fails_on_an_object_that_has_moved_on(space, first, then):
    space.deploy(config_map("moved", a="1", b="1"), config_map("still", a="1", b="1"))
    for name in ("moved", "still"):
        space.patch(f"cm/{name}", {"data": {"a": first}})
    script = space.audit().revert_script()
    space.patch("cm/moved", {"data": {"a": then}})
    assert run(space, script).returncode == 1
    assert space.audit().drift[["name", "live"]].values.tolist() == [["moved", f'"{then}"']]


def test_what_cannot_be_patched_gets_advice_and_no_command(space):
    sealed = merged(config_map("sealed", a="1"), {"immutable": True})
    space.deploy(
        obj("Secret", stringData={"k": "one"}), config_map("gone"), config_map("moved", a="1"), sealed, how=APPLY
    )
    space.patch("secret/it", {"stringData": {"k": "two"}})
    space.sh("kubectl delete cm gone")
    space.declare(
        obj("Secret", stringData={"k": "one"}),
        config_map("gone"),
        config_map("moved", a="2"),
        merged(sealed, {"data": {"a": "2"}}),
    )
    script = space.audit().revert_script()
    assert "kubectl" not in script
    for advice in ("holds a secret", "is missing", "source has changed", "needs a replacement"):
        assert advice in script


@pytest.fixture(scope="module")
def unprintable(shared_space):
    """Control and bidirectional characters in a value, a key, an object's name and the context."""
    text = f"a{UNPRINTABLE}'b"
    steps = SimpleNamespace()
    with shared_space() as space:
        space.install({"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}})
        role = obj("Role", apiVersion="rbac.authorization.k8s.io/v1")
        role["metadata"] = {"name": text, "labels": {"a": "1"}}
        space.deploy(role, gizmo(free={text: text}), how="kubectl apply -f")
        space.sh("kubectl label role --all --overwrite a=2")
        space.patch(f"gizmos.{space.group}/it", {"spec": {"free": {text: "\u202e\x1b", "\u202e": 1}}})
        config = space.sandbox.config(namespace=space.name)
        config["contexts"][0]["name"] = f"{text}\n"
        kubeconfig = space.folder / "odd.config"
        kubeconfig.write_bytes(yaml_safe_json(config))

        def audit():
            source = kd.manifests(space.folder / "app.json")
            return kd.collect(source, kubeconfig=kubeconfig, context=f"{text}\n").audit()

        steps.before = audit()
        (space.folder / "revert.sh").write_text(steps.before.revert_script(), encoding="utf-8")
        space.sh("LC_ALL=C KUBECONFIG=odd.config bash revert.sh")
        steps.after = audit()
    return steps


def test_the_script_holds_only_printable_characters(unprintable):
    assert [line for line in unprintable.before.revert_script().split("\n") if not line.isprintable()] == []


def test_unprintable_characters_are_put_back_exactly(unprintable):
    assert len(unprintable.before.drift) == 3
    assert unprintable.after.status == "in-sync"
