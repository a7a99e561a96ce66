"""Random changes of several objects at once. The real deployer and the real garbage collector are the judges."""

import base64
import hashlib
import random
import time

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import wait_for
from tests.harness import config_map, crd, merged, obj, records
from tests.histories.trial import Deployer, without_noise

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
_FIRST = ("CustomResourceDefinition", "Namespace")
_QUIET_SECONDS = 3


def key_of(body):
    group = body["apiVersion"].rpartition("/")[0]
    kind = ".".join(filter(None, (body["kind"].lower(), group)))
    return "/".join(filter(None, (kind, body["metadata"].get("namespace"), body["metadata"]["name"])))


def collection_of(body):
    version, namespace = body["apiVersion"], body["metadata"].get("namespace")
    prefix = "/api/v1" if version == "v1" else f"/apis/{version}"
    return f"{prefix}{f'/namespaces/{namespace}' if namespace else ''}/{body['kind'].lower()}s"


def url_of(body):
    return f"{collection_of(body)}/{body['metadata']['name']}"


def labelled(body, value):
    return merged(body, {"metadata": {"labels": {"round": value}}})


class History:
    """Objects that are deployed, made by hand and then declared, and which of them own which."""

    def __init__(self, space, deployer, seed):
        self.rng, self.name, self.space = random.Random(f"cascade {deployer} {seed}"), f"c{seed}x", space
        self.deployed, self.by_hand, self.declared, self.owners = [], [], [], []
        self.story = self.rng.choices([self.owners_and_dependants, self.a_namespace, self.a_kind], [5, 2, 2])[0]
        self.story()

    @property
    def objects(self):
        return {key_of(body): body for body in (*self.deployed, *self.by_hand, *self.declared)}

    def plain(self, number, namespace):
        name = f"{self.name}{number}"
        choices = [config_map(name, a="1"), obj("ServiceAccount", name), obj("PersistentVolumeClaim", name, spec=CLAIM)]
        return merged(self.rng.choice(choices), {"metadata": {"namespace": namespace}})

    def add(self, body, fates=("by hand", "kept", "changed", "dropped", "dropped", "new")):
        fate = self.rng.choice(fates)
        if fate != "new":
            (self.by_hand if fate == "by hand" else self.deployed).append(labelled(body, "1"))
        if fate in ("kept", "changed", "new"):
            self.declared.append(labelled(body, "2" if fate == "changed" else "1"))
        return fate

    def tie(self, bodies):
        """Each may be owned by one or two of those before it."""
        for position, body in enumerate(bodies):
            if owners := self.rng.sample(bodies[:position], min(position, self.rng.choice([0, 1, 1, 1, 2]))):
                self.owners.append((body, owners))

    def owners_and_dependants(self):
        bodies = [self.plain(number, self.space.name) for number in range(self.rng.randint(2, 6))]
        self.tie([body for body in bodies if self.add(body) != "new"])

    def a_namespace(self):
        namespace = f"{self.space.name}-{self.name}"
        fate = self.add(obj("Namespace", namespace), ("kept", "dropped", "dropped", "new"))
        fates = {"new": ("new",), "dropped": ("by hand", "kept", "changed", "dropped")}
        bodies = [self.plain(number, namespace) for number in range(self.rng.randint(0, 4))]
        self.tie(
            [body for body in bodies if (self.add(body, fates[fate]) if fate in fates else self.add(body)) != "new"]
        )

    def a_kind(self):
        group = f"{self.name}.{self.space.group}"
        old = {"mode": {"type": "string", "enum": ["a"]}}
        new = {"mode": {"type": "string", "enum": ["a", "b"]}, "size": {"type": "integer"}}
        is_dropped = self.rng.random() < 0.5
        self.deployed.append(crd(group, old))
        self.declared += [] if is_dropped else [crd(group, new)]
        for number in range(self.rng.randint(0, 3)):
            body = obj("Gizmo", f"{self.name}{number}", f"{group}/v1", metadata={"namespace": self.space.name})
            fate = self.add(
                body | {"spec": {"mode": "a"}}, ("by hand", "kept", "dropped", *(() if is_dropped else ("new",)))
            )
            if fate in ("kept", "new") and not is_dropped:
                self.declared[-1]["spec"] |= self.rng.choice([{}, {"mode": "b"}, {"size": 2}])


