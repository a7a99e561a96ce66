"""The frame `schema_fields`, on the demo."""

import pytest


@pytest.fixture(scope="module")
def deployment(demo):
    return demo.schema_fields.loc["apps/v1/Deployment"]


@pytest.fixture(scope="module")
def promotion(demo):
    return demo.schema_fields.loc["shop.example/v1/Promotion"]


def test_a_keyed_list_names_its_keys(deployment):
    ports = deployment.loc["spec.template.spec.containers[*].ports"]
    assert (ports["type"], ports["list_type"], ports["list_keys"]) == ("array", "map", "containerPort,protocol")


def test_only_the_selector_of_a_deployment_is_immutable(deployment):
    immutable = deployment["immutable"].dropna().index
    assert "spec.selector" in immutable
    assert immutable.str.startswith("spec.selector").all()


def test_a_crd_says_what_is_immutable_and_required(promotion):
    assert promotion.loc["spec.code", ["immutable", "required"]].tolist() == ["schema", True]


@pytest.mark.parametrize(
    ("key", "words"), [(("v1/Service", "spec.type"), "headless"), (("v1/ConfigMap", "data"), "immutable")]
)
def test_a_field_that_is_not_always_immutable_has_its_condition(demo, key, words):
    assert words in demo.schema_fields.loc[key, "condition"]


def test_a_field_that_is_always_immutable_has_no_condition(deployment):
    assert deployment["condition"].isna().all()


def test_a_default_is_text(promotion):
    assert promotion.loc["spec.percent", "default"] == "10"


def test_free_form_fields_are_marked(promotion):
    assert list(promotion.query("free_form").index) == ["spec.display"]


def test_each_field_has_one_row(demo):
    assert demo.schema_fields.index.is_unique
