"""The source has moved on since the object was deployed."""

from tests.harness import CLIENT_SIDE, MAIN, config_map, obj, workload
from tests.stories.story import Story

STORIES = {
    "the source changed and dropped keys": Story(
        config_map(a="1", b="1"),
        "",
        {"data.a": ("changed", "ci", "source"), "data.b": ("extra", "ci", "source")},
        source=config_map(a="2"),
    ),
    "the source dropped every key": Story(
        config_map(a="1"), "", {"data.a": ("extra", "ci", "source")}, source=config_map()
    ),
    "the source dropped a key after a client-side apply": Story(
        config_map(a="1", b="1"),
        "",
        {"data.b": ("extra", "kubectl-client-side-apply", "source")},
        source=config_map(a="1"),
        how=CLIENT_SIDE,
    ),
    "the source dropped a default": Story(workload(replicas=1), action="none", source=workload()),
    "a key left behind in a Secret": Story(
        obj("Secret", stringData={"a": "one", "b": "two"}),
        "",
        {"data.b": ("extra", None, "unknown")},
        "none",
        obj("Secret", stringData={"a": "one"}),
    ),
    "the source has fields that the schema lacks": Story(
        workload(),
        action="none",
        source=workload(container={"imag": "x"}, replica=2),
        warnings=("unknown-field", "unknown-field"),
        warned_paths=("spec.replica", f"{MAIN}.imag"),
    ),
}
