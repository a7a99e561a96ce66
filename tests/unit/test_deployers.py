"""What each deployer sends, keeps and skips. The tests in tests/server hold these against the real tools."""

import pathlib
import re

import kdrift_nb as kd
from kdrift_nb.analysis.next_request import body_to_send
from kdrift_nb.analysis.ownership import management_of
from kdrift_nb.deployers.helm import Helm
from kdrift_nb.deployers.registry import DEPLOYERS
from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.model.markers import UNKNOWN
from tests.harness import config_map, merged
from tests.unit.handmade import node_of, record_of

PACKAGE = pathlib.Path(kd.__file__).parent


def test_helm_sends_its_marks():
    marks = {"meta.helm.sh/release-name": "shop"}
    live = merged(config_map(), {"metadata": {"annotations": marks | {"other": "x"}}})
    node = node_of(live)
    management = management_of(record_of(config_map(), live, deploy=Helm.settings_of({})), node)
    metadata = body_to_send(config_map(), live, node, management)["metadata"]
    assert (metadata["annotations"], metadata["labels"]) == (marks, {"app.kubernetes.io/managed-by": "Helm"})


def test_terraform_sends_the_live_value_for_an_unknown_one():
    declared, live = config_map(a=UNKNOWN, b=UNKNOWN), config_map(a="1")
    node = node_of(live)
    management = management_of(record_of(declared, live, deploy=Terraform.manifest_settings(None, False, None)), node)
    assert body_to_send(declared, live, node, management) == live


def test_only_helm_keeps_an_object_with_the_keep_policy():
    live = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    assert [deployer.tool for deployer in DEPLOYERS if deployer.keeps_when_dropped(live)] == ["helm"]


def test_the_analysis_and_collection_import_no_tool_but_kubectl():
    """kubectl is also the person's tool, which the rules must know."""
    files = [*PACKAGE.glob("analysis/*.py"), *PACKAGE.glob("collection/**/*.py")]
    imported = {name for file in files for name in re.findall(r"from kdrift_nb\.deployers\.(\w+)", file.read_text())}
    assert imported & {deployer.tool for deployer in DEPLOYERS} <= {"kubectl"}
