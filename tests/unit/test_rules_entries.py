"""Which ignore entries are refused, and how `value`, `change` and `expires` are read."""

from datetime import UTC, date, datetime

import pytest

import kdrift_nb as kd


def read(tmp_path, text):
    (tmp_path / "rules.yaml").write_text(text)
    return kd.Rules.from_file(tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    "entry",
    [
        "kind: '*'",
        "kind: '*.*'",
        "kind: '[A-Z]*'",
        "name: '**'",
        "name: '?*'",
        "name: '*[!/]'",
        "namespace: '*'",
        "paths: [.]",
        "paths: [spec, ' . ']",
        "paths: ['[*]']",
        "paths: ['[*][*]']",
        "managers: [bot, '*']",
        "managers: ['[a-m]*', '[!a-m]*']",
        "expires: 2201-01-01",
        "kind: '?*.*', name: '*?', namespace: '**', paths: [.], managers: '*', reason: noise, expires: 2201-01-01",
    ],
)
def test_an_entry_that_hides_everything_is_refused_at_its_line(tmp_path, entry):
    with pytest.raises(kd.KdriftError, match=r"rules\.yaml, line 3: Ignore entry 2 would hide everything"):
        read(tmp_path, f"ignore:\n- name: web\n- {{{entry}}}\n")


@pytest.mark.parametrize("path", [".", "[*]"])
def test_a_computed_field_that_hides_everything_is_refused_at_its_line(tmp_path, path):
    with pytest.raises(kd.KdriftError, match=r"rules\.yaml, line 3: .* would hide everything"):
        read(tmp_path, f"computed_fields:\n- spec.replicas\n- '{path}'\n")


@pytest.mark.parametrize(
    "entry",
    [
        "kind: '*', paths: [spec.replicas]",
        "kind: '*.apps'",
        "kind: '*.'",
        "name: '*-*'",
        "name: '???'",
        "namespace: ''",
        "paths: ['[*].replicas']",
        "managers: ['kubectl*']",
        "paths: [.], change: missing",
        "value: ''",
    ],
)
def test_an_entry_that_leaves_something_out_is_allowed(tmp_path, entry):
    assert len(read(tmp_path, f"ignore:\n- {{{entry}}}\n").ignore) == 1


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("5", "5"),
        ('"5"', "5"),
        ("'\"5\"'", '"5"'),
        ("true", "true"),
        ("0", "0"),
        ('""', ""),
        ("{}", "{}"),
        ("[]", "[]"),
    ],
)
def test_a_value_is_read_as_the_frames_text(tmp_path, typed, text):
    assert read(tmp_path, f"ignore:\n- name: a\n  value: {typed}").ignore[0]["value"] == text


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("value: ", "value is empty"),
        ("value: (secret)", "gives the digest"),
        ("value: 1.10", "Put it in quotes"),
        ("value: [a, b]", "not a list or a map"),
        ("value: a, change: missing", "can match nothing"),
        ("change: same", "one of changed, missing, extra"),
        ("change: [extra]", "one of changed, missing, extra"),
        ("expires: ", "expires is empty"),
        ("expires: 01/02/2031", "'01/02/2031'. Give a day as YYYY-MM-DD"),
        ("expires: 2031-02-30", "YYYY-MM-DD"),
        ("expires: 2031", "YYYY-MM-DD"),
    ],
)
def test_a_key_that_cannot_be_meant_is_refused(tmp_path, keys, words):
    with pytest.raises(kd.KdriftError, match=f"line 2: .*{words}"):
        read(tmp_path, f"ignore:\n- {{name: a, {keys} }}")


def test_a_time_is_no_expiry_day():
    with pytest.raises(kd.KdriftError, match="with no time"):
        kd.Rules(ignore={"name": "a", "expires": datetime(2031, 1, 2, tzinfo=UTC)})


def test_a_date_and_its_text_make_one_rule():
    assert len({kd.Rules(ignore={"name": "a", "expires": day}) for day in (date(2031, 1, 2), "2031-01-02")}) == 1


@pytest.mark.parametrize("value", ["", "off", "1.10", '"5"', 5, False, "two\n---\nlines \n", "\ufeff\x00"])
def test_the_keys_survive_a_file(tmp_path, value):
    rules = kd.Rules(ignore={"name": "a", "value": value, "change": "extra", "expires": date(2031, 1, 2)})
    rules.to_file(tmp_path / "rules.yaml")
    assert kd.Rules.from_file(tmp_path / "rules.yaml") == rules
