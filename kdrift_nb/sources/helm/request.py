"""The arguments of `kd.helm` that ask for a preview."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kdrift_nb.errors import KdriftError
from kdrift_nb.io.arguments import texts
from kdrift_nb.io.files import FilePath
from kdrift_nb.sources.base import optional_text
from kdrift_nb.sources.helm.preview import Chart, KeptValues, Preview
from kdrift_nb.sources.helm.set_flag import with_set
from kdrift_nb.sources.helm.values import Values, gathered
from kdrift_nb.sources.links import check_chart

_REUSE: dict[bool | str, KeptValues | None] = {
    True: KeptValues.GIVEN,
    False: KeptValues.NOTHING,
    "all": KeptValues.ALL,
    "auto": None,
}


@dataclass(frozen=True, repr=False)  # Its values may be secret.
class PreviewRequest:
    chart: Chart | None
    layers: tuple[Values, ...]
    set_flags: tuple[str, ...]
    reuse: KeptValues | None  # None is as helm with no flag: it keeps the deployed values only if it is given none.
    program: str | None

    @classmethod
    def of(
        cls,
        chart: FilePath | None,
        version: str | None,
        repo: str | None,
        values: Values | Sequence[Values] | None,
        set_flags: Iterable[str],
        reuse_values: bool | str,
        program: FilePath | None,
    ) -> Self | None:
        """None where the arguments ask for no preview."""
        version, repo, set_flags = (
            optional_text(version, "version"),
            optional_text(repo, "repo"),
            texts(set_flags, "set"),
        )
        if chart is None and (version or repo):
            raise KdriftError("version and repo say where to find a chart. Give its name too, as chart.")
        if not isinstance(reuse_values, bool | str) or reuse_values not in _REUSE:
            raise KdriftError(f"reuse_values is true, false, all or auto, not {reuse_values!r}.")
        if chart is None and values is None and not set_flags and reuse_values:
            return None
        return cls(
            None if chart is None else Chart(_expanded(chart), version, repo),
            _layers(values),
            set_flags,
            _REUSE[reuse_values],
            None if program is None else _expanded(program),
        )

    def preview(self) -> Preview:
        """It reads the values files, and looks through a chart's folder."""
        if self.chart:  # Some versions of helm take a folder of that name even where a repository is given.
            check_chart(Path(self.chart.reference.strip()))  # As helm reads the name.
        values = gathered(self.layers)
        for number, text in enumerate(self.set_flags, 1):
            values = with_set(values, text, f"Entry {number} of set")
        reuse = self.reuse or (KeptValues.NOTHING if values else KeptValues.GIVEN)
        return Preview(self.chart, values, reuse, self.program)


def _layers(values: Values | Sequence[Values] | None) -> tuple[Values, ...]:
    if values is None:
        return ()
    return tuple(values) if isinstance(values, Sequence) and not isinstance(values, str) else (values,)


def _expanded(path: FilePath) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (a Path would fold oci:// and ./)
