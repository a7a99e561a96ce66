import kdrift_nb as kd
from tests.harness import warned

MEMORY = ("deployment.apps/mail/mailer", 'spec.template.spec.containers[name="mailer"].resources.limits.memory')
IMAGE = ("deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].image')


def quieted(demo, **rules):
    return set(demo.drift.index) - set(demo.snapshot.audit(kd.Rules(**rules)).drift.index)


def test_a_computed_field_covers_one_element_and_nothing_beside_it(demo):
    assert quieted(demo, computed_fields=['spec.template.spec.containers[0].resources.limits["memory"]']) == {MEMORY}
    assert quieted(demo, computed_fields=['spec.template.spec.containers[0].resources.limits["cpu"]']) == set()
    assert quieted(demo, computed_fields="spec.template.spec.containers[*].image") == {IMAGE}


def test_all_that_an_entry_has_must_match(demo):
    assert quieted(demo, ignore=[{"kind": "deployment", "namespace": "m*", "managers": ["kubectl-*"]}]) == {MEMORY}
    assert quieted(demo, ignore=[{"kind": "Deployment.apps", "name": "web", "paths": [IMAGE[1]]}]) == {IMAGE}
    assert quieted(demo, ignore=[{"name": "web", "paths": [IMAGE[1]], "managers": ["somebody"]}]) == set()


def test_unused_rules_warn(demo):
    rules = kd.Rules(["spec.replicas", "spec.replica"], [{"name": "web", "paths": ["spec", "spce"]}, {"kind": "Job"}])
    messages = [warning["message"] for warning in warned(demo.snapshot.audit(rules), "unused-rule")]
    assert [word for word in ("spec.replica ", "spce", "Job") if any(word in message for message in messages)] == [
        "spec.replica ",
        "spce",
        "Job",
    ]
    assert len(messages) == 3
