"""An application of either tool, and what all the applications of one source share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.once import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, FailedApplication, Loaded, Reader
from kdrift_nb.sources.gitops.charts import Capabilities
from kdrift_nb.sources.gitops.live import LiveObjects
from kdrift_nb.sources.gitops.rendered import Rendered
from kdrift_nb.sources.gitops.repositories import LacksCommit, Repositories
from kdrift_nb.sources.helm.unstable import differences_of_renders


class Application(NamedTuple):
    """An Application of Argo CD, or a Kustomization or HelmRelease of Flux."""

    ref: Ref
    body: Json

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
