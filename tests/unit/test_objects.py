"""`kd.objects`."""

import datetime

import pytest
from kubernetes import client

import kdrift_nb as kd
from tests.harness import config_map, loaded, obj


def bodies(*given):
    return [one.body for one in loaded(kd.objects(*given)).objects]


def model(**header):
    return client.V1ConfigMap(metadata=client.V1ObjectMeta(name="it"), binary_data={"a": "YQ=="}, **header)


def test_a_model_gets_the_apis_field_names():
    assert bodies(model(api_version="v1", kind="ConfigMap")) == [obj("ConfigMap", binaryData={"a": "YQ=="})]


def test_a_model_may_be_inside_a_dict():
    given = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": client.V1ObjectMeta(name="it")}
    assert bodies(given) == [obj("ConfigMap")]


def test_lists_are_unpacked():
    listed = {"apiVersion": "v1", "kind": "List", "items": [config_map("c")]}
    assert [body["metadata"]["name"] for body in bodies([config_map("a"), config_map("b")], listed)] == list("abc")


def test_a_later_change_to_the_dict_does_not_reach_the_source():
    given = config_map(a="1")
    source = kd.objects(given)
    given["data"]["a"] = "2"
    assert loaded(source).objects[0].body["data"] == {"a": "1"}


def test_the_source_shows_no_value():
    assert "hunter2" not in repr(kd.objects(obj("Secret", stringData={"a": "hunter2"})))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (model(), "needs its api_version and its kind"),
        (model(api_version="v1", kind="ConfigMap").to_dict(), "Pass the model itself"),
        (config_map(a=datetime.timedelta()), "cannot be sent as JSON"),
        ({"kind": "ConfigMap"}, "Object 1"),
        ("deploy/app.yaml", "Object 1"),
    ],
    ids=["no-kind", "to_dict", "no-json", "no-header", "path"],
)
def test_what_is_no_object_is_refused(given, words):
    with pytest.raises(kd.KdriftError, match=words):
        kd.objects(given)
