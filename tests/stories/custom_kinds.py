"""The schema of a custom kind decides how its fields compare."""

from tests.harness import gizmo
from tests.stories.story import Story, patch

INT_OR_STRING = {"x-kubernetes-int-or-string": True}
FREE_FORM = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
KEYED_LIST = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["zone", "id"],
    "items": {
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "integer"},
            "zone": {"type": "string", "default": "a"},
            "on": {"type": "boolean"},
        },
    },
}
STORIES = {
    "a field removed from an element of a keyed list": Story(
        gizmo(parts=[{"id": 1, "on": False}]),
        patch("-f app.json", {"spec": {"parts": [{"id": 1}]}}),
        {'spec.parts[id=1,zone="a"].on': ("missing", None, "unknown")},
        crd={"parts": KEYED_LIST},
    ),
    "an element added to a set": Story(
        gizmo(tags=["x"]),
        patch("-f app.json", {"spec": {"tags": ["y", "x"]}}),
        {'spec.tags[="y"]': ("extra", "kubectl-patch", "cluster")},
        "none",
        crd={"tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"}},
    ),
    "a duration and a quantity in other spellings": Story(
        gizmo(every="90m", size="1Gi"),
        patch("-f app.json", {"spec": {"every": "1h30m0s", "size": "1024Mi"}}),
        action="none",
        crd={"every": {"type": "string"}, "size": INT_OR_STRING},
    ),
    "an amount that an operator wrote back as text": Story(
        gizmo(limits={"cpu": 2}),
        patch("-f app.json", {"spec": {"limits": {"cpu": "2"}}}, "--field-manager=keda"),
        action="none",
        crd={"limits": {"type": "object", "additionalProperties": INT_OR_STRING}},
    ),
    "an empty block that a controller wrote": Story(
        gizmo(free={"a": 1}),
        patch("-f app.json", {"spec": {"free": {"b": {}, "c": []}}}, "--field-manager=keda"),
        action="none",
        ignored={"spec.free.b": None, "spec.free.c": None},
        crd={"free": FREE_FORM},
    ),
    "an empty block that a controller wrote into a list with no keys": Story(
        gizmo(free={"rules": [{"name": "a"}]}),
        patch("-f app.json", {"spec": {"free": {"rules": [{"name": "a", "b": {}}]}}}, "--field-manager=kyverno"),
        ignored={"spec.free.rules[0].b": "controller"},
        crd={"free": FREE_FORM},
    ),
    "an empty block that a person wrote": Story(
        gizmo(free={"a": 1}),
        patch("-f app.json", {"spec": {"free": {"b": {}}}}),
        {"spec.free.b": ("extra", "kubectl-patch", "cluster")},
        "none",
        crd={"free": FREE_FORM},
    ),
    "a port number that became text": Story(
        gizmo(port=80),
        patch("-f app.json", {"spec": {"port": "80"}}),
        {"spec.port": ("changed", "kubectl-patch", "cluster")},
        crd={"port": INT_OR_STRING},
    ),
    "free-form fields get new values": Story(
        gizmo(free={"ratio": 1, "list": []}),
        drift={
            "spec.free.list[0]": ("missing", "ci", "source"),
            "spec.free.new": ("missing", None, "unknown"),
            "spec.free.ratio": ("changed", "ci", "source"),
        },
        source=gizmo(free={"ratio": 1.5, "list": ["a"], "new": 1}),
        crd={"free": FREE_FORM},
    ),
    "free-form fields get new types": Story(
        gizmo(free={"flag": 1, "shape": "round"}),
        drift={"spec.free.flag": ("changed", "ci", "source"), "spec.free.shape": ("changed", "ci", "source")},
        source=gizmo(free={"flag": True, "shape": {"sides": 4}}),
        crd={"free": FREE_FORM},
        warnings=("type-changed", "type-changed"),
        warned_paths=("spec.free.flag", "spec.free.shape"),
    ),
}
