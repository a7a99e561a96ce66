"""`kd.compare` on two namespaces of a real server."""

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import APPLY, MAIN, config_map, obj, records, service, workload


@pytest.fixture
def both(space):
    """Deploys to this namespace and to a second one, and gives the source of each."""
    space.sh("kubectl create namespace $NS-prod")

    def deploy(left, right):
        for name, objects in ((space.name, left), (f"{space.name}-prod", right)):
            space.write(f"{name}.json", objects)
            space.sh(f"{APPLY} {name}.json -n {name}")
        return [kd.manifests(f"{name}.json", namespace=name) for name in (space.name, f"{space.name}-prod")]

    return deploy


def compared(space, left, right):
    frame = kd.compare(left, right, namespaces={space.name: f"{space.name}-prod"})
    rows = records(frame)
    assert {row["resource"].split("/")[1] for row in rows} <= {space.name}
    return {
        (row["resource"].rpartition("/")[2], row["path"]): (row["left"], row["right"], row["change"]) for row in rows
    }


def test_allocated_values_marks_spellings_and_controllers_are_left_out(space, both):
    def app(cpu, namespace, *ports):
        subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
        container = {"resources": {"limits": {"cpu": cpu}}, "ports": [{"containerPort": port} for port in ports]}
        binding = obj("RoleBinding", api="rbac.authorization.k8s.io/v1", subjects=subjects, roleRef=role)
        return [workload(container=container), service(type="NodePort"), binding]

    sources = both(app("1", "$NS", 80, 81), app("1000m", "$NS-prod", 81, 80))
    space.sh("kubectl rollout restart deploy/it; kubectl annotate svc/it a=b --field-manager=some-controller")
    assert compared(space, *map(kd.collect, sources)) == {}


def test_what_differs_in_one_snapshot_of_both(space, both):
    def app(image, names):
        return workload(container={"image": image, "env": [{"name": name, "value": "v"} for name in names]})

    snapshot = kd.collect(*both([app("app:2", "AB"), config_map("new")], [app("app:1", "BA"), config_map("old")]))
    assert compared(space, snapshot, snapshot) == {
        ("it", f"{MAIN}.image"): ("app:2", "app:1", "changed"),
        ("it", f"{MAIN}.env"): ('["A","B"]', '["B","A"]', "changed"),
        ("new", "."): ("(present)", None, "only-left"),
        ("old", "."): (None, "(present)", "only-right"),
    }


def test_a_hand_edit_shows_though_a_rule_accepts_it(space, both):
    left, right = both([config_map(a="1")], [config_map(a="1")])
    space.patch("cm/it", {"data": {"b": "x"}})
    audit = kd.collect(left).audit(kd.Rules(ignore=[{"kind": "ConfigMap"}]))
    assert compared(space, audit, kd.collect(right)) == {("it", "data.b"): ("x", None, "only-left")}


@pytest.mark.parametrize(
    ("key", "expected"), [("one key", {"b": "changed"}), ("another", {"a": "unknown", "b": "unknown"})]
)
def test_secrets_compare_only_under_one_key(space, both, key, expected):
    left, right = both(*([obj("Secret", stringData={"a": "same", "b": value})] for value in ("left", "right")))
    found = compared(space, kd.collect(left, digest_key="one key"), kd.collect(right, digest_key=key))
    assert found == {("it", f"data.{name}"): ("(secret)", "(secret)", change) for name, change in expected.items()}


def test_what_could_not_be_read_is_unknown(space, both):
    left, right = both([config_map(a="1")], [config_map(a="1")])
    unread = kd.collect(right, kubeconfig=space.kubeconfig("viewer"))
    assert compared(space, kd.collect(left), unread) == {("it", "."): ("(present)", "(not read)", "unknown")}


def test_a_stray_is_on_one_side_only_if_the_other_has_an_inventory(space, both):
    left, right = both([config_map(a="1")], [config_map(a="1")])
    space.sh("kubectl create configmap stray")
    ours = kd.collect(left, kd.inventory())
    assert compared(space, ours, kd.collect(right))["stray", "."][2] == "unknown"
    assert compared(space, ours, kd.collect(right, kd.inventory(f"{space.name}-prod")))["stray", "."][2] == "only-left"


def test_the_command(space, both, capsys):
    kd.collect(*both([config_map(a="<img>")], [config_map(a="2x")])).save("it")
    assert main(["compare", "it", "it"]) == 0
    assert main(["compare", "it", "it", "-n", f"{space.name}={space.name}-prod", "--html", "it.html"]) == 1
    assert "data.a: <img> -> 2x" in capsys.readouterr().out
    assert "&lt;img&gt;" in (space.folder / "it.html").read_text()
    assert main(["compare", "it", "it", "-n", f"{space.name}=mistyped"]) == 2
