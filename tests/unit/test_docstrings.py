"""Every public call has an example in its docstring, and every example in the package runs."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import kdrift_nb as kd
from kdrift_nb.api.fleet import Fleet


def docstrings_with_examples():
    found = []
    for module in pkgutil.walk_packages(kd.__path__, "kdrift_nb."):
        if module.name != "kdrift_nb.__main__":  # Importing it runs the command.
            # With no globals, an example has only what it imports itself.
            found += doctest.DocTestFinder().find(importlib.import_module(module.name), globs={})
    return [docstring for docstring in found if docstring.examples]


def public_calls():
    """What `kdrift_nb` exports but for its errors, and the methods and properties of its classes and of a fleet."""
    calls = {name: getattr(kd, name) for name in kd.__all__ if not name.endswith("Error")}
    for cls in (*filter(inspect.isclass, list(calls.values())), Fleet):
        for name, member in inspect.getmembers(cls):
            if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
                calls[f"{cls.__name__}.{name}"] = member
    return calls


@pytest.mark.parametrize("docstring", docstrings_with_examples(), ids=lambda docstring: docstring.name)
def test_the_example_prints_what_it_shows(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(docstring, out=report.append)
    assert outcome.failed == 0, "".join(report)


def test_every_public_call_has_an_example():
    assert [name for name, call in public_calls().items() if ">>> " not in (call.__doc__ or "")] == []
