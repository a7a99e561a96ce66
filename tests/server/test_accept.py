"""An accepted finding does not accept what happens next."""

import pytest

from tests.harness import MAIN, config_map, drift, obj, workload


def test_the_image_after_an_accepted_hotfix_is_drift(space):
    space.deploy(workload())
    space.sh("kubectl set image deploy/it main=app:hotfix")
    rules = space.audit().suggest_rules()
    assert space.audit(rules).status == "in-sync"
    space.sh("kubectl set image deploy/it main=app:other")
    assert drift(space.audit(rules), "live") == {f"{MAIN}.image": "app:other"}


def test_an_accepted_missing_policy_that_comes_back_open_is_drift(space):
    policy = obj("NetworkPolicy", api="networking.k8s.io/v1", spec={"podSelector": {}, "policyTypes": ["Ingress"]})
    space.declare(policy)
    rules = space.audit().suggest_rules()
    assert space.audit(rules).status == "in-sync"
    space.deploy(policy)
    space.patch("netpol/it", [{"op": "add", "path": "/spec/ingress", "value": [{}]}])
    assert space.audit(rules).status == "drifted"


def test_another_order_than_the_accepted_one_is_drift(space):
    space.deploy(workload(container={"env": [{"name": name, "value": "1"} for name in "ABC"]}))
    variables = "/spec/template/spec/containers/0/env"
    rotate = [{"op": "move", "from": f"{variables}/0", "path": f"{variables}/-"}]
    space.patch("deploy/it", rotate)
    rules = space.audit().suggest_rules()
    assert space.audit(rules).status == "in-sync"
    space.patch("deploy/it", rotate)
    assert list(drift(space.audit(rules))) == [f"{MAIN}.env"]


@pytest.mark.parametrize(("later", "status"), [("first-edit", "in-sync"), ("second-edit", "drifted")])
def test_a_secret_is_pinned_by_its_digest(space, later, status):
    options = {"sensitive_fields": ["data.k"], "digest_key": "one key for both"}
    space.deploy(config_map(k="as-deployed"))
    space.patch("cm/it", [{"op": "replace", "path": "/data/k", "value": "first-edit"}])
    rules = space.audit(**options).suggest_rules()
    assert "first-edit" not in repr(rules)
    space.patch("cm/it", [{"op": "replace", "path": "/data/k", "value": later}])
    assert space.audit(rules, **options).status == status
