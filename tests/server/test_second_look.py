"""A second look gives the frames of a full audit, and sends only the dry-runs that may come out otherwise."""

import json
import random
import zipfile

import pytest

import kdrift_nb as kd
from kdrift_nb.cli import main
from tests.harness import (
    APPLY,
    CLIENT_SIDE,
    config_map,
    crd,
    frames_of,
    merged,
    obj,
    records,
    service,
    warned,
    workload,
)

ADMISSION = "admissionregistration.k8s.io/v1"
RBAC = "rbac.authorization.k8s.io"
SECRET = obj("Secret", "key", stringData={"token": "pear-valley-3318"})
HERE = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}}}


def look(previous=None, **options):
    return kd.collect(kd.manifests("app.json"), previous=previous, **options)


def reused(snapshot):
    return {row["name"] for row in records(snapshot.audit().resources) if row["basis"] == "reused"}


def but_for_basis(snapshot):
    frames = frames_of(snapshot.audit())
    return frames | {"resources": [row | {"basis": row["basis"] == "local"} for row in frames["resources"]]}


class World:
    """Objects, their sources, a CRD, a policy and a user, each with random edits."""

    def __init__(self, space, rng, how):
        self.space, self.rng, self.how = space, rng, how
        gizmo = space.install({"size": {"type": "integer"}})
        role = obj("Role", "role", f"{RBAC}/v1", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])
        self.objects = [
            config_map("map", a="1"),
            SECRET,
            workload(name="web"),
            service("front"),
            gizmo("thing", size=1),
            role,
        ]
        self.objects.append(config_map("copy", of="pear-valley-3318"))
        space.deploy(*self.objects, how=how)
        space.provide(config_map("limits", label="none"))
        space.sh("kubectl create clusterrolebinding $NS --clusterrole=$NS --user=viewer")
        space.sh("kubectl create rolebinding it --role=it --user=viewer")
        self.restore_permissions()

    def restore_permissions(self):
        self.change_permissions(["patch", "create"])
        self.show_settings(["admissionregistration.k8s.io"])

    def edits(self):
        """Every kind of edit, in a random order."""
        edits = [self.edit_object, self.edit_source] * 2 + [self.redeploy, self.delete, self.change_crd]
        edits += [self.change_policy, self.change_parameter, self.label_namespace] * 2
        edits += [self.change_permissions, self.show_settings]
        return self.rng.sample(edits, len(edits))

    def _change_to(self, body):
        number = self.rng.randint(2, 4)
        content = {
            "ConfigMap": {"data": {"a": str(number)}},
            "Secret": {"stringData": {"token": f"pear-valley-000{number}"}},
            "Deployment": {"spec": {"replicas": number}},
            "Service": {"spec": {"selector": {"app": f"v{number}"}}},
            "Gizmo": {"spec": {"size": number}},
            "Role": {"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]},
        }
        return self.rng.choice([content[body["kind"]], {"metadata": {"labels": {"tier": str(number)}}}])

    def _target(self, body):
        group = body["apiVersion"].rpartition("/")[0]
        return f"{body['kind']}{'.' * bool(group)}{group}/{body['metadata']['name']}"

    def edit_object(self):
        body = self.rng.choice(self.objects)
        self.space.write("patch.json", [self._change_to(body)])
        self.space.sh(f"kubectl patch {self._target(body)} --type=merge --patch-file=patch.json", check=False)

    def edit_source(self):
        position = self.rng.randrange(len(self.objects))
        self.objects[position] = merged(self.objects[position], self._change_to(self.objects[position]))
        self.space.declare(*self.objects)

    def redeploy(self):
        self.space.sh(f"{self.how} app.json", check=False)

    def delete(self):
        self.space.sh(f"kubectl delete {self._target(self.rng.choice(self.objects))} --ignore-not-found")

    def change_crd(self):
        size, colour = {"type": "integer", "maximum": self.rng.randint(1, 4)}, f"c{self.rng.random()}"
        self.space.provide(crd(self.space.group, {"size": size, "colour": {"type": "string", "default": colour}}))
        self.space.wait(f"kubectl get --raw /openapi/v3/apis/{self.space.group}/v1 | grep -qF {colour}")

    def change_policy(self):
        """It does not wait for the policy to take effect. An audit that can see it does."""
        checks = [
            f"object.kind != '{self.rng.choice(self.objects)['kind']}'",
            "object.metadata.name != params.data.label",
            "!('frozen' in namespaceObject.metadata.labels) || object.kind != 'Service'",
            "request.userInfo.username != 'auditor' || object.kind != 'Secret'",
        ]
        expression = " && ".join(f"({check})" for check in checks)
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["*"]}
        policy = {
            "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
            "matchConstraints": {"resourceRules": [rule | {"scope": "Namespaced"}], **HERE},
            "validations": [{"expression": f"request.userInfo.username == 'admin' || {expression}"}],
        }
        parameter = {"name": "limits", "namespace": "$NS", "parameterNotFoundAction": "Allow"}
        binding = {"policyName": "$NS", "validationActions": ["Deny"], "paramRef": parameter}
        self.space.provide(
            obj("ValidatingAdmissionPolicy", "$NS", ADMISSION, spec=policy),
            obj("ValidatingAdmissionPolicyBinding", "$NS", ADMISSION, spec=binding),
        )

    def change_parameter(self):
        self.space.provide(config_map("limits", label=self.rng.choice(self.objects)["metadata"]["name"]))

    def label_namespace(self):
        self.space.sh("kubectl label namespace $NS frozen=yes || kubectl label namespace $NS frozen-")

    def change_permissions(self, verbs=None):
        verbs = ["get", "list", *(verbs or self.rng.sample(["create", "escalate"], 1))]
        self.space.provide(
            obj("Role", "it", f"{RBAC}/v1", rules=[{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}])
        )

    def show_settings(self, groups=()):
        rule = {"apiGroups": ["", "apiregistration.k8s.io", *groups], "resources": ["*"], "verbs": ["get", "list"]}
        self.space.provide(obj("ClusterRole", "$NS", f"{RBAC}/v1", rules=[rule]))


