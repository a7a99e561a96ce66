"""A helm_release: the objects that it has deployed, or that its plan would install, upgrade or uninstall."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kdrift_nb.deployers.base import CREATE_NAMESPACE, FORCE
from kdrift_nb.deployers.helm import Helm
from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, listed, members, text_of
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.helm.preview import Chart, KeptValues, Preview
from kdrift_nb.sources.helm.release import LoadedRelease, load_install, load_release, pending_error
from kdrift_nb.sources.helm.revisions import History, Revision, find_releases, release_key
from kdrift_nb.sources.helm.values import by_dotted_path, left_out, merged
from kdrift_nb.sources.links import check_chart
from kdrift_nb.sources.terraform.helm_arguments import Arguments
from kdrift_nb.sources.terraform.plans import Instance, decoding

_PROVIDERS_HELM = 3  # The major version that the provider is built on.


def load_helm_releases(instances: list[Instance], reader: Reader, root: Path) -> Loaded:
    """Uninstalls come first, since an install may take the place of a release at another address."""
    if not instances:
        return Loaded()
    with decoding(instances[0].file):
        sides = [(one, Arguments.of(one, one.before), Arguments.of(one, one.after)) for one in instances]
    parts = [Loaded(secrets=[side.secrets for _, *both in sides for side in both if side])]
    names: set[Ref] = set()
    objects: list[Desired] = []
    for instance, before, _ in sides:
        if before and instance.is_deleted:
            release = _ManagedRelease(instance, before, reader, root)
            parts.append(release.uninstall())
            if instance.is_deleted_first:
                names.add(release.key)
                objects += parts[-1].objects
    for instance, before, after in sides:
        if after and instance.is_created:
            release = _ManagedRelease(instance, after, reader, root)
            parts.append(release.install(_Uninstalled(release.key in names, objects)))
        elif before and after:
            parts.append(_ManagedRelease(instance, after, reader, root).as_planned(before))
    return Loaded.joined(parts)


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
    def __init__(self, instance: Instance, arguments: Arguments, reader: Reader, root: Path) -> None:
        self.instance = instance
        self.arguments = arguments
        self.reader = reader
        self.root = root
        self.namespace = arguments.namespace or reader.namespace
        self.key = release_key(shown(self.namespace), shown(arguments.name))
        self.about = shown(f"{instance.address} (release {self.namespace}/{arguments.name})")

    def uninstall(self) -> Loaded:
        try:
            if not (history := self._history()):
                return self._warning("is in the state, but the cluster has no such release")
            loaded = self._load(history, Deployed.of(self.arguments, history.current))
        except KdriftError as error:
            return self._error(str(error))
        found = []
        for desired in loaded.objects:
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
            preview = self._preview({}, ["--take-ownership"] if uninstalled.objects else [])
            sensitive = self.arguments.sensitive_names
            loaded = self._checked(load_install(self.reader, self.namespace, self.arguments.name, sensitive, preview))
        except KdriftError as error:
            return self._error(str(error))
        origin = Origin.CLUSTER if self.instance.last_saved else None  # Somebody uninstalled it.
        loaded = _with_settings(
            loaded, planned=Planned.ADOPT, planned_because=self.instance.replaced_because, redeployed_origin=origin
        )
        if self.arguments.says("create_namespace"):
            loaded = _with_settings(loaded, options=(CREATE_NAMESPACE,))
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
            elif deployed.difference or (deployed.is_by_hand and self._is_local(self.arguments.chart(self.root))):
                parts = [self._against_arguments(history, deployed)]
            else:
                parts = [self._load(history, deployed)]
        except KdriftError as error:
            return self._error(str(error))
        if deployed.difference:
            parts.append(self._warning(f"was changed outside Terraform: {deployed.difference}"))
        return Loaded.joined([*parts, pending_error(history)])

    def _upgrade(self, history: History, deployed: Deployed) -> Loaded:
        try:
            loaded = self._load(history, deployed, self._preview(deployed.write_only))
        except KdriftError as error:
            return Loaded.joined([self._load(history, deployed), self._error(str(error))])
        if deployed.difference:
            loaded = _with_settings(loaded, redeployed_origin=Origin.UNKNOWN)
        if self.arguments.says("force_update"):
            loaded = _with_settings(loaded, options=(FORCE,))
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
        return _with_settings(loaded, redeployed_origin=Origin.CLUSTER if deployed.difference else Origin.UNKNOWN)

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
        release = load_release(self.reader, history, sensitive, preview)
        return self._checked(release) if preview else self._at_address(release.loaded)

    def _preview(self, write_only: Json, flags: list[str] | None = None) -> Preview:
        arguments, chart = self.arguments, self.arguments.chart(self.root)
        if reason := arguments.why_not_renderable():
            raise KdriftError(f"It cannot be rendered: {reason}.")
        if chart.reference.startswith((".", "/")) and not self._is_local(chart):
            raise KdriftError(
                f"Its chart {chart.reference} is not found from {self.root.absolute()}. "
                "Give the folder that Terraform ran in as root."
            )
        if chart.reference:
            check_chart(self.root / chart.reference)
        return Preview(
            chart,
            merged(arguments.values(), write_only),
            arguments.reuse(),
            major_version=_PROVIDERS_HELM,
            flags=[*arguments.flags(), *(flags or ())],
            secrets=self.instance.secrets + arguments.secrets,
        )

    def _is_local(self, chart: Chart) -> bool:
        return not chart.repo and bool(chart.reference) and (self.root / chart.reference).exists()

    def _checked(self, release: LoadedRelease) -> Loaded:
        """A plan notes the version of a local chart, which shows whether the folder still holds that chart."""
        chart, found = self.arguments.chart(self.root), str(release.chart_version)
        is_stale = chart.version and chart.version.removeprefix("v") != found.removeprefix("v")
        if self.instance.is_changed and is_stale and self._is_local(chart):
            raise KdriftError(
                f"The plan was made with version {chart.version} of {chart.reference}, which is now {found}."
            )
        return self._at_address(release.loaded)

    def _at_address(self, loaded: Loaded) -> Loaded:
        return loaded._replace(objects=[one._replace(location=self.instance.location) for one in loaded.objects])

    def _own_row(self, intent: Intent, redeployed_origin: Origin | None = None) -> Loaded:
        deploy = DeploySettings(Terraform.tool, redeployed_origin=redeployed_origin)
        return Loaded([Desired(self.key, self.instance.location, intent=intent, deploy=deploy)])

    def _warning(self, words: str, code: Code = Code.RELEASE_STATE) -> Loaded:
        return Loaded.warning(code, f"{self.about} {words}.")

    def _error(self, message: str) -> Loaded:
        return Loaded.error(self.key, self.instance.location, message)


def _with_settings(loaded: Loaded, **settings: Any) -> Loaded:
    return loaded._replace(objects=[one._replace(deploy=one.deploy.replaced(**settings)) for one in loaded.objects])


def _is_by_hand(revision: Revision) -> bool:
    return any(writer.startswith("helm") for writer in revision.writers)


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
