"""Finds and runs the examples in the package's docstrings."""

import doctest
import importlib
import pkgutil

import kdrift_nb as kd

_NEEDS_THE_LAB = "In the folder of the sandbox that `kdrift-nb lab` starts"


def examples(*, in_the_lab):
    found = []
    for module in pkgutil.walk_packages(kd.__path__, "kdrift_nb."):
        if module.name != "kdrift_nb.__main__":  # Importing it runs the command.
            # With no globals, an example has only what it imports itself.
            found += doctest.DocTestFinder().find(importlib.import_module(module.name), globs={})
    return [one for one in found if one.examples and (_NEEDS_THE_LAB in one.docstring) == in_the_lab]


def failures_of(example):
    report = []
    doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    return "".join(report)
