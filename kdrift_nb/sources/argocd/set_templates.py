"""Fills in the templates of an ApplicationSet. helm evaluates Go templates, since it has the same functions."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kdrift_nb.errors import KdriftError
from kdrift_nb.io import programs
from kdrift_nb.model.values import Json, members, yaml_safe_json
from kdrift_nb.sources.gitops.chart_repositories import isolated_helm
from kdrift_nb.sources.gitops.git import temporary_folder
from kdrift_nb.sources.helm.program import INSTALL_HELM, any_program

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_NORMALIZE = re.compile(r"""("(?:[^"\\]|\\.)*"|`[^`]*`)|(?<![\w.$])normalize\b""")
_DEFINE_NORMALIZE = (
    '{{ define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}'
)
_NO_VALUE = "<no value>"


def normalized(name: str) -> str:
    return re.sub("[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


class Templates(NamedTuple):
    is_go: bool
    is_strict: bool  # A key that the parameters lack is an error.

    def filled(self, value: Any, parameter_sets: Sequence[Json]) -> list[Any]:
        """The value for each set of parameters. Keys are templates too."""
        texts: dict[str, None] = {}
        _with_texts(value, lambda text: texts.setdefault(text) or text)
        if not (texts and parameter_sets):
            return [value] * len(parameter_sets)
        if self.is_go:
            results = _evaluated(list(texts), parameter_sets)
        else:
            results = [[_substituted(text, parameters) for text in texts] for parameters in parameter_sets]
        if self.is_strict and any(_NO_VALUE in text for own in results for text in own):
            raise KdriftError("A template names a parameter that its generator does not give.")
        return [_with_texts(value, dict(zip(texts, own, strict=True)).__getitem__) for own in results]


def _with_texts(value: Any, fill: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_with_texts(key, fill): _with_texts(item, fill) for key, item in members(value)}
    if isinstance(value, list):
        return [_with_texts(item, fill) for item in value]
    return fill(value) if isinstance(value, str) and "{{" in value else value


def _substituted(text: str, parameters: Json) -> str:
    """A name that is no parameter stays as it is."""
    return _ACTION.sub(
        lambda found: own if isinstance(own := parameters.get(found[1].strip()), str) else found[0], text
    )


def _evaluated(texts: list[str], parameter_sets: Sequence[Json]) -> list[list[str]]:
    """Each result is printed encoded, so that helm takes nothing out of it."""

    def with_own_functions(action: re.Match[str]) -> str:
        return _NORMALIZE.sub(lambda found: found[1] or 'include "normalize"', action[0])

    parts = [_DEFINE_NORMALIZE]
    parts += (
        f'{{{{ define "{number}" }}}}{_ACTION.sub(with_own_functions, text)}{{{{ end }}}}'
        for number, text in enumerate(texts)
    )
    calls = "".join(f' ={{{{ include "{number}" . | b64enc }}}}' for number in range(len(texts)))
    parts.append(f'{{{{ range .Files.Get "sets.json" | mustFromJson }}}}\n# set{calls}{{{{ end }}}}\nkind: Result\n')
    with temporary_folder() as chart:
        (chart / "templates").mkdir()
        (chart / "templates/template").write_text("".join(parts), encoding="utf-8")
        (chart / "Chart.yaml").write_bytes(b"{apiVersion: v2, name: set, version: 1.0.0}")
        (chart / "sets.json").write_bytes(yaml_safe_json(parameter_sets))
        output = programs.run(
            [any_program(), "template", "set", "."],
            what="Evaluating its Go templates",
            install=INSTALL_HELM,
            env=isolated_helm(),
            folder=chart,
        )
    lines = [line.split()[2:] for line in output.splitlines() if line.startswith(b"# set =")]
    return [[base64.b64decode(word[1:]).decode(errors="replace") for word in words] for words in lines]
