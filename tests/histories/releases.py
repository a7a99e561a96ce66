"""Random plans of Helm releases. The real `terraform apply` must do what the audit of the plan said.

Each seed is one helm_release, and a batch is one plan. Terraform goes on with the others when one fails.
"""

import json
import random
import re
from dataclasses import dataclass, replace

import kdrift_nb as kd
from tests.harness import config_map, merged, obj, workload
from tests.helm import use_helm
from tests.registries import CLAIM
from tests.terraform import prepare

STEPS = ("install", "nothing", "values", "values", "chart", "chart", "chart", "rename", "destroy")
HOOKS = (None, None, "again", "deleted", "left", "claim", "invalid")
EDITS = ("value", "addition", "deletion", "custom", "binding")
MAIN = """
resource "helm_release" "it" {
  for_each     = jsondecode(file("releases.json"))
  name         = each.value.name
  namespace    = "$NS"
  chart        = each.value.chart
  force_update = each.value.force
  wait         = false
  timeout      = 60
  values       = [yamlencode({ colour = each.value.colour })]
}
"""
_KINDS = {
    "configmap": "/api/v1/namespaces/{}/configmaps",
    "persistentvolumeclaim": "/api/v1/namespaces/{}/persistentvolumeclaims",
    "deployment.apps": "/apis/apps/v1/namespaces/{}/deployments",
    "customresourcedefinition.apiextensions.k8s.io": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
}


@dataclass(frozen=True)
class Release:
    seed: int
    name: str
    colour: str = "red"
    force: bool = False
    version: int = 1
    has_claim: bool = False
    selector: str = "a"
    fields: tuple = ()  # Of the kind that its crds/ defines. With none it has no crds/.
    hook: str | None = None

    def group(self, space):
        return f"s{self.seed}x.{space.name}.test.example"

    def write(self, space):
        """Returns its entry of releases.json. Each object has the seed in its name, and one has no release name."""
        folder, own, fixed = f"charts/{self.seed}-{self.version}", "{{ .Release.Name }}", f"s{self.seed}x"
        labels = {"app": self.selector}
        web = merged(
            workload(name=own),
            {
                "spec": {
                    "replicas": 0,
                    "selector": {"matchLabels": labels},
                    "template": {"metadata": {"labels": labels}},
                }
            },
        )
        objects = [config_map(own, colour="{{ .Values.colour }}", size="s"), config_map(f"{fixed}-fixed", a="b"), web]
        objects += [merged(CLAIM, {"metadata": {"name": own}})] * self.has_claim
        if self.fields:
            objects.append(obj("Bell", own, f"{self.group(space)}/v1", spec=dict.fromkeys(self.fields, "x")))
            space.write(f"{folder}/crds/bells.yaml", [self._definition(space)])
        space.chart(folder, objects + ([self._hook(f"{fixed}-hook")] if self.hook else []))
        return {"name": self.name, "chart": f"./{folder}", "force": self.force, "colour": self.colour}

    def _definition(self, space):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in self.fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
        spec = {
            "group": self.group(space),
            "scope": "Namespaced",
            "names": {"kind": "Bell", "plural": "bells"},
            "versions": versions,
        }
        return obj("CustomResourceDefinition", f"bells.{self.group(space)}", "apiextensions.k8s.io/v1", spec=spec)

    def _hook(self, name):
        annotations = {"helm.sh/hook": "pre-install,pre-upgrade"}
        if self.hook in ("deleted", "left"):
            annotations["helm.sh/hook-delete-policy"] = "hook-succeeded" if self.hook == "deleted" else "hook-failed"
        body = {
            "claim": CLAIM,
            "invalid": obj("Job", name, "batch/v1", spec={"template": {"spec": {"containers": []}}}),
        }
        return merged(body.get(self.hook, config_map(a="b")), {"metadata": {"name": name, "annotations": annotations}})


def history_of(seed):
    """The release before and after, of which either may be None, and the edits in between."""
    chance = random.Random(seed)

    def maybe(share=0.3):
        return chance.random() < share

    step = chance.choice(STEPS)
    first = Release(
        seed, f"s{seed}x", force=maybe(), has_claim=maybe(0.5), fields=("a",) * maybe(), hook=chance.choice(HOOKS[:-1])
    )
    other_chart = replace(
        first,
        version=2,
        has_claim=maybe(0.5),
        selector="b" if maybe(0.15) else "a",
        fields=chance.choice([("a",), ("a", "b")]) if first.fields else ("a",) * maybe(0.1),
        hook=chance.choice(HOOKS),
    )
    sides = {
        "install": (None, other_chart),
        "nothing": (first, first),
        "values": (first, replace(first, colour="blue")),
        "chart": (first, other_chart),
        "rename": (first, replace(first, name=f"s{seed}x-next")),
        "destroy": (first, None),
    }
    return *sides[step], [edit for edit in EDITS if maybe()]


