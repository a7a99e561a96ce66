"""A helm_release: the objects that it has deployed, or that its plan would install, upgrade or uninstall."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.base import CREATE_NAMESPACE, FORCE
from kdrift_nb.deployers.helm import Helm, kinds_defined_by
from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import DeploySettings, Intent, LeftAlone, Planned
from kdrift_nb.model.values import Json, listed, members, text_of
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.helm.hooks_and_crds import desired_hooks, hooks_of
from kdrift_nb.sources.helm.preview import TAKE_OWNERSHIP, KeptValues, Preview
from kdrift_nb.sources.helm.release import LoadedRelease, load_install, load_release, pending_error, with_settings
from kdrift_nb.sources.helm.revisions import History, Revision, find_releases, release_key
from kdrift_nb.sources.helm.values import by_dotted_path, left_out, merged
from kdrift_nb.sources.links import check_chart
from kdrift_nb.sources.terraform.helm_arguments import Arguments
from kdrift_nb.sources.terraform.plans import Instance, decoding

_PROVIDERS_HELM = 3  # The major version that the provider is built on.
_ROUNDS = 3  # How long a chain of releases may be, of which each needs the kinds of the one before.


_LEFT_ALONE = LeftAlone(
    "Terraform does not look at a release's objects, and this plan leaves the release alone",
    "To put it back, change any argument of the helm_release, such as `description`, so that it is upgraded.",
)


class Workplace(NamedTuple):
    """What every release of one file is rendered with."""

    reader: Reader
    root: Path
    post_renderer: str | None
    new_kinds: Sequence[Gvk] = ()


def listed_releases(instances: list[Instance], reader: Reader) -> Loaded:
    """One row for each, with nothing read."""
    parts = []
    for instance, before, after in _sides(instances):
        if arguments := after or before:
            key = release_key(shown(arguments.namespace or reader.namespace), shown(arguments.name))
            secrets = [side.secrets for side in (before, after) if side]
            parts.append(Loaded([Desired(key, instance.location, intent=Intent.LISTED)], secrets=secrets))
    return Loaded.joined(parts)


def _sides(instances: list[Instance]) -> list[tuple[Instance, Arguments | None, Arguments | None]]:
    with decoding(instances[0].file) if instances else contextlib.nullcontext():
        return [(one, Arguments.of(one, one.before), Arguments.of(one, one.after)) for one in instances]


def load_helm_releases(instances: list[Instance], workplace: Workplace, beside: Sequence[Desired]) -> Loaded:
    """`beside` are the objects of the file's other resources.

    Uninstalls come first, since an install may take the place of a release at another address. A release that fails or
    waits for others is rendered again with the kinds that those define, as an operator's configuration needs.
    """
    sides = _sides(instances)
    parts = [Loaded(secrets=[side.secrets for _, *both in sides for side in both if side])]
    names: set[Ref] = set()
    objects: list[Desired] = []
    for instance, before, _ in sides:
        if before and instance.is_deleted:
            release = _ManagedRelease(instance, before, workplace)
            parts.append(release.uninstall())
            if instance.is_deleted_first:
                names.add(release.key)
                objects += parts[-1].objects

    def load(position: int, new_kinds: Sequence[Gvk]) -> Loaded:
        instance, before, after = sides[position]
        if not after:
            return Loaded()
        release = _ManagedRelease(instance, after, workplace._replace(new_kinds=new_kinds))
        if instance.is_created:
            return release.install(_Uninstalled(release.key in names, objects))
        return release.as_planned(before) if before else Loaded()

    found = workplace.reader.in_parallel(lambda position: load(position, ()), range(len(sides)))
    served = set(workplace.reader.api_versions()) if any(one.is_changed for one in instances) else None
    known: dict[int, list[Gvk]] = defaultdict(list)
    for position in [*range(len(sides))] * _ROUNDS if served else ():
        instance = sides[position][0]
        if instance.is_changed and (instance.has_dependencies or found[position].unchecked or known[position]):
            others = [*beside, *(one for at, loaded in enumerate(found) if at != position for one in loaded.objects)]
            created = (
                one.body
                for one in others
                if one.body and one.intent is Intent.DECLARED and one.deploy.is_created_if_absent
            )
            if (kinds := sorted({gvk for gvk in kinds_defined_by(created) if str(gvk) not in (served or ())})) != known[
                position
            ]:
                known[position], found[position] = kinds, load(position, kinds)
    return Loaded.joined([*parts, *found])


class _Uninstalled(NamedTuple):
    """What the plan uninstalls before it installs a release."""

    has_its_name: bool
    objects: list[Desired]


class Deployed(NamedTuple):
    """Holds a deployed release against the arguments of its helm_release."""

    difference: str | None  # What shows that it was changed outside Terraform.
    is_by_hand: bool  # The helm program wrote its revision, as it also did for a release that was imported.
    write_only: Json  # The deployed values that stand in for set_wo.
    secret_names: list[str]  # Of the deployed values that may come from set_wo.

    @classmethod
    def of(cls, arguments: Arguments, revision: Revision) -> Self:
        is_by_hand = _is_by_hand(revision)
        stated, config = arguments.values(), revision.open()["config"]
        unexplained = _not_as_stated(config, stated) if arguments.write_only_revision else {}
        # Only in a revision of Terraform's own is it certain that set_wo overwrote a stated value.
        write_only = left_out(unexplained, stated) if is_by_hand else unexplained
        difference = _difference(arguments, revision, config, write_only)
        return cls(difference, is_by_hand, write_only, list(by_dotted_path(unexplained)))


class _ManagedRelease:
    def __init__(self, instance: Instance, arguments: Arguments, workplace: Workplace) -> None:
        self.instance = instance
        self.arguments = arguments
        self.workplace = workplace
        self.reader = workplace.reader
        self.chart = arguments.chart(workplace.root)
        self.namespace = arguments.namespace or self.reader.namespace
        self.key = release_key(shown(self.namespace), shown(arguments.name))
        self.about = shown(f"{instance.address} (release {self.namespace}/{arguments.name})")

    def uninstall(self) -> Loaded:
        try:
            if not (history := self._history()):
                return self._warning("is in the state, but the cluster has no such release")
            loaded = self._load(history, Deployed.of(self.arguments, history.current))
        except KdriftError as error:
            return self._error(str(error))
        record, location = history.current.open(), self.instance.location
        hooks = [] if self.arguments.says("disable_webhooks") else hooks_of(record, location)
        found = list(desired_hooks(hooks, "delete", location, self.namespace, Helm.settings_of(record)))
        for desired in (one for one in loaded.objects if not one.is_fallback):  # crds/ stays.
            planned = Planned.ABANDON if Helm.keeps_on_uninstall(desired.body or {}) else Planned.DELETE
            found.append(desired._replace(intent=Intent.DROPPED, deploy=desired.deploy.replaced(planned=planned)))
        return Loaded.joined([loaded._replace(objects=found), self._warning("is uninstalled by the plan")])

    def install(self, uninstalled: _Uninstalled) -> Loaded:
        if UNKNOWN in (self.arguments.name, self.namespace):
            return Loaded.joined([self._own_row(Intent.PLANNED), self._warning("is installed by the plan")])
        try:
            history = None if uninstalled.has_its_name else self._history()
            if history and self.arguments.says("upgrade_install"):
                return self._upgrade(history, Deployed.of(self.arguments, history.current))
            if history:
                return self._error("The plan installs it, and that name is in use, so the apply will fail. Import it.")
            # The objects that are in the way now are gone by then.
            preview = self._preview({}, [TAKE_OWNERSHIP] if uninstalled.objects else [])
            sensitive = self.arguments.sensitive_names
            loaded = self._checked(load_install(self.reader, self.namespace, self.arguments.name, sensitive, preview))
        except KdriftError as error:
            return self._error(str(error))
        origin = Origin.CLUSTER if self.instance.last_saved else None  # Somebody uninstalled it.
        loaded = with_settings(
            loaded, planned=Planned.ADOPT, planned_because=self.instance.replaced_because, redeployed_origin=origin
        )
        if self.arguments.says("create_namespace"):
            objects = [one._replace(deploy=one.deploy.replaced(options=(CREATE_NAMESPACE,))) for one in loaded.objects]
            loaded = loaded._replace(objects=objects)
        parts = [self._with_conflicts(loaded, uninstalled), self._warning("is installed by the plan")]
        if self.arguments.write_only_revision:
            parts.append(self._warning("has write-only values, and is rendered without them", Code.NOT_COMPARED))
        return Loaded.joined(parts)

    def as_planned(self, before: Arguments) -> Loaded:
        """For a release that stays installed. In a state, nothing is planned."""
        try:
            if not (history := self._history()):
                gone = self._own_row(Intent.GONE, redeployed_origin=Origin.CLUSTER)
                return Loaded.joined([gone, self._warning("is in the state, but the cluster has no such release")])
            deployed = Deployed.of(before, history.current)
            if self.instance.is_changed:
                parts = [self._upgrade(history, deployed), self._write_only_change(before)]
            elif deployed.difference or (deployed.is_by_hand and self.chart.path):
                parts = [self._against_arguments(history, deployed)]
            else:
                parts = [self._load(history, deployed)]
        except KdriftError as error:
            return self._error(str(error))
        if deployed.difference:
            parts.append(self._warning(f"was changed outside Terraform: {deployed.difference}"))
        loaded = Loaded.joined([*parts, pending_error(history)])
        return with_settings(loaded, left_alone=_LEFT_ALONE) if self.instance.is_left_alone else loaded

    def _upgrade(self, history: History, deployed: Deployed) -> Loaded:
        try:
            loaded = self._load(history, deployed, self._preview(deployed.write_only))
        except KdriftError as error:
            return Loaded.joined([self._load(history, deployed), self._error(str(error))])
        if deployed.difference:
            loaded = with_settings(loaded, redeployed_origin=Origin.UNKNOWN)
        if self.arguments.says("force_update"):
            loaded = with_settings(loaded, options=(FORCE,))
        return Loaded.joined([loaded, self._warning("is upgraded by the plan")])

    def _against_arguments(self, history: History, deployed: Deployed) -> Loaded:
        """Somebody else deployed the release, so its own manifest is not what Terraform asks for."""
        try:
            preview = self._preview(deployed.write_only)
            if preview.reuse is KeptValues.GIVEN:  # That would keep the very values that were set by hand.
                preview = replace(preview, reuse=KeptValues.NOTHING)
            loaded = self._load(history, deployed, preview)
        except KdriftError as error:
            if not deployed.difference:
                reason = f"The helm program deployed revision {history.current.number}, maybe from another chart."
                return Loaded.joined([self._load(history, deployed), self._error(f"{reason} {error}")])
            not_rendered = self._warning(f"is compared as it is deployed. {str(error).rstrip('.')}", Code.NOT_COMPARED)
            return Loaded.joined([self._load(history, deployed), self._own_row(Intent.ALTERED), not_rendered])
        return with_settings(loaded, redeployed_origin=Origin.CLUSTER if deployed.difference else Origin.UNKNOWN)

    def _write_only_change(self, before: Arguments) -> Loaded:
        if not self.arguments.write_only_revision:
            return Loaded()
        if self.arguments.write_only_revision == before.write_only_revision:
            return self._warning(
                "is previewed with its deployed write-only values. Provider 3.1 leaves them out of an upgrade, "
                "unless set_wo_revision rises",
                Code.NOT_COMPARED,
            )
        words = "gets new write-only values, which are in no plan. The deployed ones stand in for them"
        return Loaded.joined([self._own_row(Intent.PLANNED), self._warning(words, Code.NOT_COMPARED)])

    def _with_conflicts(self, loaded: Loaded, uninstalled: _Uninstalled) -> Loaded:
        """Helm does not take over an object that the release before it has kept, so creating that one fails."""
        if uninstalled.has_its_name or self.arguments.says("take_ownership"):
            return loaded
        kept = {str(old.ref) for old in uninstalled.objects if old.deploy.planned is Planned.ABANDON}
        objects = [
            new._replace(deploy=new.deploy.replaced(planned=Planned.CREATE)) if str(new.ref) in kept else new
            for new in loaded.objects
        ]
        return loaded._replace(objects=objects)

    def _history(self) -> History | None:
        releases = find_releases(self.reader, self.namespace, self.arguments.name)
        if releases.failures and not releases.installed:
            raise KdriftError(releases.failure_text)
        return next(iter(releases.installed), None)

    def _load(self, history: History, deployed: Deployed, preview: Preview | None = None) -> Loaded:
        sensitive = [*self.arguments.sensitive_names, *deployed.secret_names]
        release = load_release(self.reader, history, sensitive, preview, self.chart)
        if preview:
            return self._checked(release)
        kept = [one for one in release.loaded.objects if not (one.is_fallback and self.arguments.says("skip_crds"))]
        return self._at_address(release.loaded._replace(objects=kept))

    def _preview(self, write_only: Json, flags: list[str] | None = None) -> Preview:
        arguments, chart, workplace = self.arguments, self.chart, self.workplace
        arguments.check_chart_is_known()
        if chart.reference.startswith((".", "/")) and not chart.path:
            raise KdriftError(
                f"Its chart {chart.reference} is not found from {workplace.root.absolute()}. "
                "Give the folder that Terraform ran in as root."
            )
        if chart.path:
            check_chart(workplace.root / chart.reference)
        return Preview(
            chart,
            merged(arguments.values(), write_only),
            KeptValues.GIVEN if arguments.wholly_unknown() else arguments.reuse(),  # The deployed values stand in.
            major_version=_PROVIDERS_HELM,
            flags=[*arguments.flags(), *(flags or ())],
            secrets=self.instance.secrets + arguments.secrets,
            post_renderer=arguments.post_renderer(workplace.post_renderer),
            new_kinds=workplace.new_kinds,
            skips_crds=arguments.says("skip_crds"),
            skips_hooks=arguments.says("disable_webhooks") or not self.instance.is_changed,
        )

    def _checked(self, release: LoadedRelease) -> Loaded:
        """A plan notes the version of a local chart, which shows whether the folder still holds that chart."""
        chart, found = self.chart, str(release.chart_version)
        is_stale = chart.version and chart.version.removeprefix("v") != found.removeprefix("v")
        if self.instance.is_changed and is_stale and chart.path:
            raise KdriftError(
                f"The plan was made with version {chart.version} of {chart.reference}, which is now {found}."
            )
        return Loaded.joined([self._at_address(release.loaded), self._undecided(release)])

    def _undecided(self, release: LoadedRelease) -> Loaded:
        """Where an unknown value may decide more than a field. No gate passes on such a preview."""
        if arguments := self.arguments.wholly_unknown():
            why = f"a whole entry of {' and '.join(arguments)} is known only after apply, and may change any object"
            advice = "Move the unknown value to a `set` entry of its own"
        elif release.undecided:
            why = f"a value that is known only after apply decides whether there is {listed(release.undecided, 3)}"
            advice = "Apply what gives the value first, with -target"
        else:
            return Loaded()
        row = self._own_row(Intent.ALTERED, doubt=f"In {self.about}, {why}. {advice}.")
        return Loaded.joined([row, self._warning(f"is previewed in part: {why}. {advice}", Code.NOT_COMPARED)])

    def _at_address(self, loaded: Loaded) -> Loaded:
        return loaded._replace(objects=[one._replace(location=self.instance.location) for one in loaded.objects])

    def _own_row(self, intent: Intent, **settings: Any) -> Loaded:
        deploy = DeploySettings(Terraform.tool, **settings)
        return Loaded([Desired(self.key, self.instance.location, intent=intent, deploy=deploy)])

    def _warning(self, words: str, code: Code = Code.RELEASE_STATE) -> Loaded:
        return Loaded.warning(code, f"{self.about} {words}.")

    def _error(self, message: str) -> Loaded:
        return Loaded.error(self.key, self.instance.location, message)


def _is_by_hand(revision: Revision) -> bool:
    """The helm program writes its records as `Helm`, or under its file's name."""
    return any(writer.lower().startswith("helm") for writer in revision.writers)


