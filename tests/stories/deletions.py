"""The object is absent, or is on its way out."""

from tests.harness import config_map, obj
from tests.stories.story import Story

STORIES = {
    "being deleted": Story(
        obj("ConfigMap", metadata={"finalizers": ["test.example/hold"]}),
        "kubectl delete cm/it --wait=false",
        {"metadata.deletionTimestamp": ("extra", None, "cluster")},
        "none",
    ),
    "deleted": Story(config_map(), "kubectl delete cm/it", {".": ("missing", None, "unknown")}, "create"),
    "never deployed": Story(None, drift={".": ("missing", None, "unknown")}, action="create", source=config_map()),
}
