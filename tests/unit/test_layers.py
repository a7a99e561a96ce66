"""Who may import whom."""

import ast
from pathlib import Path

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
    "audit",
    "actions",
    "history fleets widgets",
    "sandbox",
    "cli __init__ __main__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
ONLY_IN = {
    "urllib3": {"cluster", "sandbox"},
    "kubernetes": {"cluster"},
    "socket": {"cluster", "sandbox"},
    "ipywidgets": {"io", "widgets"},
    "subprocess": {"io", "fleets", "sandbox"},
    "pandas": {"results", "render", "audit", "actions", "history", "fleets", "widgets"},
    "kdrift_nb.cluster": {"cluster", "collection", "sandbox"},
    "kdrift_nb.sandbox": {"sandbox", "cli"},
}


def imports(*, top_level_only):
    for file in PACKAGE.rglob("*.py"):
        tree = ast.parse(file.read_text())
        for node in tree.body if top_level_only else ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (
                    (file.relative_to(PACKAGE).parts[0].removesuffix(".py"), prefix + alias.name)
                    for alias in node.names
                )


def test_a_layer_imports_only_earlier_ones():
    """The facades reach forward from inside their methods."""
    ours = [(part, name.split(".")[1]) for part, name in imports(top_level_only=True) if name.startswith("kdrift_nb.")]
    assert [(part, other) for part, other in ours if RANK[other] > RANK[part]] == []


def test_the_network_pandas_and_widgets_stay_in_their_places():
    found = imports(top_level_only=False)
    assert [
        (part, name)
        for part, name in found
        for module, parts in ONLY_IN.items()
        if f"{name}.".startswith(f"{module}.") and part not in parts
    ] == []


def test_the_public_surface():
    names = "Audit DriftError KdriftError Rules Snapshot changes collect demo fleet"
    names += " helm kustomize last_applied load manifests terraform timeline"
    assert kd.__all__ == names.split()
    assert all(callable(getattr(kd, name)) for name in kd.__all__)
