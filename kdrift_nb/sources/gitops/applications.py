"""An application of either tool, with what both tools' loaders need: live marks, listed objects and ignore settings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from kdrift_nb.deployers.base import Deployer
from kdrift_nb.deployers.jq_paths import parse_selections
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, Location, Notice, Planned, SourceKind
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.sources.base import Desired, FailedApplication, Loaded, Reader, Unchecked
from kdrift_nb.sources.gitops.rendering import Capabilities, Rendered
from kdrift_nb.sources.gitops.repositories import LacksCommit, Repositories
from kdrift_nb.sources.helm.preview import differences_of_renders


class Fate(Enum):
    """What a previewed commit does to an application as a whole."""

    KEPT = auto()
    ADDED = auto()  # It is not in the cluster yet.
    DELETED = auto()  # It never deploys the commit.


class Application(NamedTuple):
    """An Application of Argo CD, or a Kustomization or HelmRelease of Flux."""

    ref: Ref
    body: Json
    fate: Fate = Fate.KEPT

    @property
    def spec(self) -> Json:
        return self.body.get("spec") or {}

    @property
    def status(self) -> Json:
        return self.body.get("status") or {}

    @property
    def location(self) -> Location:
        return Location(SourceKind.APPLICATION, title_of(self.ref))

    def condition(self, name: str) -> Json:
        """Empty if its status has none of this type."""
        return next((one for one in self.status.get("conditions") or () if one.get("type") == name), {})

    def error(self, message: str) -> Loaded:
        """An `error` row under its own key."""
        return Loaded.error(self.ref, self.location, message)

    def warning(self, code: Code, rest_of_sentence: str) -> Loaded:
        return Loaded.warning(code, f"{self.location} {rest_of_sentence}")

    def failure(self, why: str, rest_of_sentence: str) -> Loaded:
        """Drift at its own key, and a warning that tells more."""
        warning = self.warning(Code.RELEASE_STATE, rest_of_sentence)
        return warning._replace(failures=[FailedApplication(self.ref, self.location, why)])


class LoadedApplication(NamedTuple):
    """What loading one application gave."""

    application: Application
    loaded: Loaded = Loaded()
    after: Rendered | None = None  # At the previewed commit. None if it was not previewed.
    before: Rendered = Rendered([])  # As it is deployed. It is empty where that is not known.
    is_unchanged: bool = False  # The commit leaves it alone, which was found without a render.

    @classmethod
    def of(cls, load: Callable[[Application], "LoadedApplication"], application: Application) -> "LoadedApplication":
        """One application that fails stops no other."""
        try:
            return load(application)
        except (KdriftError, OSError) as error:
            return cls(application, application.error(reason_of(error)))

    @property
    def previewed_objects(self) -> Sequence[Desired]:
        return () if self.after is None else self.loaded.objects

    @property
    def encrypted_anew(self) -> set[str]:
        """The Secrets whose cipher text the commit changes."""
        ciphers = self.after.ciphers if self.after else {}
        return {key for key, digest in ciphers.items() if self.before.ciphers.get(key) != digest}

    @property
    def changed_keys(self) -> list[str]:
        """The objects that the commit adds, changes or drops. A value that each render draws anew is no change."""
        if self.after is None:
            return []
        found = differences_of_renders(list(self.before.objects), list(self.after.objects), "")
        keys = {key for key, paths in found.items() if paths - self.after.unstable.get(key, set())}
        return sorted(keys | self.encrypted_anew)


class Workspace:
    """What the applications of one source share while they are loaded."""

    def __init__(self, reader: Reader, repositories: Repositories) -> None:
        self.reader = reader
        self.repositories = repositories
        self.live = LiveObjects(reader)
        self.get = Once(reader.get)
        self.applications = Once(self._applications)
        self.capabilities = Once(lambda: Capabilities(reader.server_version, reader.api_versions()))

    def pruned(self, desired: Desired) -> Json | None:
        """The live object, if its application deletes it. It is empty where that cannot be read."""
        if desired.intent is not Intent.DROPPED or desired.deploy.planned is Planned.ABANDON:
            return None
        try:
            live = self.get(desired.ref)
        except Unreadable:
            return {}
        return None if live is None or deployer_named(desired.deploy.tool).keeps_when_dropped(live) else live

    def _applications(self, gvk: Gvk, namespace: str) -> list[Application]:
        """An empty namespace means all. There are none of a kind that is not served."""
        served = self.reader.resolved(Ref(gvk, "", ""))
        bodies = self.reader.objects(served.gvk, namespace) if served else []
        return [Application(Ref(gvk, body["metadata"]["namespace"], body["metadata"]["name"]), body) for body in bodies]


def as_deployed(render: Callable[[], Rendered]) -> tuple[Rendered, Loaded]:
    """For a preview: the commit that is deployed, which tells what the previewed commit changes.

    A commit that does not render is no error, since the previewed one may be its repair.
    """
    try:
        return render(), Loaded()
    except LacksCommit as error:
        message = f"{error} Without that commit, a preview cannot tell its own changes from edits in the cluster."
        return Rendered([]), Loaded.source_error(f"history of {error.repository}", message)
    except (KdriftError, OSError):
        return Rendered([]), Loaded()


def title_of(ref: Ref) -> str:
    return f"{ref.gvk.kind} {ref.namespace}/{ref.name}"


def reason_of(error: KdriftError | OSError) -> str:
    """An OSError's own text names the temporary folder."""
    return f"Its files cannot be used: {error.strerror}." if isinstance(error, OSError) else str(error)


