"""Names that differ only at their end, in both heat maps."""

import pandas as pd
import pytest

from kdrift_nb.render import html
from tests.estate import CONTEXTS, LONG
from tests.harness import config_map, merged
from tests.unit.handmade import record_of, snapshot_of


def of_namespaces():
    bodies = (merged(config_map(), {"metadata": {"namespace": f"{LONG}-{end}"}}) for end in "ab")
    return snapshot_of(*(record_of(body, None) for body in bodies)).audit().to_html()


def of_a_fleet():
    index = pd.Index(CONTEXTS, name="context")
    clusters = pd.DataFrame({"status": "drifted", "error": None, "errors": 0}, index)
    return html.fleet("A fleet", clusters, {name: {("ConfigMap", "drifted"): 1} for name in CONTEXTS})


@pytest.mark.parametrize("view", [of_namespaces, of_a_fleet])
def test_no_name_is_cut_off(page, view):
    page.set_viewport_size({"width": 390, "height": 1000})
    page.set_content(view())
    fits = page.locator(".kd-heat .kd-name").evaluate_all("all => all.map(one => one.scrollWidth <= one.clientWidth)")
    assert (len(fits) > 1, all(fits)) == (True, True)
