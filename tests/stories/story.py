"""The type of a story, and helpers for writing one."""

import json
from dataclasses import KW_ONLY, dataclass, field

import kdrift_nb as kd
from tests.harness import APPLY, obj

MODES = ("server", "local")  # The values of `compare`: with dry-runs, and without.


@dataclass(frozen=True)
class Story:
    """One object is deployed, something happens, and the audit must say so. $NS stands for the story's namespace."""

    deployed: dict | None  # None where the object was never deployed.
    then: str = ""  # A shell script that runs after the deployment.
    drift: dict = field(default_factory=dict)  # For every drifted path: its change, manager and origin.
    action: str = "update"
    source: dict | None = None  # What the source declares at the audit, if that is not what was deployed.
    _: KW_ONLY

    # More about what happens.
    how: str = APPLY  # The command that deploys.
    crd: dict | None = None  # The properties of the spec of `gizmo()`, a custom kind.
    provided: tuple = ()  # Objects that exist beforehand and are not audited.
    until: str = ""  # A shell script that succeeds once the controllers have done their part.

    # How it is audited.
    modes: tuple = MODES
    field_manager: str | None = None
    rules: kd.Rules | None = None

    # More about what the audit must say.
    ignored: dict = field(default_factory=dict)  # For some paths: `ignored_as`.
    values: dict = field(default_factory=dict)  # For some paths: `declared` and `live`.
    why: dict = field(default_factory=dict)  # For some paths: a regular expression that is found in `why`.
    warnings: tuple = ()  # The code of every warning, as often as it occurs, but for that of `expected_warnings`.
    warned_paths: tuple = ()  # Paths that must each have a warning.

    @property
    def declared(self):
        return self.source or self.deployed

    @property
    def expected_warnings(self):
        """Drift in an object that the next apply leaves alone is always warned of."""
        return (*self.warnings, "not-reverted") if self.drift and self.action == "none" else self.warnings

    @property
    def expected_status(self):
        if "." in self.drift:
            return "missing"
        return "drifted" if self.drift else "in-sync"


def patch(target, body, flags=""):
    """The command for a JSON patch if the body is a list, and for a merge patch otherwise."""
    patch_type = "json" if isinstance(body, list) else "merge"
    return f"kubectl patch {target} --type={patch_type} {flags} -p '{json.dumps(body)}'"


def remove(target, pointer):
    return patch(target, [{"op": "remove", "path": pointer}])


def env(*names):
    return {"env": [{"name": name, "value": "1"} for name in names]}


def network_policy(**rule):
    return obj("NetworkPolicy", api="networking.k8s.io/v1", spec={"podSelector": {}, "ingress": [rule]})