class LiveObjects:
    """Lists each kind in each namespace once, for all applications."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._listed = Once(self._list)
        self.marked = Once(self._marked)

    def placed(self, ref: Ref) -> Ref:
        """With no namespace if its kind has none. Its text is then its resource key."""
        return self._reader.resolved(ref) or ref

    def lacks_namespace(self, ref: Ref) -> bool:
        """Whether it names none, although its kind has namespaces."""
        served = self._reader.resolved(ref._replace(namespace="any"))
        return not ref.namespace and served is not None and bool(served.namespace)

    def metadata(self, ref: Ref) -> Json | None:
        """None if the object is absent. Raises Unreadable."""
        if not (served := self._reader.resolved(ref)):
            return None
        if (listed := self._listed(served.gvk, served.namespace)) is not None:
            return listed.get(served.name)
        found = self._reader.get(served)
        return found["metadata"] if found else None

    def _marked(self, deployer: Deployer, gvk: Gvk, namespace: str) -> dict[str, list[tuple[Ref, Json]]]:
        """The objects that a deployer has marked, by what their marks name. None are found that cannot be listed."""
        found = defaultdict(list)
        for name, metadata in (self._listed(gvk, namespace) or {}).items():
            ref = Ref(gvk, metadata.get("namespace") or "", name)
            if mark := deployer.mark_on(ref, metadata):
                found[str(mark)].append((ref, metadata))
        return found

    def _list(self, gvk: Gvk, namespace: str) -> dict[str, Json] | None:
        try:
            found = self._reader.objects(gvk, namespace, metadata_only=True)
        except Unreadable:
            return None
        return {item["metadata"]["name"]: item["metadata"] for item in found}


def missing_object(ref: Ref, location: Location, deploy: DeploySettings, origin: Origin) -> Loaded:
    return Loaded([Desired(ref, location, intent=Intent.GONE, deploy=deploy.replaced(redeployed_origin=origin))])


def without_values(ref: Ref, location: Location, why: str) -> Loaded:
    """Another source may have them."""
    error = f"The cluster does not keep its desired values. {why}"
    return Loaded(unchecked=[Unchecked(ref, location, error, is_fallback=True)])


def orphaned_object(ref: Ref, location: Location, deploy: DeploySettings, *, is_pruned: bool) -> Desired:
    return Desired(
        ref, location, intent=Intent.DROPPED, deploy=deploy.replaced(planned=None if is_pruned else Planned.ABANDON)
    )


class IgnoredFields(NamedTuple):
    """What one setting ignores in one object."""

    selections: Sequence[Any] = ()  # JSON pointers and jq paths.
    managers: Sequence[str] = ()
    untranslated: Sequence[Any] = ()


def with_ignores(desired: Desired, ignores: Iterable[IgnoredFields]) -> Loaded:
    if desired.intent is not Intent.DECLARED:
        return Loaded([desired])
    selections: list[str] = []
    managers: list[str] = []
    untranslated: list[Any] = []
    for ignore in ignores:
        managers += map(str, ignore.managers)
        untranslated += ignore.untranslated
        for text in ignore.selections:
            if isinstance(text, str) and parse_selections(text):
                selections.append(text)
            else:
                untranslated.append(text)
    deploy = desired.deploy.replaced(
        computed_selections=tuple(selections) or None, computed_managers=tuple(managers) or None
    )
    return Loaded([desired._replace(deploy=deploy)], notices=[_warning(desired, one) for one in untranslated])


def _warning(desired: Desired, setting: Any) -> Notice:
    message = (
        f"kdrift-nb cannot translate the ignore setting {to_json(setting)} of {desired.location}, so it hides nothing."
    )
    return Notice(str(desired.ref), None, Code.UNTRANSLATED_IGNORE, message)
