"""Writes YAML that Go's reader and PyYAML read alike."""

import re

import yaml

from kdrift_nb.io.yaml_values import resolve

_WORD = re.compile(r"[A-Za-z][\w./-]*", re.ASCII)


class QuotingDumper(yaml.SafeDumper):
    """Quotes every string but plain words. PyYAML leaves `y` and `1e3` bare, and Go reads them as true and 1000."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, _quote_for(data))


QuotingDumper.add_representer(str, QuotingDumper.represent_str)


def _quote_for(text: str) -> str | None:
    if _WORD.fullmatch(text) and resolve(text) == text:
        return None
    if text.isprintable():
        return "'"
    return '"'  # Only double quotes allow escapes.