def _difference(arguments: Arguments, revision: Revision, config: Json, write_only: Json) -> str | None:
    """A refresh overwrites `metadata` with whatever is deployed, so the values are compared with the arguments."""
    if arguments.revision not in (None, revision.number):
        return f"the state has revision {arguments.revision}, and revision {revision.number} is deployed"
    expected, found = _leaves(merged(arguments.values(), write_only)), _leaves(config)
    # With no values at all, Terraform's own upgrade keeps the earlier ones too.
    keeps_values = arguments.says("reuse_values") or (
        arguments.reuse() is KeptValues.GIVEN and not _is_by_hand(revision)
    )
    paths = expected.keys() if keeps_values else expected.keys() | found.keys()
    differing = sorted(print_path(path) for path in paths if expected.get(path) != found.get(path))
    return f"the deployed values differ from the state's at {listed(differing)}" if differing else None


def _not_as_stated(config: Json, stated: Json) -> Json:
    found = {}
    for key, value in config.items():
        if isinstance(value, dict) and isinstance(stated.get(key), dict):
            if below := _not_as_stated(value, stated[key]):
                found[key] = below
        elif _leaves(value) != _leaves(stated.get(key)):
            found[key] = value
    return found


def _leaves(value: Any, path: FieldPath = ()) -> dict[FieldPath, str]:
    if isinstance(value, dict | list):
        return {leaf: text for step, item in members(value) for leaf, text in _leaves(item, (*path, step)).items()}
    if isinstance(value, float) and value.is_integer():  # Go prints 1.0 as 1.
        value = int(value)
    return {} if value is None else {path: text_of(value)}
