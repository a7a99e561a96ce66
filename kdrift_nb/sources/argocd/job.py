"""One source of an Application, ready to be rendered."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kdrift_nb.model.values import Json
from kdrift_nb.sources.argocd.settings import Installation
from kdrift_nb.sources.gitops.charts import Capabilities
from kdrift_nb.sources.gitops.export import Export

_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([0-9$]|[A-Za-z_]\w*))", re.ASCII)


class Job(NamedTuple):
    export: Export
    folder: Path
    source: Json  # With the overrides that the folder holds.
    name: str  # The Application's.
    namespace: str  # Its destination's.
    variables: dict[str, str]  # Argo CD's build environment.
    settings: Installation
    capabilities: Callable[[], Capabilities]
    export_of_ref: Callable[[str], Export]  # Of the source that has this `ref`.

    def expanded(self, text: Any) -> str:
        """`$$` is a dollar sign, and a variable that is not set is empty."""
        variables = self.variables | {"$": "$"}
        return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], ""), str(text))
