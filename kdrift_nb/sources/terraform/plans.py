"""State files, and `show -json` of states and plans, as resource instances, and what each one's change means."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import read_bytes
from kdrift_nb.io.yaml_reader import parse_file
from kdrift_nb.model.keys import SOURCE, Ref
from kdrift_nb.model.markers import UNKNOWN
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import DeploySettings, Intent, LeftAlone, Location, Planned, Refreshed, SourceKind
from kdrift_nb.model.values import Json, at_steps, dig, members, of_type, to_json
from kdrift_nb.sources.base import Desired, Loaded, header_problem

_DEPOSED = " (deposed)"
_UNPLANNED = LeftAlone(
    "The plan has no change for this resource",
    "Plan again if the edit is newer than the plan. If the provider overlooks it, undo it with the revert script.",
)
_SHOW = "Run `terraform show -json` on it (or `tofu show -json`), and audit what that prints."
_REPLACE_REASONS = {
    "replace_because_tainted": "it is tainted",
    "replace_by_request": "-replace names it",
    "replace_by_triggers": "of replace_triggered_by",
}
# The providers mark these whatever they hold. They are read as objects, and a Secret among those is hidden as any is.
_ALWAYS_MARKED = {
    "kubectl_manifest": ("yaml_body",),
    "kubernetes_secret": ("data", "binary_data"),
    "kubernetes_secret_v1": ("data", "binary_data"),
    "kubernetes_secret_v1_data": ("data",),
}
_INSTANCE_KEY = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]')
_PROVIDER = re.compile(r'provider\["(?:[^"]*/)?([^"/]*)"\]')
# `for_each` over documents makes each a key, and it may be a Secret.
_DOCUMENT_AS_KEY = re.compile(r'\["(?=(?:[^"\\]|\\.)*?(?:\\n|\{))(?:[^"\\]|\\.)*"\]')


@dataclass(frozen=True, repr=False)
class Instance:
    file: Path
    address: str
    type: str
    before: Json | None  # Its attributes as last applied. None where a plan creates it.
    after: Json | None  # None where a plan destroys it.
    identity: Json | None
    sensitive: list[FieldPath]  # Paths in the attributes.
    is_audited: bool  # A data source, a state's deposed object and one that a plan forgets are not.
    actions: tuple[str, ...] | None = None  # A plan's, such as ("delete", "create"). None in a state.
    replaced_because: str | None = None
    last_saved: Json | None = None  # Its attributes before the plan's refresh, where that changed them.
    is_left_out: bool = False  # Of a plan, as by -target.
    provider: str | None = None  # Its provider's configuration, as `kubernetes.edge`. None if the file does not say.
    has_dependencies: bool = False  # It, or a module above it, has depends_on.

    def __post_init__(self) -> None:
        for text in (self.address, self.type):
            of_type(str, text)
        for attributes in (self.before, self.after, self.identity, self.last_saved):
            of_type(dict | None, attributes)

    @property
    def is_changed(self) -> bool:
        return self.actions not in (None, ("no-op",))

    @property
    def is_left_alone(self) -> bool:
        """By a plan. A state says nothing of what the next plan does."""
        return self.is_left_out or self.actions == ("no-op",)

    @property
    def is_created(self) -> bool:
        return "create" in (self.actions or ())

    @property
    def is_deleted(self) -> bool:
        return "delete" in (self.actions or ())

    @property
    def is_deleted_first(self) -> bool:
        """False under create_before_destroy."""
        return (self.actions or ())[:1] == ("delete",)

    @property
    def attributes(self) -> Json:
        return self.after or self.before or {}

    @property
    def earlier(self) -> Json | None:
        """As `before`, and also where the refresh found that its object is gone."""
        return self.before or self.last_saved

    @property
    def refreshed(self) -> Refreshed:
        """For a resource whose attributes the provider reads back from the cluster."""
        if self.actions is None:
            return Refreshed.DECLARED
        is_anything_lost = set(_places_with_values(self.last_saved)) - set(_places_with_values(self.before))
        return Refreshed.PREVIOUS if is_anything_lost else Refreshed.NOTHING_LOST

    @property
    def location(self) -> Location:
        return Location(SourceKind.TERRAFORM, self.address)

    @property
    def secrets(self) -> list[Any]:
        always_marked = [(name,) for name in _ALWAYS_MARKED.get(self.type, ()) if self.is_audited]
        return self._values_at([path for path in self.sensitive if path not in always_marked])

    @property
    def secret_data(self) -> list[Any]:
        """What `secrets` leaves out, for a resource that cannot be read as an object."""
        return self._values_at([(name,) for name in _ALWAYS_MARKED.get(self.type, ())])

    def _values_at(self, paths: list[FieldPath]) -> list[Any]:
        return [at_steps(side, path) for path in paths for side in (self.before, self.after, self.last_saved)]


class Content(NamedTuple):
    instances: list[Instance]
    secrets: list[Any]
    is_errored: bool  # A plan that stopped at an error.
    is_incomplete: bool  # A plan that leaves work out.
    providers: dict[str, Json]  # The arguments of each configuration in a plan, where they are constants or variables.


@contextlib.contextmanager
def decoding(file: Path) -> Iterator[None]:
    """Only for code that takes values out of the file, so that a bug elsewhere is not blamed on it."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError):
        raise KdriftError(f"{file} is damaged: a resource in it is not as Terraform writes them.") from None


