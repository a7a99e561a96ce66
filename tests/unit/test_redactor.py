"""The redactor, on records made by hand."""

from kdrift_nb.model.keys import LAST_APPLIED
from kdrift_nb.model.markers import is_digest, shown
from kdrift_nb.model.paths import parse_path
from kdrift_nb.model.records import ImpactFacts, Outcome, Refusal
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.redactor import Redactor
from kdrift_nb.redaction.search import Finder
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.codec import encode
from tests.harness import config_map, merged, obj, workload
from tests.unit.handmade import node_of, owning, record_of

HUSH = "hush-hush-value"


def redacted(record, *marked, paths=(), found=()):
    redactor = Redactor(Digester("key"), Finder(marked), Finder(found))
    return redactor.redact(record, node_of(record.declared), [parse_path(path) for path in paths])


def stored(record):
    return encode(record).decode()


def test_the_given_record_is_left_as_it_was():
    record = record_of(config_map(a=HUSH), config_map(a=HUSH))
    redacted(record, HUSH)
    assert record.live == config_map(a=HUSH)


def test_a_record_with_no_secret_is_unchanged():
    record = record_of(config_map(a="1"), config_map(a="2"))
    assert redacted(record, HUSH) == record


def test_a_field_with_a_secret_on_one_side_is_hidden_on_all():
    found = redacted(record_of(config_map(a=f"x {HUSH}"), config_map(a="plain")), HUSH)
    assert is_digest(found.declared["data"]["a"])
    assert is_digest(found.live["data"]["a"])


def test_a_secrets_values_are_hidden_and_still_compare():
    found = redacted(
        record_of(obj("Secret", data={"a": "AA==", "b": "AA=="}), obj("Secret", data={"a": "AA==", "b": "AQ=="}))
    )
    assert "A==" not in stored(found)
    assert [found.declared["data"][key] == found.live["data"][key] for key in "ab"] == [True, False]


def test_an_annotation_that_repeats_a_secrets_own_value_is_hidden():
    secret = obj("Secret", stringData={"k": "hunter22"}, metadata={"annotations": {"note": "was hunter22", "by": "me"}})
    annotations = redacted(record_of(secret, secret)).live["metadata"]["annotations"]
    assert (is_digest(annotations["note"]), annotations["by"]) == (True, "me")


def test_last_applied_is_hidden_with_any_field_of_its_object():
    live = merged(config_map(a="new"), {"metadata": {"annotations": {LAST_APPLIED: '{"data": {"a": "older"}}'}}})
    assert "older" not in stored(redacted(record_of(config_map(a="new"), live), paths=["data.a"]))


def test_text_that_looks_like_a_digest_is_hidden_like_any_other():
    lookalike = "(secret:string:0123456789abcdef0123456789abcdef)"
    assert lookalike not in stored(redacted(record_of(config_map(a=lookalike), None), paths=["data.a"]))


def test_a_marked_value_whose_type_differs_between_sides_is_hidden_in_every_part():
    found = redacted(record_of(config_map(a={"b": [HUSH]}), config_map(a="text")), paths=["data.a"])
    assert HUSH not in stored(found)


def test_a_secret_list_key_is_hidden_in_managed_fields_too():
    body = workload(container={"name": HUSH})
    manager = owning("ci", ("spec", "template", "spec", "containers", f'k:{{"name":"{HUSH}"}}'), ("x", f'v:["{HUSH}"]'))
    assert HUSH not in stored(redacted(record_of(body, body, manager), HUSH))


def test_a_list_key_that_nobody_marked_stays_readable():
    body = workload(container={"name": HUSH, "image": f"{HUSH}:1"})
    manager = owning("ci", ("spec", "template", "spec", "containers", f'k:{{"name":"{HUSH}"}}'))
    found = redacted(record_of(body, body, manager), found=[HUSH])
    [container] = found.live["spec"]["template"]["spec"]["containers"]
    assert (container["name"], is_digest(container["image"]), found.metadata.managers) == (HUSH, True, (manager,))


def test_a_set_element_with_a_password_is_hidden_in_managed_fields_too():
    url = "db://me:hunter22@host"
    body = merged(config_map(), {"metadata": {"finalizers": [url]}})
    assert "hunter22" not in stored(redacted(record_of(body, body, owning("ci", ("metadata", f'v:"{url}"')))))


def test_a_compressed_copy_is_hidden_with_any_field_of_its_object():
    live = merged(config_map(DB_PASSWORD="hunter22"), {"metadata": {"annotations": {"applied": "H4sIAAAApacked"}}})
    assert "packed" not in stored(redacted(record_of(config_map(), live)))


def test_a_short_list_key_stays_readable():
    body = workload(container={"image": "main"})
    manager = owning("ci", ("spec", "template", "spec", "containers", 'k:{"name":"main"}'))
    found = redacted(record_of(body, body, manager), "main")
    [container] = found.live["spec"]["template"]["spec"]["containers"]
    assert (container["name"], is_digest(container["image"]), found.metadata.managers) == ("main", True, (manager,))


def test_a_refusal_loses_the_secret_in_its_messages_and_paths():
    triggers = ((f'spec.env[name="{HUSH}"].value', f"bad {HUSH}"), ('spec.env[name="A"].value', "bad"))
    record = record_of(config_map(), None, refusal=Refusal(Outcome.REPLACE, f"no {HUSH}", triggers))
    assert redacted(record, HUSH).refusal == Refusal(
        Outcome.REPLACE, "no (secret)", (("spec.env", "bad (secret)"), triggers[1])
    )


def test_a_long_error_keeps_its_start_and_its_end():
    error = redacted(record_of(config_map(), None, error=f"start {'x' * 5000} end")).error
    assert (error[:5], error[-3:], len(error) < 700) == ("start", "end", True)


def test_a_fact_that_is_a_secret_is_left_out():
    record = record_of(config_map(), None, impact_facts=ImpactFacts(reclaim_policy="Retain"))
    assert redacted(record, "Retain").impact_facts == ImpactFacts()


def test_a_secret_in_a_crds_default_is_hidden():
    schemas = Schemas({}, {"crd.x": {"properties": {"a": {"type": "string", "enum": [HUSH, "other"]}}}})
    found = Redactor(Digester(None), Finder([HUSH]), Finder()).redact_schemas(schemas)
    hidden, other = found.definitions["crd.x"]["properties"]["a"]["enum"]
    assert (is_digest(hidden), other) == (True, "other")


def test_only_the_password_of_a_text_is_hidden_also_in_an_annotation():
    text = "host: db\npassword: hunter22\n"
    body = merged(config_map(a=text), {"metadata": {"annotations": {"note": text}}})
    live = redacted(record_of(body, body)).live
    assert (
        shown(live["data"]["a"]) == shown(live["metadata"]["annotations"]["note"]) == "host: db\npassword: (secret)\n"
    )


def test_a_crds_default_password_is_hidden_and_its_description_stays():
    field = {"type": "string", "default": "hunter22", "description": "As in password: example1"}
    schemas = Schemas({}, {"crd.x": {"properties": {"password": field}}})
    found = Redactor(Digester(None), Finder(), Finder()).redact_schemas(schemas).definitions["crd.x"]["properties"]
    assert [key for key, value in found["password"].items() if is_digest(value)] == ["default"]
