"""The objects of one HelmRelease: from helm-controller's record, or as a merge would install or upgrade it."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kdrift_nb.deployers.base import CREATE_NAMESPACE, FORCE
from kdrift_nb.deployers.helm import CORRECTS_DRIFT, Helm, hook_events
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, LeftAlone, Planned
from kdrift_nb.model.values import Json, dig, is_same, scalars, yaml_safe_json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction.messages import scrub_message
from kdrift_nb.sources.base import Desired, Loaded, ref_of
from kdrift_nb.sources.flux.artifact import TIMING
from kdrift_nb.sources.flux.ignore_targets import ignores_for
from kdrift_nb.sources.flux.release_charts import NextChart, ReleaseCharts
from kdrift_nb.sources.flux.release_values import post_rendered, secret_values, values_of, with_own_metadata
from kdrift_nb.sources.flux.variables import holders_of, is_altered, telling
from kdrift_nb.sources.gitops.applications import Application, IgnoredFields, LoadedApplication, reason_of, with_ignores
from kdrift_nb.sources.gitops.charts import TemplateRequest
from kdrift_nb.sources.gitops.git import Export
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.tool import settings_but
from kdrift_nb.sources.gitops.workspace import Site, Workspace
from kdrift_nb.sources.helm.chart_files import unpack_chart
from kdrift_nb.sources.helm.hooks_and_crds import crds_of, desired_crds, desired_hooks
from kdrift_nb.sources.helm.release import load_release, with_settings
from kdrift_nb.sources.helm.revisions import History, find_releases, objects_of
from kdrift_nb.sources.helm.values import integer_flags, merged

HELM_RELEASE = Gvk("helm.toolkit.fluxcd.io", "v2", "HelmRelease")
_DRIFT_DETECTION = "helm.toolkit.fluxcd.io/driftDetection"
_LONGEST_NAME = 53
_CRDS_STAY = LeftAlone(
    "Flux does not upgrade what is in this chart's crds/", "Set the HelmRelease's upgrade.crds to CreateReplace."
)
# The chart is compared apart, and the others cause no upgrade.
_SETTINGS = settings_but(
    [
        *TIMING,
        *("chart", "chartRef", "install", "upgrade", "test", "rollback", "uninstall", "maxHistory", "driftDetection"),
        *("waitStrategy", "persistentClient", "serviceAccountName"),
    ]
)


class _ReleasePlace(NamedTuple):
    """A change of any of these uninstalls the release."""

    name: str
    namespace: str
    storage_namespace: str

    @classmethod
    def of(cls, release: Application) -> "_ReleasePlace":
        spec, (_, namespace, name) = release.spec, release.ref
        name = spec.get("releaseName") or "-".join(filter(None, (spec.get("targetNamespace"), name)))
        if len(name) > _LONGEST_NAME:
            name = f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        return cls(name, spec.get("targetNamespace") or namespace, spec.get("storageNamespace") or namespace)


class ReleaseLoader:
    def __init__(self, release: Application, workspace: Workspace, site: Site) -> None:
        self._release = release
        self._workspace = workspace
        self._site = site

    def as_deployed(self) -> LoadedApplication:
        release = self._release.today
        secrets = Loaded(secrets=telling(list(secret_values(release, self._workspace.today))))
        history, redeployed = self._history()
        loaded = load_release(self._site.reader, history, sensitive=()).loaded
        crds = (
            found
            for one in loaded.objects
            if one.is_fallback
            for found in self._under_crd_policy(one, is_install=False)
        )
        loaded = loaded._replace(objects=[*(one for one in loaded.objects if not one.is_fallback), *crds])
        return LoadedApplication(self._release, self._located(Loaded.joined([loaded, secrets, redeployed])))

    def preview(self) -> LoadedApplication | None:
        release, workspace = self._release, self._workspace
        has_other_settings = (
            bool(_SETTINGS(release.today.body, release.body))
            or any(is_altered(ref, workspace.merged) for ref in holders_of(release))
            # A release that is resumed catches up with whatever has changed since it was suspended.
            or bool(release.today.spec.get("suspend") and not release.spec.get("suspend"))
        )
        charts, is_installed = ReleaseCharts(release, workspace), bool(release.status.get("history"))
        if not (charts.may_change() or has_other_settings):
            return None
        try:
            return (
                self._upgraded(charts, has_other_settings=has_other_settings)
                if is_installed
                else self._installed(charts)
            )
        except (KdriftError, OSError) as error:
            if not is_installed:
                raise
            failed = release.error(f"{reason_of(error)} Its objects are compared as deployed.")
            return LoadedApplication(release, Loaded.joined([self.as_deployed().loaded, failed]))

    def _installed(self, charts: ReleaseCharts) -> LoadedApplication:
        chart = charts.after_merge(None)
        rendered, secrets = self._render(chart, self._values(), None)
        loaded = Loaded(_of_chart(self._desired(rendered, None, {}), chart), secrets=secrets)
        return self._outcome(loaded, rendered, Rendered([]))

    def _upgraded(self, charts: ReleaseCharts, *, has_other_settings: bool) -> LoadedApplication | None:
        release, (history, redeployed) = self._release, self._history()
        record, location = history.current.open(), history.current.location
        charts.note_in_use(record)
        values = self._values()
        if dig(release.spec, "upgrade", "preserveValues"):
            values = merged(record["config"], values)
        why_uninstalled = self._why_uninstalled()
        is_upgraded = has_other_settings and (
            bool(why_uninstalled)
            or not is_same(values, record["config"])
            or any(release.spec.get(key) != release.today.spec.get(key) for key in ("postRenderers", "commonMetadata"))
        )
        if not (is_upgraded or charts.may_change()):
            return None
        chart = self._chart(charts, history, record, is_needed=is_upgraded)
        held_back = Loaded()
        if chart.is_held_back:
            message = (
                "keeps its deployed chart: Flux takes a new one only for a new version, "
                f"and the commit has {chart.metadata['version']} too."
            )
            held_back = release.warning(Code.NOT_COMPARED, message)
        if not (is_upgraded or chart.is_new):
            return (
                LoadedApplication(release, Loaded.joined([self.as_deployed().loaded, held_back]))
                if chart.is_held_back
                else None
            )
        is_renamed = chart.metadata.get("name") != dig(record, "chart", "metadata", "name")
        if is_renamed and dig(release.spec, "upgrade", "chartNameChangeStrategy") != "InPlaceUpdate":
            why_uninstalled = why_uninstalled or "its chart has another name"

        rendered, secrets = self._render(chart, values, None if why_uninstalled else record)
        crds = [with_own_metadata(body, release, {}) for body in crds_of(record, location)]
        before = Rendered(objects_of(record, location), files=chart.earlier_files, crds=crds)
        earlier = {str(self._placed(body, record["namespace"])): body for body in (*before.objects, *before.crds)}
        objects = list(self._desired(rendered, None if why_uninstalled else record, earlier))
        if why_uninstalled:
            planned = {
                "planned": Planned.ADOPT,
                "planned_because": f"Flux uninstalls the release first: {why_uninstalled}",
            }
            objects = list(with_settings(Loaded(objects), **planned).objects)
        kept = set() if why_uninstalled else {str(one.ref) for one in objects if not one.is_fallback}
        for body in before.objects:
            if str(ref := self._placed(body, record["namespace"])) not in kept:
                deploy = Helm.settings_of(record)
                if why_uninstalled:
                    deploy = deploy.replaced(
                        planned=Planned.ABANDON if Helm.keeps_on_uninstall(body) else Planned.DELETE
                    )
                objects.insert(0, Desired(ref, release.location, body, Intent.DROPPED, deploy))
        deployed = load_release(self._site.reader, history, sensitive=()).loaded._replace(
            objects=_of_chart(objects, chart), secrets=secrets
        )
        return self._outcome(Loaded.joined([deployed, redeployed, held_back]), rendered, before)

    def _values(self) -> Json:
        return values_of(self._release, self._workspace.merged)

    def _why_uninstalled(self) -> str | None:
        before, after = _ReleasePlace.of(self._release.today), _ReleasePlace.of(self._release)
        names = (
            field.replace("_", " ")
            for field, old, new in zip(_ReleasePlace._fields, before, after, strict=True)
            if old != new
        )
        return next((f"it gets another {name}" for name in names), None)

    def _chart(self, charts: ReleaseCharts, history: History, record: Json, *, is_needed: bool) -> NextChart:
        """The record stands in for a chart that stays, where that cannot be had or Git has other files for it."""
        try:
            chart = charts.after_merge(record)
        except KdriftError:
            if charts.may_change() or not (recorded := self._recorded(history, record)):
                raise
            return recorded
        if is_needed and not (chart.is_new or chart.is_fetched) and (recorded := self._recorded(history, record)):
            return recorded._replace(is_held_back=chart.is_held_back)
        if is_needed and chart.is_held_back:
            raise KdriftError(
                "The commit changes its chart and keeps the version, so Flux upgrades it with the old chart. "
                "Raise the version."
            )
        return chart

    def _recorded(self, history: History, record: Json) -> NextChart | None:
        """None unless the record's chart gives the deployed objects again. It holds no subchart."""
        if dig(record, "chart", "metadata", "dependencies"):
            return None
        folder = Path(tempfile.mkdtemp(dir=self._workspace.folder))
        with contextlib.suppress(KdriftError):
            unpack_chart(record["chart"], folder, history.current)
            chart = NextChart(Export.of_folder(folder), folder, record["chart"]["metadata"], {}, is_new=False)
            again = self._template(chart, record["config"], record, []).objects
            if set(map(ref_of, objects_of(record, history.current.location))) <= set(map(ref_of, again)):
                return chart
        return None

    def _render(self, chart: NextChart, values: Json, record: Json | None) -> tuple[Rendered, list[str]]:
        """With the values to hide. With no record it is an install."""
        release, workspace = self._release, self._workspace
        secrets = telling([*secret_values(release.today, workspace.today), *secret_values(release, workspace.merged)])
        found = self._template(chart, values, record, secrets)
        crds = [with_own_metadata(body, release, {}) for body in found.crds]
        objects = post_rendered([body for body in found.objects if not hook_events(body)], release, secrets)
        return found._replace(objects=objects, crds=crds, hooks=list(filter(hook_events, found.objects))), secrets

    def _template(self, chart: NextChart, values: Json, record: Json | None, secrets: list[str]) -> Rendered:
        settings = self._release.spec.get("upgrade" if record else "install") or {}
        name, namespace = (record["name"], record["namespace"]) if record else _ReleasePlace.of(self._release)[:2]
        flags = ["--values=-", *integer_flags(values), *(["--is-upgrade"] if record else [])]
        # `lookup` reads any Secret. So a chart gets the cluster only if the commit wrote none of its templates.
        deployed = set(scalars(record["config"])) if record else set()
        is_trusted = chart.is_fetched and all(one in deployed for one in scalars(values) if "{{" in str(one))
        request = TemplateRequest(
            name=name,
            namespace=namespace,
            capabilities=self._site.capabilities(),
            major_version=4 if self._has_helm_4() else 3,
            flags=[*flags, "--include-crds"],
            stdin=yaml_safe_json(values),
            replaced=chart.replaced,
            skips_schema=bool(settings.get("disableSchemaValidation")),
            has_lookups=True,
            cluster=self._site.reader if is_trusted else None,
            scrub=partial(scrub_message, values=secrets),
        )
        return self._workspace.charts.render(chart.export, chart.folder, request, self._workspace.merged.downloads)

    def _has_helm_4(self) -> bool:
        """It came with Flux 2.8, as this setting did."""
        return self._workspace.hub.has_setting(HELM_RELEASE, "install", "serverSideApply")

    def _desired(self, rendered: Rendered, record: Json | None, earlier: dict[str, Json]) -> Iterator[Desired]:
        release, namespace = self._release, record["namespace"] if record else _ReleasePlace.of(self._release).namespace
        install = release.spec.get("install") or {}
        deploy = Helm.settings_of(record or {})
        if not record:
            options = (CREATE_NAMESPACE,) if install.get("createNamespace") else None
            deploy = deploy.replaced(
                server_side=self._has_helm_4() and install.get("serverSideApply") is not False, options=options
            )
        for body in rendered.objects:
            ref, own = self._placed(body, namespace), deploy.replaced(unstable_fields=rendered.unstable_fields(body))
            yield Desired(ref, release.location, body, deploy=own, previous=earlier.get(str(ref)))
        for one in desired_crds(rendered.crds, release.location, namespace, deploy, is_install=False):
            previous = earlier.get(str(self._placed(one.body or {}, namespace)))
            yield from self._under_crd_policy(one._replace(previous=previous), is_install=not record)
        operation = "upgrade" if record else "install"
        if not dig(release.spec, operation, "disableHooks"):
            yield from desired_hooks(rendered.hooks, operation, release.location, namespace, deploy)

    def _under_crd_policy(self, crd: Desired, *, is_install: bool) -> Iterator[Desired]:
        """Flux installs crds/ itself, and may be told to upgrade it too. With Skip for both, it is somebody else's."""
        install, upgrade = (self._release.spec.get(key) or {} for key in ("install", "upgrade"))
        on_install = install.get("crds") or ("Skip" if install.get("skipCRDs") else "Create")
        policy = on_install if is_install else upgrade.get("crds") or "Skip"
        if crd.body and (policy, on_install) != ("Skip", "Skip"):
            left_alone = None if policy == "CreateReplace" else _CRDS_STAY.replaced(is_created=policy == "Create")
            yield crd._replace(deploy=crd.deploy.replaced(left_alone=left_alone))

    def _placed(self, body: Json, namespace: str) -> Ref:
        ref = ref_of(body, namespace)
        return self._site.live.placed(ref)._replace(gvk=ref.gvk)

    def _outcome(self, loaded: Loaded, rendered: Rendered, before: Rendered) -> LoadedApplication:
        warnings = rendered.warnings(self._release.location)
        return LoadedApplication(self._release, self._located(Loaded.joined([loaded, warnings])), rendered, before)

    def _located(self, loaded: Loaded) -> Loaded:
        """With the HelmRelease's name and settings."""
        release, parts = self._release, [loaded._replace(objects=[])]
        for desired in loaded.objects:
            ref = self._site.live.placed(desired.ref)._replace(gvk=desired.ref.gvk)
            deploy = desired.deploy if desired.is_fallback else _as_upgraded(release, desired.deploy)
            located = desired._replace(ref=ref, location=release.location, deploy=deploy)
            parts.append(with_ignores(located, _ignores(release, located)))
        return Loaded.joined(parts)

    def _history(self) -> tuple[History, Loaded]:
        """Up to Flux's own revision. A newer one is somebody else's, unless Flux is upgrading just now.

        The status has the release's name, which Flux may have made up and cut short.
        """
        release = self._release.today
        if not (snapshots := release.status.get("history")):
            raise KdriftError("Flux has not installed it yet.")
        name, known = snapshots[0]["name"], snapshots[0].get("version") or 0
        namespace = release.status.get("storageNamespace") or _ReleasePlace.of(release).storage_namespace
        releases = find_releases(self._site.reader, namespace, name)
        if not releases.installed:
            raise KdriftError(
                f"No record of the Helm release {name} was found in {namespace}. {releases.failure_text}".strip()
            )
        history = releases.installed[0]
        is_running = release.condition("Ready").get("status") == "Unknown" and not release.spec.get("suspend")
        if history.current.number <= known or is_running:
            return history, Loaded()
        own = [replace(one, status="deployed") for one in history.revisions if one.number == known]
        failure = release.failure(
            "somebody else deployed it",
            f"last deployed revision {known} of its release, and somebody else has deployed revision "
            f"{history.current.number}. Its objects are compared with {'the former' if own else 'that'}.",
        )
        return History(own) if own else history, failure


def _of_chart(objects: Iterable[Desired], chart: NextChart) -> list[Desired]:
    return [one._replace(deploy=one.deploy.replaced(chart=Helm.chart_name(chart.metadata))) for one in objects]


def _as_upgraded(release: Application, deploy: DeploySettings) -> DeploySettings:
    """The HelmRelease has a say in how its next upgrade writes, beside the release's record."""
    upgrade = release.spec.get("upgrade") or {}
    switches = {FORCE: upgrade.get("force"), CORRECTS_DRIFT: dig(release.spec, "driftDetection", "mode") == "enabled"}
    server_side = {"enabled": True, "disabled": False}.get(str(upgrade.get("serverSideApply")), deploy.server_side)
    options = (*(deploy.options or ()), *(name for name, is_on in switches.items() if is_on))
    return deploy.replaced(server_side=server_side, options=options or None)


def _ignores(release: Application, desired: Desired) -> Iterator[IgnoredFields]:
    body = desired.body or {}
    if "disabled" in (dig(body, "metadata", section, _DRIFT_DETECTION) for section in ("labels", "annotations")):
        yield IgnoredFields([""])  # The pointer to the whole object.
    yield from ignores_for(dig(release.spec, "driftDetection", "ignore"), desired.ref, body)
