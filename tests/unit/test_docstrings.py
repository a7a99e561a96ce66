"""Every public call has an example in its docstring that shows a result, and names each of its parameters."""

import doctest
import inspect
import re

import pytest

import kdrift_nb as kd
from tests.docstrings import examples, failures_of


def public_calls():
    """What `kdrift_nb` exports but for its errors, and the methods and properties of its classes."""
    calls = {name: getattr(kd, name) for name in kd.__all__ if not name.endswith("Error")}
    for cls in filter(inspect.isclass, list(calls.values())):
        for name, member in inspect.getmembers(cls):
            if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
                calls[f"{cls.__name__}.{name}"] = member
    return calls


@pytest.mark.parametrize("example", examples(in_the_lab=False), ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(example, in_a_temporary_folder):
    assert failures_of(example) == ""


def test_every_public_call_has_an_example_that_succeeds_and_shows_a_result():
    def shows_a_result(call):
        return any(one.want and not one.exc_msg for one in doctest.DocTestParser().get_examples(inspect.getdoc(call)))

    assert [name for name, call in public_calls().items() if not shows_a_result(call)] == []


def test_every_parameter_is_explained():
    unexplained = []
    for name, call in public_calls().items():
        prose = call.__doc__.partition(">>>")[0]
        if inspect.isroutine(call) and "arguments are those of" not in prose:
            parameters = inspect.signature(call).parameters.keys() - {"self"}
            unexplained += (f"{name}({one})" for one in parameters if not re.search(rf"\b{one}\b", prose))
    assert sorted(unexplained) == []
