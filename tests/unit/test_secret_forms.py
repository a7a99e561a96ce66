"""What is hidden with no mark, what stays readable, and how a partly hidden text compares and reads."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kdrift_nb as kd
from kdrift_nb.collection.observe import Observed
from kdrift_nb.collection.redact import Unredacted, redacted_contents
from kdrift_nb.collection.targets import Plan, Target
from kdrift_nb.model.markers import holds_secret
from kdrift_nb.redaction import recognize
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.search import Finder
from kdrift_nb.snapshot.codec import decode
from tests.harness import config_map, drift, everything_shown, merged, records
from tests.secret_forms import FORMS, HUSH, LOOK_ALIKES, TEXTS, encoded, in_file
from tests.unit.handmade import owning, record_of, snapshot_of

SCHEMAS = kd.demo().contents.schemas
KEY, OTHER_KEY = Digester("one"), Digester("other")
KNOWN = "a-value-of-a-secret-0123"


def collected(declared, live=None, digester=KEY, known=(), credentials=(), time="2026-01-01T00:00:00Z"):
    """What collection makes of one object. `known` are the values of Secrets."""
    declared, live = (merged(body, {"metadata": {"namespace": "shop"}}) for body in (declared, live or declared))
    record = record_of(declared, live, owning("kubectl-edit", ("data", "file"), time=time))
    plan = Plan([], [], [], Finder(known))
    observed = Unredacted.of(Observed(record), Target(record), SCHEMAS, (), plan.found_secrets)
    contents = redacted_contents([observed], plan, SCHEMAS, (), digester, credentials)
    return snapshot_of(decode(contents.lines[0]), digest_key_id=digester.key_id)


def of_texts(declared, live, **options):
    return collected(config_map(file=declared), config_map(file=live), **options)


def settings(host="db", password="old-1234"):
    return f"host: {host}\npassword: {password}\n"


@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_hidden(form):
    assert HUSH in json.dumps(FORMS[form])
    assert HUSH.encode() not in collected(FORMS[form]).contents.lines[0]


@pytest.mark.parametrize("form", TEXTS)
def test_the_other_lines_stay_and_a_changed_secret_is_a_changed_line(form):
    text = in_file(TEXTS[form])["data"]["file"]
    [(declared, live)] = drift(of_texts(text, text.replace(HUSH, "Hush8y52r")).audit(), "declared", "live").values()
    assert (live[:16], live[-15:]) == ("first: readable\n", "last: readable\n")
    assert declared != live == declared.replace("(secret, changed)", "(secret)")


@pytest.mark.parametrize(
    "text",
    [
        "AK" + "IA" + "X" * 16,
        "AGE-SECRET" + "-KEY-1" + "X" * 58,
        f"Basic {encoded('shop:hunter22')}",
        "PIN_PASSWORD=4815",
    ],
)
def test_a_form_with_a_fixed_alphabet_is_hidden(text):
    assert text.encode() not in collected(config_map(note=text)).contents.lines[0]


@pytest.mark.parametrize("body", LOOK_ALIKES, ids=lambda body: json.dumps(body)[-90:])
def test_a_look_alike_stays_readable(body):
    assert not holds_secret(decode(collected(body).contents.lines[0]).live)


@pytest.mark.parametrize(
    "unit",
    ["a", " ", "\n", '"', "\\", "a.", "://a:", "token=$", "token=${", "password: ", "password:\n ", "key: [", "'", "{{",
     "--token ", "<password>", "name: token ", "- value: ", "curl -a ", "eyJ", "eyJaaaaaaaaa.", "=a:", "Bearer ",
     "PRIVATE KEY-----", 'key="', "key=<<A\n", ";key=a", "?key=a", "key ", "key: a\n ", "A", "key=/a", '"\\"'],
)  # fmt: skip
def test_a_hostile_text_takes_time_in_proportion_to_its_length(unit):
    def seconds(length):
        text = "password @ value\n" + unit * (length // len(unit))
        start = time.process_time()
        recognize.spans_in(text)
        return time.process_time() - start

    assert seconds(160_000) < 24 * seconds(20_000) + 0.1


_LINES = st.sampled_from([*TEXTS.values(), "a: 1", "password: other-1", f"b: {KNOWN}", "b: 2", "(secret)", ""])
_FILES = st.lists(_LINES, min_size=1, max_size=4).map("\n".join)


@given(_FILES, _FILES, st.booleans())
def test_hiding_makes_no_drift_and_loses_none(declared, live, is_same):
    live = declared if is_same else live
    if declared and live:
        assert of_texts(declared, live, known=[KNOWN]).audit().drift.empty == (declared == live)


def test_each_view_shows_the_changed_line_and_no_secret(tmp_path):
    audit = of_texts(settings(), settings(password="new-5678")).audit()
    [key] = audit.resources.index
    with pytest.raises(kd.DriftError) as failure:
        audit.check()
    views = [audit.to_markdown(), str(failure.value), audit.to_html(), audit.diff(key), audit.diff(key, yaml=True)]
    for view in (*views, audit.resources_map("dry_run")["configmap/v1/shop/it"]):
        assert ("host: db" in view, ", changed" in view) == (True, True)
    shown = everything_shown(audit, tmp_path)
    assert ("old-1234" in shown, "new-5678" in shown) == (False, False)


def test_only_the_secret_that_changed_is_called_changed():
    text = "a:\n  token: {}\nb:\n  token: {}\nc:\n  token: same-99\n"
    audit = of_texts(text.format("one-11", "two-22"), text.format("two-22", "one-11")).audit()
    assert drift(audit, "declared")["data.file"].count("(secret, changed)") == 2
    assert drift(of_texts(settings(), settings("other")).audit(), "declared") == {
        "data.file": settings("db", "(secret)")
    }


def test_a_secret_that_lost_its_name_on_one_side_is_still_hidden():
    audit = of_texts(settings(), "host: db\nlogin: old-1234\n").audit()
    assert drift(audit, "live") == {"data.file": "host: db\nlogin: (secret)\n"}


@pytest.mark.parametrize("value", [KNOWN, encoded(f"user:{KNOWN}!")])
def test_a_secrets_value_is_hidden_as_a_part(value):
    audit = of_texts(f"a: 1\nb: {value}\n", f"a: 2\nb: {value}\n", known=[KNOWN]).audit()
    assert drift(audit, "live") == {"data.file": "a: 2\nb: (secret)\n"}


@pytest.mark.parametrize(
    ("live", "known"),
    [
        ("a: 1\nb: what-replaced-it\n", KNOWN),
        (f"a:\n  b: {KNOWN}\n  pin: 12\n", f"pin: 12\nb: {KNOWN}"),
        ("one line", KNOWN),
    ],
)
def test_the_whole_text_is_hidden_where_a_part_would_not_do(live, known):
    assert drift(of_texts(f"a: 1\nb: {KNOWN}\n", live, known=[known]).audit(), "live") == {"data.file": "(secret)"}


def test_the_revert_script_leaves_a_partly_hidden_text_alone():
    script = of_texts(settings(), settings("other")).audit().revert_script()
    assert ("It holds a secret" in script, "host" in script, "kubectl" in script) == (True, False, False)


def test_a_rule_pins_the_hidden_part_too():
    rules = of_texts(settings(), settings("other")).audit().suggest_rules()
    lives = (settings("other"), settings("other", "new-5678"))
    assert [of_texts(settings(), live, time="2026-02-02T00:00:00Z").audit(rules).status for live in lives] == [
        "in-sync",
        "drifted",
    ]


def test_a_saved_snapshot_reads_the_same(tmp_path):
    snapshot = of_texts("token: a-1\nb: 1\n", "token: a-2\nb: 1\n")
    snapshot.save(tmp_path / "saved.kdrift")
    assert records(kd.load(tmp_path / "saved.kdrift").audit().fields) == records(snapshot.audit().fields)


@pytest.mark.parametrize(
    ("later", "digester", "state", "change", "cell"),
    [
        (settings(), KEY, "persists", None, settings("db", "(secret)")),
        (settings(password="new-5678"), KEY, "changed", "changed", settings("db", "(secret, changed)")),
        (settings(), OTHER_KEY, "unknown", "unknown", settings("db", "(secret)")),
        (settings("other"), OTHER_KEY, "changed", "changed", settings("other", "(secret)")),
    ],
)
def test_two_snapshots_of_a_partly_hidden_text(later, digester, state, change, cell):
    before, after = of_texts("a: 1\nb: 2", settings()), of_texts("a: 1\nb: 2", later, digester=digester)
    assert kd.changes(before.audit(), after.audit())[["state", "live_after"]].values.tolist() == [[state, cell]]
    assert kd.compare(before, after)[["change", "right"]].values.tolist() == ([[change, cell]] if change else [])


def test_two_snapshots_that_hide_different_parts_of_one_text_agree():
    text = f"{settings()}b: {KNOWN}\n"
    before, after = of_texts(settings(), text), of_texts(settings(), text, known=[KNOWN])
    assert kd.compare(before, after).empty
    assert kd.changes(before.audit(), after.audit()).values.tolist() == [
        ["persists", "(secret)", "(secret)", "kubectl-edit"]
    ]


@pytest.mark.parametrize(
    ("credential", "repeated"),
    [("plain words", "plain words"), (b"\xff" * 12, "ff" * 12), (TEXTS["private key"].encode(), HUSH)],
)
def test_a_credential_of_the_audit_is_hidden(credential, repeated):
    snapshot = collected(config_map(note=f"it is {repeated}"), credentials=[credential, None])
    assert repeated.encode() not in snapshot.contents.lines[0]


def test_a_long_list_of_secrets_is_hidden_as_a_whole():
    text = "".join(f"password: a{number:020}\n" for number in range(recognize.MOST_PARTS + 1))
    assert drift(of_texts(text, f"{text}a: 1\n").audit(), "live") == {"data.file": "(secret)"}