class Pruner(Deployer):
    """kubectl deletes only in an ApplySet, and one that spans namespaces needs a parent of a custom kind."""

    def __init__(self, space, name, release):
        super().__init__(space, name, release)
        self.anchor = merged(config_map(release), {"metadata": {"namespace": space.name}})
        if self.is_helm:
            return
        names = {"kind": "Set", "plural": "sets"}
        metadata = {"name": f"sets.{space.group}", "labels": {"applyset.kubernetes.io/is-parent-type": "true"}}
        space.provide(crd(space.group, {}, scope="Cluster", names=names) | {"metadata": metadata})
        wait_for(lambda: space.direct.serves(f"{space.group}/v1", "Set"), "the kind Set")
        digest = hashlib.sha256(f"{release}..Set.{space.group}".encode()).digest()
        label = {"applyset.kubernetes.io/id": f"applyset-{base64.urlsafe_b64encode(digest).decode().rstrip('=')}-v1"}
        notes = {"applyset.kubernetes.io/tooling": "kubectl/v1", "applyset.kubernetes.io/contains-group-kinds": ""}
        parent = obj("Set", release, f"{space.group}/v1", metadata={"labels": label, "annotations": notes})
        space.sandbox.request("POST", collection_of(parent), parent)
        self.flags = f"--prune --applyset=sets.{space.group}/{release}"
        space.env["KUBECTL_APPLYSET"] = "true"

    def declare(self, objects):
        super().declare([self.anchor, *sorted(objects, key=lambda body: body["kind"] not in _FIRST)])


def _read(sandbox, bodies):
    """None for an object that is absent or on its way out."""
    found = {}
    for key, body in bodies.items():
        try:
            live = sandbox.request("GET", url_of(body))
        except kd.KdriftError:
            live = None
        found[key] = None if live is None or live["metadata"].get("deletionTimestamp") else without_noise(live)
    return found


def _settled(sandbox, bodies):
    """Once no Namespace or CRD is being emptied, and the garbage collector has been quiet for a while."""

    def is_emptying():
        holders = (one for path in ("/api/v1/namespaces", CRDS) for one in sandbox.request("GET", path)["items"])
        return any(one["metadata"].get("deletionTimestamp") and one["metadata"]["name"] in names for one in holders)

    names = {body["metadata"]["name"] for body in bodies.values()}
    wait_for(lambda: not is_emptying(), "namespaces and CRDs to go")
    before, after = None, _read(sandbox, bodies)
    while before != after:
        time.sleep(_QUIET_SECONDS)
        before, after = after, _read(sandbox, bodies)
    return after


def _what_happened(before, after):
    if before is None or after is None:
        return "none" if before is after else "delete" if before else "create"
    if before["metadata"]["uid"] != after["metadata"]["uid"]:
        return "replace"
    # The garbage collector takes a deleted owner out of the references of an object that has another.
    before, after = (merged(one, {"metadata": {"ownerReferences": None}}) for one in (before, after))
    return "none" if before == after else "update"


def _what_was_said(audit):
    """An object that no source has is named among the dependants of one that is deleted."""
    said = {row["resource"]: row["action"] for row in records(audit.resources)}
    for key in audit.result.impacts:
        said = dict.fromkeys(map(str, audit.result.record(key).impact_facts.dependants), "delete") | said
    return said


def run_batch(space, deployer_name, seeds):
    """Each history that the audit got wrong, with the reason."""
    sandbox, deployer = space.sandbox, Pruner(space, deployer_name, f"s{seeds[0]}")
    histories = [History(space, deployer_name, seed) for seed in seeds]
    deployed = [body for history in histories for body in history.deployed]
    for objects in ([body for body in deployed if body["kind"] in _FIRST], deployed):
        deployer.declare(objects)
        assert deployer.run() == ""
        for group in (body["spec"]["group"] for body in objects if body["kind"] == _FIRST[0]):
            wait_for(lambda group=group: space.direct.serves(f"{group}/v1", "Gizmo"), "the kind Gizmo")
    for history in histories:
        for body in history.by_hand:
            sandbox.request("POST", collection_of(body), body)
        for body, owners in history.owners:
            live = [sandbox.request("GET", url_of(owner)) for owner in owners]
            references = [{"apiVersion": "v1", "kind": one["kind"]} | _name_and_uid(one) for one in live]
            patch = {"metadata": {"ownerReferences": references}}
            sandbox.request("PATCH", f"{url_of(body)}?fieldManager=an-operator", patch, "application/merge-patch+json")

    deployer.declare([body for history in histories for body in history.declared])
    bodies = {key: body for history in histories for key, body in history.objects.items()}
    before, audit = _read(sandbox, bodies), deployer.audit("auto")
    errors = deployer.run() and deployer.run()  # The server may not have loaded a new schema in time for the first.
    after, said = _settled(sandbox, bodies), _what_was_said(audit)

    wrong = {"the deployer": errors} if errors else {}
    wrong |= {key: f"it was to fail: {why}" for key, why in audit.result.failures.items()}
    for history in histories:
        pairs = {key: (said.get(key, "none"), _what_happened(before[key], after[key])) for key in history.objects}
        if differing := {key: pair for key, pair in pairs.items() if len(set(pair)) > 1}:
            wrong[history.name] = f"{history.story.__name__}: said and done: {differing}"
    return wrong


def _name_and_uid(body):
    return {key: body["metadata"][key] for key in ("name", "uid")}
