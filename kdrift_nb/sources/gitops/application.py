"""An application of either tool, and what all the applications of one source share."""

from collections.abc import Callable
from typing import NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.once import Once
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.location import Location, SourceKind
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Loaded, Reader
from kdrift_nb.sources.gitops.charts import Capabilities
from kdrift_nb.sources.gitops.live import LiveObjects
from kdrift_nb.sources.gitops.repositories import Repositories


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
        return Location(SourceKind.APPLICATION, f"{self.ref.gvk.kind} {self.ref.namespace}/{self.ref.name}")

    def error(self, message: str) -> Loaded:
        """An `error` row under its own key."""
        return Loaded.error(self.ref, self.location, message)

    def warning(self, code: Code, rest_of_sentence: str) -> Loaded:
        return Loaded.warning(code, f"{self.location} {rest_of_sentence}")


class Workspace:
    """What the applications of one source share while they are loaded."""

    def __init__(self, reader: Reader, repositories: Repositories) -> None:
        self.reader = reader
        self.repositories = repositories
        self.live = LiveObjects(reader)
        self.get = Once(reader.get)
        self.capabilities = Once(lambda: Capabilities(reader.server_version, reader.api_versions()))

    def load_each(self, load: Callable[[Application], Loaded], applications: list[Application]) -> Loaded:
        """In parallel. One application that fails stops no other."""

        def loaded(application: Application) -> Loaded:
            try:
                return load(application)
            except (KdriftError, OSError) as error:
                return application.error(reason_of(error))

        return Loaded.joined(self.reader.in_parallel(loaded, applications))


def reason_of(error: KdriftError | OSError) -> str:
    """An OSError's own text names the temporary folder."""
    return f"Its files cannot be used: {error.strerror}." if isinstance(error, OSError) else str(error)
