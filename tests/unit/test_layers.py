"""Who may import whom. These tests see every import, also inside functions and under TYPE_CHECKING."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import kdrift_nb as kd

PACKAGE = Path(kd.__file__).parent
LAYERS = [
    "errors",
    "model",
    "io",
    "rules",
    "schema",
    "deployers",
    "redaction",
    "analysis",
    "sources",
    "snapshot",
    "cluster",
    "collection",
    "results",
    "render",
    "actions",
    "api",
    "widgets",
    "sandbox",
    "__init__",
    "cli __main__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
# The only imports that may go against the order. `Snapshot`, `Audit` and the explorer hand each other out.
FACADE_CALLS = {
    ("kdrift_nb.api.snapshot", "kdrift_nb.api.audit"),  # Snapshot.audit
    ("kdrift_nb.api.audit", "kdrift_nb.widgets.explorer"),  # Audit.explore
    ("kdrift_nb.errors", "kdrift_nb.render.safe"),  # KdriftError._render_traceback_
}
ONLY_IN = {
    "urllib3": {"cluster", "sandbox"},
    "kubernetes": {"sources.in_memory", "cluster.contexts", "results.questions", "sandbox"},
    "socket": {"cluster", "sandbox"},
    "ipywidgets": {"widgets"},
    "subprocess": {"io", "api.fleet_worker", "sandbox"},
    "pandas": {"results", "render", "actions", "api", "widgets"},
    "kdrift_nb.cluster": {"cluster", "collection", "api", "sandbox"},
    "kdrift_nb.sandbox": {"sandbox", "cli"},
}
NAMED_TUPLE_API = {"_replace", "_asdict", "_fields", "_make"}


def module_name(file):
    parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


TREES = {module_name(file): ast.parse(file.read_text(encoding="utf-8")) for file in sorted(PACKAGE.rglob("*.py"))}


def imported_modules(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "Imports are absolute."
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


def imports():
    """Each pair of an importing and an imported module."""
    return sorted({(module, imported) for module, tree in TREES.items() for imported in imported_modules(tree)})


def imports_within_the_package():
    return [pair for pair in imports() if pair[1] in TREES and pair not in FACADE_CALLS]


def rank(module):
    return RANK["__init__" if module == "kdrift_nb" else module.split(".")[1]]


def is_within(module, package):
    return module == package or module.startswith(f"{package}.")


def test_a_layer_imports_only_earlier_ones():
    assert [(module, other) for module, other in imports_within_the_package() if rank(other) > rank(module)] == []


def test_modules_form_no_import_circle():
    sorter = graphlib.TopologicalSorter()
    for module, imported in imports_within_the_package():
        sorter.add(module, imported)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        pytest.fail(f"Each of these is imported by the next: {error.args[1]}")


def test_every_listed_facade_call_exists():
    assert FACADE_CALLS - set(imports()) == set()


@pytest.mark.parametrize("library", ONLY_IN)
def test_the_network_pandas_and_widgets_stay_in_their_places(library):
    places = [f"kdrift_nb.{place}" for place in ONLY_IN[library]]
    users = {module for module, imported in imports() if is_within(imported, library)}
    assert sorted(module for module in users if not any(is_within(module, place) for place in places)) == []


def is_own(node):
    """Whether the expression is `self`, `cls` or `super()`."""
    return ast.unparse(node) in ("self", "cls", "super()")


def private_names_defined(tree):
    """The attributes and methods that the module's own classes define."""
    names = set()
    for cls in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for statement in cls.body:
            if isinstance(statement, ast.FunctionDef):
                names.add(statement.name)
            elif isinstance(statement, ast.AnnAssign):
                names.add(ast.unparse(statement.target))
        for node in ast.walk(cls):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own(node.value):
                names.add(node.attr)
    return names


def test_no_module_reads_another_objects_underscore_attribute():
    """Only the module that defines such an attribute may use it."""
    found = []
    for module, tree in TREES.items():
        allowed = private_names_defined(tree) | NAMED_TUPLE_API
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and not is_own(node.value):
                is_private = node.attr.startswith("_") and not node.attr.endswith("__")
                if is_private and node.attr not in allowed:
                    found.append(f"{module}:{node.lineno}: {ast.unparse(node)}")
    assert found == []


def modules_loaded_by(code):
    script = f"import sys; import kdrift_nb as kd; {code}; print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_importing_the_package_and_the_command_loads_no_pandas():
    assert "pandas" not in modules_loaded_by("import kdrift_nb.cli")


def test_an_audit_loads_no_templates_or_widgets():
    assert modules_loaded_by("repr(kd.demo().audit())") & {"jinja2", "ipywidgets"} == set()


def test_no_public_name_turns_into_a_module():
    packages = {module.split(".")[1] for module in TREES if "." in module}
    assert packages & {*kd.__all__, "audit", "history"} == set()


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name.lstrip("_") for tree in TREES.values() for node in tree.body if type(node) is ast.ClassDef
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_public_surface():
    names = "Audit DriftError Fleet KdriftError Project Rules Snapshot amounts argocd audit_log changes collect compare"
    names += " demo fleet flux helm inventory kustomize last_applied load manifests objects project"
    names += " table terraform timeline"
    assert kd.__all__ == names.split()
    assert all(callable(getattr(kd, name)) for name in kd.__all__)