def read(file: Path) -> Content:
    top = _top_level(file)
    with decoding(file):
        is_incomplete = _is_plan(top) and _is_incomplete(top)
        if "format_version" in top:
            blocks = dict(_blocks(dig(top, "configuration", "root_module")))
            instances = [_with_block(one, blocks) for one in _shown_instances(top, file)]
            secrets, providers = list(_shown_secrets(top)), dict(_providers(top))
        else:
            instances, secrets, providers = list(_state_instances(top, file)), _sensitive_outputs(top), {}
    secrets += (instance.secrets for instance in instances)
    audited = (instance for instance in instances if instance.is_audited)
    named = [replace(one, address=_DOCUMENT_AS_KEY.sub("[...]", one.address)) for one in audited]
    return Content(
        named, secrets, is_errored=bool(top.get("errored")), is_incomplete=is_incomplete, providers=providers
    )


def _top_level(file: Path) -> Json:
    """Raises for any file but a state of version 4, or the output of `show -json`."""
    data = read_bytes(file)
    if data.startswith(b"PK"):
        raise KdriftError(f"{file} is a binary plan. {_SHOW}")
    if file.suffix in (".tf", ".tofu"):
        raise KdriftError(f"{file} is configuration, not a state or a plan. Make a plan of it with -out. {_SHOW}")
    documents = parse_file(data, str(file))
    top: Json = documents[0].value if len(documents) == 1 and isinstance(documents[0].value, dict) else {}
    if "encrypted_data" in top:
        raise KdriftError(f"{file} is an encrypted state. {_SHOW}")
    if dig(top, "sops", "mac"):
        raise KdriftError(f"{file} is encrypted with SOPS. Decrypt it first.")
    if "backend" in top and not top.get("resources"):
        raise KdriftError(f"{file} only points to a remote backend. Audit what `terraform state pull` prints.")
    if "format_version" in top:
        if not str(top["format_version"]).startswith(("0.", "1.")):
            raise KdriftError(f"{file} has JSON format version {top['format_version']}; kdrift-nb reads 1.x.")
    elif "version" not in top or not top.keys() & {"lineage", "terraform_version", "serial"}:
        raise KdriftError(f"{file} is neither a Terraform state nor the output of `terraform show -json`.")
    elif top["version"] != 4:
        raise KdriftError(f"{file} has state version {top['version']!r}; kdrift-nb reads version 4. {_SHOW}")
    return top