def _edit(space, release, edit):
    def patch(path, body):
        space.sandbox.request(
            "PATCH", f"{path}/{release.name}?fieldManager=kubectl-patch", body, "application/merge-patch+json"
        )

    maps = _KINDS["configmap"].format(space.name)
    if edit in ("value", "addition"):
        patch(maps, {"data": {"size": "l"} if edit == "value" else {"hotfix": "on"}})
    elif edit == "deletion":
        space.sandbox.request("DELETE", f"{maps}/{release.name}-fixed")
    elif edit == "custom" and release.fields:
        patch(f"/apis/{release.group(space)}/v1/namespaces/{space.name}/bells", {"spec": {"a": "edited"}})
    elif edit == "binding" and release.has_claim:
        patch(_KINDS["persistentvolumeclaim"].format(space.name), {"spec": {"volumeName": release.name}})


def _objects(space):
    """Each one's uid and content, by resource key."""
    paths, found = list(_KINDS.items()), {}
    for kind, path in paths:
        for body in space.sandbox.request("GET", path.format(space.name))["items"]:
            metadata = body["metadata"]
            if metadata["name"].startswith("bells.") and f".{space.name}." in metadata["name"]:
                group = body["spec"]["group"]
                paths.append((f"bell.{group}", f"/apis/{group}/v1/namespaces/{{}}/bells"))
            if "deletionTimestamp" not in metadata:
                key = "/".join(filter(None, (kind, metadata.get("namespace"), metadata["name"])))
                found[key] = metadata["uid"], (body.get("data"), body.get("spec"))
    return found


def _action(before, after):
    if not (before and after):
        return "create" if after else "delete" if before else "none"
    return "replace" if before[0] != after[0] else "update" if before[1] != after[1] else "none"


def _problem(rows, has_failed, before, after, hook):
    """`rows` are the audit's for one release. An apply that fails stops half-way, so only that it fails is compared."""
    says_it_fails = bool(rows["fails"].any() or (rows["status"] == "error").any())
    if has_failed or says_it_fails:
        return None if has_failed == says_it_fails else f"fails: {has_failed}, {rows['error'].dropna().tolist()}"
    for key in {*rows.index, *before, *after}:
        said, done = rows["action"].get(key, "none"), _action(before.get(key), after.get(key))
        if key.startswith("configmap/") and key.endswith("-hook") and said == "create":
            done = "create" if done == "replace" or hook == "deleted" else done  # It holds no data.
        if said != done:
            return f"{key}: said {said}, did {done}"
    return None


def run_batch(space, seeds, monkeypatch):
    """Returns what went wrong, by history, and how many applies failed."""
    use_helm(3, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    histories = {seed: history_of(seed) for seed in seeds}

    def declare(side):
        releases = (history[side] for history in histories.values())
        space.write("releases.json", [{str(one.seed): one.write(space) for one in releases if one}])

    space.write("main.tf", MAIN)
    declare(0)
    prepare(space, provider="helm")
    for first, _, edits in histories.values():
        for edit in edits if first else ():
            _edit(space, first, edit)
    declare(1)
    space.sh("$TF plan -out=plan.bin && $TF show -json plan.bin > plan.json")
    resources, before = kd.collect(kd.terraform("plan.json")).audit().resources, _objects(space)
    applied = space.sh("$TF apply -json plan.bin", check=False)
    events = map(json.loads, applied.stdout.splitlines())
    failed = {int(event["hook"]["resource"]["resource_key"]) for event in events if event["type"] == "apply_errored"}
    after, wrong = _objects(space), {}
    for seed, (first, second, edits) in histories.items():
        rows = resources[resources["declared_in"] == f'helm_release.it["{seed}"]']
        own = [{key: one for key, one in side.items() if re.search(rf"\bs{seed}x\b", key)} for side in (before, after)]
        if problem := _problem(rows, seed in failed, *own, second and second.hook):
            wrong[f"{first} -> {second}, {edits}"] = problem
    return wrong, len(failed)
