"""Random changes of several objects at once. The real deployer and the real garbage collector are the judges."""

import base64
import hashlib
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import wait_for
from tests.harness import config_map, crd, merged, obj, records
from tests.histories.trial import Deployer, without_noise

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
_FIRST = ("CustomResourceDefinition", "Namespace")
_APPLY_SET = "applyset.kubernetes.io"
_QUIET_SECONDS = 2
_RUNS = 5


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
        self.is_helm = deployer.startswith("helm")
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
        fates = ("by hand", "kept", "dropped", *(() if is_dropped else ("new",)))
        if is_dropped and not self.is_helm:
            fates = ("by hand",)  # kubectl can prune nothing any more in a set that had members of a kind that is gone.
        for number in range(self.rng.randint(0, 3)):
            body = obj("Gizmo", f"{self.name}{number}", f"{group}/v1", metadata={"namespace": self.space.name})
            fate = self.add(body | {"spec": {"mode": "a"}}, fates)
            if fate in ("kept", "new") and not is_dropped:
                self.declared[-1]["spec"] |= self.rng.choice([{}, {"mode": "b"}, {"size": 2}])


class Pruner(Deployer):
    """kubectl deletes only in an ApplySet, and one that spans namespaces needs a parent of a custom kind.

    It lists each kind in each namespace of a set, a few in a second. So the histories are spread over several sets.
    """

    def __init__(self, space, name, release, count):
        super().__init__(space, name, release)
        self.sets = [release] if self.is_helm else [f"{release}-{number}" for number in range(1 + count // 6)]
        self._failed = []  # The next run is only of these sets.
        if self.is_helm:
            return
        metadata = {"name": f"sets.{space.group}", "labels": {f"{_APPLY_SET}/is-parent-type": "true"}}
        space.provide(
            crd(space.group, {}, scope="Cluster", names={"kind": "Set", "plural": "sets"}) | {"metadata": metadata}
        )
        wait_for(lambda: space.direct.serves(f"{space.group}/v1", "Set"), "the kind Set")
        for one in self.sets:
            digest = base64.urlsafe_b64encode(hashlib.sha256(f"{one}..Set.{space.group}".encode()).digest()).decode()
            labels = {f"{_APPLY_SET}/id": f"applyset-{digest.rstrip('=')}-v1"}
            notes = {f"{_APPLY_SET}/tooling": "kubectl/v1", f"{_APPLY_SET}/contains-group-kinds": ""}
            parent = obj("Set", one, f"{space.group}/v1", metadata={"labels": labels, "annotations": notes})
            space.sandbox.request("POST", collection_of(parent), parent)

    def declare(self, objects):
        members = [[merged(config_map(one), {"metadata": {"namespace": self.space.name}})] for one in self.sets]
        for body in sorted(objects, key=lambda body: body["kind"] not in _FIRST):
            members[int(re.search(r"c(\d+)x", body["metadata"]["name"])[1]) % len(members)].append(body)
        for one, bodies in zip(self.sets, members, strict=True):
            self.space.write(f"{one}.json", bodies)
        super().declare([body for bodies in members for body in bodies])

    def run(self):
        if self.is_helm:
            return super().run()
        waiting = self._failed or self.sets
        with ThreadPoolExecutor(len(waiting)) as pool:
            errors = list(pool.map(self._apply, waiting))
        self._failed = [one for one, error in zip(waiting, errors, strict=True) if error]
        return "".join(errors)

    def _apply(self, one):
        flags = f"--validate=false --prune --applyset=sets.{self.space.group}/{one}"
        done = self.space.sh(f"KUBECTL_APPLYSET=true {self.kubectl} {flags} -f {one}.json", check=False)
        return done.stderr if done.returncode else ""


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
    sandbox, deployer = space.sandbox, Pruner(space, deployer_name, f"s{seeds[0]}", len(seeds))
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

    declared = [body for history in histories for body in history.declared]
    deployer.declare(declared)
    bodies = {key: body for history in histories for key, body in history.objects.items()}
    before, audit = _read(sandbox, bodies), deployer.audit("auto")
    said = _what_was_said(audit)
    # A run fails if the server has not loaded a new schema yet, and kubectl's if what it prunes is collected first.
    for _ in range(_RUNS):
        errors, after = deployer.run(), _settled(sandbox, bodies)
        if not errors:
            break
        deployer.declare([body for body in declared if after[key_of(body)] or not before[key_of(body)]])

    wrong = {"the deployer": errors} if errors else {}
    wrong |= {key: f"it was to fail: {why}" for key, why in audit.result.failures.items()}
    for history in histories:
        pairs = {key: (said.get(key, "none"), _what_happened(before[key], after[key])) for key in history.objects}
        if differing := {key: pair for key, pair in pairs.items() if len(set(pair)) > 1}:
            wrong[history.name] = f"{history.story.__name__}: said and done: {differing}"
    return wrong


def _name_and_uid(body):
    return {key: body["metadata"][key] for key in ("name", "uid")}