def _places_with_values(value: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The provider writes an empty value for what the object lacks."""
    if value:
        yield path
    for step, below in members(value):
        yield from _places_with_values(below, (*path, step))


def _marked(tree: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    if tree is True:
        yield path
    for step, below in members(tree):
        yield from _marked(below, (*path, step))


def _sensitive_outputs(holder: Json | None) -> list[Any]:
    return [output.get("value") for output in (dig(holder, "outputs") or {}).values() if output.get("sensitive")]


def _state_instances(state: Json, file: Path) -> Iterator[Instance]:
    for resource in state.get("resources") or ():
        address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"])))
        for raw in resource.get("instances") or ():
            attributes = raw.get("attributes") or {}
            if resource["type"] == "kubernetes_manifest":  # A dynamic value is stored beside its type.
                attributes = attributes | {"manifest": dig(attributes, "manifest", "value")}
            yield Instance(
                file,
                f"{address}[{to_json(raw['index_key'])}]" if "index_key" in raw else address,
                resource["type"],
                before=attributes,
                after=attributes,
                identity=raw.get("identity"),
                sensitive=[tuple(map(_state_step, steps)) for steps in raw.get("sensitive_attributes") or ()],
                is_audited=resource["mode"] != "data" and not raw.get("deposed"),
                provider=_PROVIDER.sub(r"\1", resource["provider"]) if "provider" in resource else None,
            )


def _state_step(step: Json) -> Any:
    return of_type(str | int, step["value"] if step["type"] == "get_attr" else step["value"]["value"])


def _is_plan(shown: Json) -> bool:
    return "planned_values" in shown or "resource_changes" in shown


def _shown_state(shown: Json) -> Json:
    """A plan's is the state after its refresh."""
    return (dig(shown, "prior_state", "values") if _is_plan(shown) else shown.get("values")) or {}


def _shown_secrets(shown: Json) -> Iterator[Any]:
    yield from _sensitive_outputs(_shown_state(shown))
    yield from _sensitive_outputs(shown.get("planned_values"))
    for name, variable in (dig(shown, "configuration", "root_module", "variables") or {}).items():
        if variable.get("sensitive"):
            yield dig(shown, "variables", name, "value")


def _in_modules(module: Json | None) -> Iterator[Json]:
    yield from (module or {}).get("resources") or ()
    for child in (module or {}).get("child_modules") or ():
        yield from _in_modules(child)


def _shown_instances(shown: Json, file: Path) -> Iterator[Instance]:
    changes = shown.get("resource_changes") or []
    drift = {raw["address"]: raw for raw in shown.get("resource_drift") or () if not raw.get("deposed")}
    # Its refresh has copied the edits into the plan's state, and has taken out what was deleted.
    saved = drift if _is_refresh_only(shown) else {}
    superseded, marks = _planned_addresses(changes) | saved.keys(), {}
    for raw in _in_modules(_shown_state(shown).get("root_module")):  # A plan with -target leaves the rest as it is.
        sensitive = marks[raw["address"]] = list(_marked(raw.get("sensitive_values")))
        is_audited = raw["address"] not in superseded and not raw.get("deposed_key")
        instance = _as_it_stands(file, raw, raw.get("values") or {}, sensitive, is_audited=is_audited)
        yield replace(instance, is_left_out=_is_plan(shown) and not _is_refresh_only(shown))
    for address, raw in saved.items():
        sensitive = [*_marked_in(raw["change"]), *marks.get(address, ())]
        yield _as_it_stands(file, raw, raw["change"].get("before") or {}, sensitive, is_audited=True)
    for raw in changes:
        change = raw["change"]
        yield Instance(
            file,
            raw["address"] + (_DEPOSED if raw.get("deposed") else ""),
            raw["type"],
            before=change.get("before"),
            after=_with_unknown(change.get("after"), change.get("after_unknown")),
            identity=change.get("before_identity"),
            sensitive=_marked_in(change),
            is_audited=raw["mode"] != "data" and change["actions"] != ["forget"],
            actions=tuple(change["actions"]),
            replaced_because=_replaced_because(raw),
            last_saved=None if raw.get("deposed") else dig(drift.get(raw["address"]), "change", "before"),
        )


def _blocks(module: Json | None, prefix: str = "", *, waits: bool = False) -> Iterator[tuple[str, Json]]:
    """The resource blocks of a configuration, by address."""
    for raw in dig(module, "resources") or ():
        yield prefix + raw["address"], raw | {"depends_on": waits or raw.get("depends_on")}
    for name, call in members(dig(module, "module_calls")):
        yield from _blocks(call.get("module"), f"{prefix}module.{name}.", waits=waits or bool(call.get("depends_on")))


def _with_block(instance: Instance, blocks: dict[str, Json]) -> Instance:
    """A resource that was taken out of the configuration has none."""
    block = blocks.get(_INSTANCE_KEY.sub("", instance.address.removesuffix(_DEPOSED)), {})
    provider = block["provider_config_key"].replace(":", ".") if "provider_config_key" in block else None
    return replace(instance, provider=provider, has_dependencies=bool(block.get("depends_on")))


def _providers(plan: Json) -> Iterator[tuple[str, Json]]:
    """Any other expression is unknown. One that only names a variable may do more with it, which the plan omits."""
    variables = {f"var.{name}": dig(one, "value") for name, one in members(plan.get("variables"))}

    def value_of(expression: Any, *, is_of_root: bool) -> Any:
        if isinstance(expression, list):  # A nested block.
            return {key: value_of(item, is_of_root=is_of_root) for block in expression for key, item in block.items()}
        if "references" not in expression:
            return expression.get("constant_value", UNKNOWN)
        names = expression["references"]
        return variables.get(names[0], UNKNOWN) if is_of_root and len(names) == 1 else UNKNOWN

    for key, raw in members(dig(plan, "configuration", "provider_config")):
        yield key.replace(":", "."), value_of([raw.get("expressions") or {}], is_of_root="module_address" not in raw)


def _as_it_stands(file: Path, raw: Json, attributes: Json, sensitive: list[FieldPath], *, is_audited: bool) -> Instance:
    """A resource for which nothing is planned."""
    return Instance(
        file,
        raw["address"],
        raw["type"],
        before=attributes,
        after=attributes,
        identity=raw.get("identity") or dig(raw, "change", "before_identity"),
        sensitive=sensitive,
        is_audited=is_audited and raw["mode"] != "data",
    )


def _marked_in(change: Json) -> list[FieldPath]:
    return [*_marked(change.get("after_sensitive")), *_marked(change.get("before_sensitive"))]


def _managed(resources: Iterable[Json] | None) -> list[Json]:
    return [raw for raw in resources or () if raw["mode"] != "data"]


def _planned_addresses(changes: list[Json]) -> set[str]:
    return {
        raw[key] for raw in changes for key in ("address", "previous_address") if key in raw and not raw.get("deposed")
    }


def _is_refresh_only(plan: Json) -> bool:
    """The JSON does not name the mode. Any other plan has a change for each resource, if only a no-op.

    A plan to destroy what is gone already has no change either. Terraform marks that one as not applyable.
    """
    has_changes = _managed(plan.get("resource_changes")) or plan.get("deferred_changes")
    return not has_changes and plan.get("applyable") is not False


def _is_incomplete(plan: Json) -> bool:
    """OpenTofu, and Terraform before 1.8, do not write `complete`. There, a resource that has no change shows it."""
    if "complete" in plan:
        return not plan["complete"] or bool(plan.get("deferred_changes"))
    if not (changes := _managed(plan.get("resource_changes"))):
        return False
    planned = _planned_addresses(changes)
    if any(raw["address"] not in planned for raw in _managed(_in_modules(_shown_state(plan).get("root_module")))):
        return True
    if all(raw["change"]["actions"] == ["delete"] for raw in changes):  # A plan to destroy creates nothing.
        return False
    blocks = {_INSTANCE_KEY.sub("", address) for address in planned}
    return not blocks.issuperset(_configured(dig(plan, "configuration", "root_module")))


def _configured(module: Json | None, prefix: str = "") -> Iterator[str]:
    """The resources that must have an instance. The JSON omits a `for_each` that only calls a function on constants."""

    def is_single(block: Json) -> bool:
        return not block.keys() & {"count_expression", "for_each_expression"}

    yield from (prefix + raw["address"] for raw in _managed(dig(module, "resources")) if is_single(raw))
    for name, call in members(dig(module, "module_calls")):
        if is_single(call):
            yield from _configured(call.get("module"), f"{prefix}module.{name}.")


def _replaced_because(raw: Json) -> str | None:
    if paths := raw["change"].get("replace_paths"):
        return f"the provider cannot change {', '.join(map(print_path, paths))} in place"
    return _REPLACE_REASONS.get(raw.get("action_reason", ""))


def _with_unknown(value: Any, unknown: Any) -> Any:
    """`unknown` has the value's shape, with true where a part is known only after apply."""
    if unknown is True:
        return UNKNOWN
    if isinstance(unknown, dict) and isinstance(value, dict):
        return value | {key: _with_unknown(value.get(key), below) for key, below in unknown.items() if below}
    if isinstance(unknown, list) and isinstance(value, list):
        return [_with_unknown(item, below) for item, below in zip_longest(value, unknown[: len(value)])]
    return value


class PlannedChange(NamedTuple):
    """What a resource's before and after mean for the one object that it stands for."""

    instance: Instance
    before: Json | None  # The manifest in `instance.earlier`.
    after: Json | str | None  # It may be UNKNOWN.
    deploy: DeploySettings
    sensitive: tuple[FieldPath, ...] = ()
    creation: Planned = Planned.CREATE
    deletion: Planned = Planned.DELETE

    def loaded(self) -> Loaded:
        instance = self.instance
        dropped = Loaded(list(self._dropped()))
        if instance.after is None:
            return dropped
        if not _is_known(self.after):
            return Loaded.joined([dropped, Loaded([self._not_yet_known()])])
        if not isinstance(self.after, dict) or header_problem(self.after):
            error = "The file does not say which object this is. It may have been imported, and never applied."
            return Loaded.joined([dropped, Loaded.source_error(instance.address, error)])
        deploy = self.deploy
        if instance.is_created:
            deploy = deploy.replaced(planned=self.creation, planned_because=instance.replaced_because)
        elif instance.actions == ("no-op",):
            deploy = deploy.replaced(left_alone=_UNPLANNED)
        previous = self.before if _identity(self.before) == _identity(self.after) else None
        declared = Desired.of(self.after, instance.location, deploy=deploy, previous=previous, sensitive=self.sensitive)
        return Loaded.joined([dropped, Loaded([declared])])

    def _dropped(self) -> Iterator[Desired]:
        instance = self.instance
        if not instance.before or not self.before or header_problem(self.before):
            return
        is_renamed = _is_known(self.after) and _identity(self.before) != _identity(self.after)
        if instance.is_deleted or is_renamed:
            deploy = self.deploy.replaced(planned=self.deletion if instance.is_deleted else Planned.ABANDON)
            yield Desired.of(self.before, instance.location, intent=Intent.DROPPED, deploy=deploy)

    def _not_yet_known(self) -> Desired:
        instance = self.instance
        if self.before and not instance.is_created and not header_problem(self.before):
            return Desired.of(self.before, instance.location, intent=Intent.EXISTS, deploy=self.deploy)
        return Desired(Ref(SOURCE, "", instance.address), instance.location, intent=Intent.PLANNED, deploy=self.deploy)


def _is_known(body: object) -> bool:
    """Whether it is known before apply which object this is."""
    return UNKNOWN not in (body, dig(body, "apiVersion"), dig(body, "metadata"), *_identity(body))


def _identity(body: object) -> list[object]:
    return [dig(body, "kind"), dig(body, "metadata", "namespace"), dig(body, "metadata", "name")]
