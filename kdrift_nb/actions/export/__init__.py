"""An audit's rules in the terms of another tool. A comment names each rule that is left out or comes out wider."""

from kdrift_nb.actions.export import for_argocd, for_flux, for_terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.results.result import Result

_WRITERS = {"terraform": for_terraform.write, "argocd": for_argocd.write, "flux": for_flux.write}


def export_rules(result: Result, tool: str) -> str:
    if tool not in _WRITERS:
        raise KdriftError(f"Rules can be exported for 'terraform', 'argocd' or 'flux', not for {tool!r}.")
    return _WRITERS[tool](result)