@pytest.mark.parametrize("seed", range(4))
def test_after_random_edits_a_second_look_gives_the_frames_of_a_full_audit(space, seed):
    rng = random.Random(seed)
    world = World(space, rng, [f"{APPLY.removesuffix(' -f')} --force-conflicts -f", CLIENT_SIDE][seed % 2])
    try:
        viewer, auditor, count = space.kubeconfig("viewer"), space.kubeconfig("auditor"), 0
        previous = look(kubeconfig=viewer)
        for edit in world.edits():
            edit()
            second = look(previous, kubeconfig=viewer)
            assert but_for_basis(second) == but_for_basis(look(kubeconfig=viewer)), edit.__name__
            count += len(reused(second))
            if edit in (world.change_permissions, world.show_settings):
                world.restore_permissions()
            else:
                previous = second
        assert but_for_basis(look(previous, kubeconfig=auditor)) == but_for_basis(look(kubeconfig=auditor))
        assert count >= 10
    finally:
        space.sh("kubectl delete --ignore-not-found clusterrolebinding/$NS validatingadmissionpolicybinding/$NS")


def test_a_policys_parameter_its_namespace_and_a_crd_each_end_the_reuse(space):
    world = World(space, random.Random(1), APPLY)
    try:
        world.change_policy()
        previous = look()
        for edit, name in [
            (lambda: space.provide(config_map("limits", label="copy")), "copy"),
            (world.label_namespace, "front"),
            (world.change_crd, "thing"),
        ]:
            assert name in reused(look(previous))
            edit()
            previous = look(previous)
            assert name not in reused(previous)
    finally:
        space.sh("kubectl delete clusterrolebinding/$NS validatingadmissionpolicybinding/$NS")


@pytest.mark.parametrize("how", [APPLY, CLIENT_SIDE])
def test_only_what_has_changed_gets_a_dry_run(space, how):
    space.deploy(
        SECRET, workload(name="web"), *(config_map(name, a="1") for name in ("old", "new", "changed")), how=how
    )
    space.patch("configmap/old", {"data": {"a": "2"}})
    space.wait("kubectl get deployment/web -o yaml | grep -q deployment.kubernetes.io/revision")
    first = look()
    space.patch("configmap/new", {"data": {"a": "2"}})
    space.declare(
        SECRET, workload(name="web"), config_map("old", a="1"), config_map("new", a="1"), config_map("changed")
    )
    space.patch("deployment/web --subresource=status", {"status": {"collisionCount": 7}})
    space.forget_requests()
    second = look(first)
    assert reused(second) == {"key", "web", "old"}
    assert len([line for line in space.requests() if line.startswith("patch")]) == 2
    assert reused(look(second)) == {"key", "web", "old", "new", "changed"}
    assert reused(look(second, compare="local")) == reused(look(look(compare="local"))) == set()


def test_from_a_file_an_object_with_a_secret_needs_the_digest_key(space):
    space.deploy(SECRET, config_map("plain"), config_map("copy", of="pear-valley-3318"))
    look(digest_key="one").save("first.kdrift")
    assert reused(look("first.kdrift", digest_key="one")) == {"key", "plain", "copy"}
    assert reused(look("first.kdrift", digest_key="two")) == {"plain"}
    look(digest_key="two").save("other.kdrift")
    one, two = (json.loads(zipfile.ZipFile(name).read("dry-runs.json")) for name in ("first.kdrift", "other.kdrift"))
    assert [left == right for left, right in zip(one, two, strict=True)] == [False, True, False]


