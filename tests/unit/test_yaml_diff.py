"""One object as a unified diff of YAML."""

import pytest
import yaml

from kdrift_nb.render.yaml_diff import yaml_diff
from tests.harness import config_map
from tests.unit.handmade import record_of, snapshot_of

WEB = "deployment.apps/shop/web"


def blocks_of(audit, resource):
    return yaml_diff(audit.result, resource, audit.drift.loc[[resource]])


def lines_of(audit, resource):
    return [line for block in blocks_of(audit, resource) for line in block.lines]


def side(lines, sign):
    return yaml.safe_load("".join(f"{'  ' * line.depth}{line.text}\n" for line in lines if line.sign in (" ", sign)))


@pytest.mark.parametrize(
    ("sign", "image", "variables"),
    [("-", "shop/web:2.4.0", ["CURRENCY"]), ("+", "shop/web:2.4.1-hotfix", ["CURRENCY", "VERIFY_CARDS"])],
)
def test_each_side_parses_as_that_object(demo, sign, image, variables):
    [container] = side(lines_of(demo, WEB), sign)["spec"]["template"]["spec"]["containers"]
    assert (container["image"], [one["name"] for one in container["env"]]) == (image, variables)


@pytest.mark.parametrize("value", ["off", "1", "0o7", "", " a", "a: b", "a #b", "- a", "{}", "null", "a\nb", "a\nb\n"])
def test_a_string_reads_back_as_itself(value):
    audit = snapshot_of(record_of(config_map(key="plain"), config_map(key=value))).audit()
    assert side(lines_of(audit, "configmap/shop/it"), "+")["data"] == {"key": value}


def test_only_unchanged_lines_are_folded(demo):
    assert {line.sign for block in blocks_of(demo, WEB) if block.is_folded for line in block.lines} == {" "}


def test_each_change_says_once_who_and_why(demo):
    notes = [(line.text, line.row["manager"], line.row["why"]) for line in lines_of(demo, WEB) if line.row]
    assert notes == [
        ('value: "off"', "kubectl-set", "added by a person"),
        ("image: shop/web:2.4.1-hotfix", "kubectl-set", "a declared field differs"),
    ]


def test_a_secret_shows_as_changed_and_no_more(demo):
    changed = [line for line in lines_of(demo, "secret/shop/payments") if line.sign != " "]
    assert [(line.sign, line.text.endswith(": (secret)")) for line in changed] == [("-", True), ("+", True)]
