"""A second estate, which shares nothing with the demo: long names, a custom kind, 300 edits, a plan and two strays."""

import json
import os
from pathlib import Path

from kdrift_nb.cli import main
from tests.harness import CLIENT_SIDE, config_map, obj, workload

LONG = "telemetry-ingestion-pipeline-for-the-northern-observatories"
CONTEXTS = [f"arn:aws:eks:eu-north-1:000000000000:cluster/observatory-{name}" for name in ("east", "west", "gone")]
EDITS = 300


def _definition():
    free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    fixed = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    mount = {"type": "object", "properties": {"pier": {"type": "object", "properties": {"serial": fixed}}}}
    fields = {"filters": {"type": "array", "items": free}, "mount": mount, "aperture": {"type": "integer"}}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    names = {"kind": "Telescope", "plural": "telescopes"}
    spec = {"group": "$NS.test.example", "scope": "Namespaced", "names": names, "versions": versions}
    return obj("CustomResourceDefinition", "telescopes.$NS.test.example", "apiextensions.k8s.io/v1", spec=spec)


def deploy(space):
    """With a project in the working folder, as `kdrift-nb init` writes it."""
    space.provide(_definition())
    space.wait("kubectl get --raw /openapi/v3 | grep -q apis/$NS.test.example/v1")
    keys = [f"sensor{number}" for number in range(EDITS // 2)]
    lines = [f"star {number}" for number in range(300)]
    space.deploy(
        *(config_map(f"{LONG}-{name}", **dict.fromkeys(keys, "calm")) for name in "ab"),
        config_map("zenith", catalogue="\n".join(lines), mode="wide"),
        workload(name=LONG, container={"name": "main", "image": "dome:1", "resources": {"limits": {"memory": "1Gi"}}}),
        obj("Telescope", "north", "$NS.test.example/v1", spec={"aperture": 2}),
        how=CLIENT_SIDE,
    )
    for name in "ab":
        space.patch(f"cm/{LONG}-{name}", {"data": dict.fromkeys(keys, "gusty")})
    lines[150] = "comet 150"
    space.patch("cm/zenith", {"data": {"catalogue": "\n".join(lines), "mode": "narrow"}})
    space.sh(f"""
        kubectl set image deploy/{LONG} main=dome:2; kubectl set resources deploy/{LONG} --limits=memory=3Gi
        kubectl create configmap scratchpad --from-literal a=b
        kubectl create rolebinding backdoor --clusterrole=cluster-admin --user=intern --dry-run=client -o json |
          kubectl apply -f -""")
    manifest = obj("ServiceAccount", "stargazer", metadata={"namespace": space.name})
    change = {"actions": ["create"], "before": None, "after": {"manifest": manifest}}
    planned = {"address": "kubernetes_manifest.it", "mode": "managed", "type": "kubernetes_manifest", "change": change}
    space.write("plan.json", [{"format_version": "1.2", "resource_changes": [planned]}])
    config = space.sandbox.config("auditor", space.name)
    own = config["contexts"][0]["context"]
    config["clusters"].append({"name": "gone", "cluster": {"server": space.sandbox.dead_url()}})
    places = (own, own | {"namespace": "default"}, own | {"cluster": "gone"})
    config["contexts"] += [{"name": name, "context": one} for name, one in zip(CONTEXTS, places, strict=True)]
    Path(os.environ["KUBECONFIG"]).write_text(json.dumps(config))
    main(["init", "-f", "app.json"])