def test_what_a_webhook_decides_is_never_reused(space):
    space.deploy(config_map("map"), service("front"))
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    hook = {
        "name": "hook.test.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [rule],
        **HERE,
    }
    # It is never called, which an audit does not work out.
    hook |= {
        "clientConfig": {"service": {"name": "it", "namespace": "$NS"}},
        "matchConditions": [{"name": "no", "expression": "false"}],
    }
    space.provide(obj("ValidatingWebhookConfiguration", "$NS", ADMISSION, webhooks=[hook]))
    assert reused(look(look())) == {"front"}


def test_a_user_who_cannot_read_the_admission_settings_reuses_nothing(space):
    space.deploy(config_map())
    user = space.allow("get,patch", "configmaps")
    assert reused(look(look(kubeconfig=user), kubeconfig=user)) == set()


def test_the_command_the_explorer_and_a_fleet_take_a_second_look(space, capsys):
    space.deploy(config_map())
    command = ["audit", "-f", "app.json", "--previous", "last.kdrift", "--save", "last.kdrift"]
    assert main(command) == 0
    assert "There is no last.kdrift" in capsys.readouterr().err
    assert main(command) == 0
    assert reused(kd.load("last.kdrift")) == {"it"}

    explorer = space.audit().explore()
    explorer._audit_again()
    assert reused(explorer.audit.snapshot) == {"it"}

    def fleet(previous):
        return kd.fleet(kd.manifests("app.json"), contexts=["sandbox"], out="out", previous=previous)

    first = fleet("out")
    assert reused(first.audit("sandbox").snapshot) == set()
    for previous in ("out", first):
        assert reused(fleet(previous).audit("sandbox").snapshot) == {"it"}


def test_an_audit_stands_for_its_snapshot(space):
    space.deploy(config_map(a="1"))
    assert reused(look(look().audit())) == {"it"}


def test_a_priority_class_is_refused_once_another_has_become_the_default(space):
    def priority_class(name, **more):
        return obj("PriorityClass", f"$NS-{name}", "scheduling.k8s.io/v1", value=0, **more)

    space.deploy(priority_class("ours"))
    space.declare(priority_class("ours", globalDefault=True))
    first = look()
    assert not warned(first.audit(), "dry-run-rejected")
    try:
        space.provide(priority_class("rival", globalDefault=True))
        space.wait("! kubectl apply --server-side --field-manager=ci --dry-run=server -f app.json")
        second = look(first)
        assert "already marked as default" in warned(second.audit(), "dry-run-rejected")[0]["message"]
        assert but_for_basis(second) == but_for_basis(look())
    finally:
        space.sh("kubectl delete priorityclass $NS-ours $NS-rival")


def test_a_policy_is_refused_once_the_user_may_not_read_its_parameters(space):
    def allow(*resources):
        rules = [
            {"apiGroups": ["admissionregistration.k8s.io", "apiregistration.k8s.io"], "resources": ["*"]},
            {"apiGroups": [""], "resources": ["namespaces", *resources]},
        ]
        rules = [rule | {"verbs": ["get", "list", "patch"]} for rule in rules]
        space.provide(obj("ClusterRole", "$NS", f"{RBAC}/v1", rules=rules))

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]}
    policy = obj("ValidatingAdmissionPolicy", "$NS", ADMISSION, spec=spec)
    space.deploy(policy)
    space.declare(merged(policy, {"spec": {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}}))
    allow("configmaps")
    space.sh("kubectl create clusterrolebinding $NS --clusterrole=$NS --user=viewer")
    try:
        space.wait("kubectl auth can-i get configmaps --as=viewer")
        viewer = space.kubeconfig("viewer")
        first = look(kubeconfig=viewer)
        allow()
        space.wait("! kubectl auth can-i get configmaps --as=viewer")
        full = but_for_basis(look(kubeconfig=viewer))
        assert but_for_basis(look(first, kubeconfig=viewer)) == full != but_for_basis(first)
    finally:
        space.sh("kubectl delete clusterrolebinding/$NS validatingadmissionpolicy/$NS")


def test_a_change_of_owners_is_never_reused(space):
    space.deploy(config_map("owned"), config_map("plain"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "plain", "uid": "1"}
    space.declare(merged(config_map("owned"), {"metadata": {"ownerReferences": [owner]}}), config_map("plain", a="1"))
    assert reused(look(look())) == {"plain"}
