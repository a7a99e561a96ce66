"""An application of either tool, what loading it gives, and the rows and ignore settings that both tools have."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from kdrift_nb.deployers.jq_paths import parse_selections
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, Location, Notice, Planned, SourceKind
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.model.vocabulary import Code, Origin
from kdrift_nb.sources.base import Desired, FailedApplication, Loaded, Unchecked
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.repositories import LacksCommit
from kdrift_nb.sources.helm.preview import differences_of_renders


class Fate(Enum):
    """What a previewed commit does to an application as a whole."""

    KEPT = auto()
    ADDED = auto()  # It is not in the cluster yet.
    DELETED = auto()  # It never deploys the commit.


class Application(NamedTuple):
    """An Application of Argo CD, or a Kustomization or HelmRelease of Flux."""

    ref: Ref
    body: Json  # In a preview it has the settings that the commit leaves it, and today's status.
    fate: Fate = Fate.KEPT
    live: Json | None = None  # In a preview: as it is in the cluster.
    is_named: bool = False  # The user asked for it by its name.

    @classmethod
    def of(cls, gvk: Gvk, body: Json) -> "Application":
        return cls(Ref(gvk, body["metadata"]["namespace"], body["metadata"]["name"]), body)

    @property
    def today(self) -> "Application":
        """One that the commit adds has no settings yet."""
        return Application(self.ref, {} if self.fate is Fate.ADDED else self.live or self.body)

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

    @property
    def previewed_objects(self) -> Sequence[Desired]:
        return () if self.after is None else self.loaded.objects

    @property
    def encrypted_anew(self) -> set[str]:
        """The Secrets whose cipher text the commit changes."""
        ciphers = self.after.ciphers if self.after is not None else {}
        return {key for key, digest in ciphers.items() if self.before.ciphers.get(key) != digest}

    @property
    def is_changed(self) -> bool:
        """Whether the commit adds, changes or drops an object. A value that each render draws anew is no change."""
        if self.after is None:
            return False
        before, after = ([*side.objects, *side.crds] for side in (self.before, self.after))
        found = differences_of_renders(before, after, "")
        is_drawn = all(paths <= self.after.unstable.get(key, set()) for key, paths in found.items())
        is_moved = any(
            one.is_pruned or (one.body and one.previous is None)
            for one in self.loaded.objects
            if one.intent is not Intent.LISTED
        )
        return not is_drawn or bool(self.encrypted_anew) or is_moved

    @property
    def errors(self) -> Loaded:
        """Those about the application as a whole."""
        own = (one for one in self.loaded.unchecked if one.ref == self.application.ref or one.ref.gvk == SOURCE)
        return Loaded(unchecked=list(own))


def deployed_render(render: Callable[[], Rendered]) -> tuple[Rendered, Loaded]:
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
