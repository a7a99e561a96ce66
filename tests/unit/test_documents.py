import codecs

import pytest

from kdrift_nb import KdriftError
from kdrift_nb.io import limits
from kdrift_nb.io.yaml_reader import parse_documents, read_documents

CLEAN = "a: Malm\u00f6\nb: |\n  one\n  two\n---\nc: 1\n"


def values(data):
    return [document.value for document in parse_documents(data.encode() if isinstance(data, str) else data, "f.yaml")]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace("---\n", "---\n\ufeff").encode(),
        f"# note\n---\n---\n{CLEAN}...\n---\n".encode(),
        CLEAN.rstrip().encode(),
        '{"a": "Malm\u00f6", "b": "one\\ntwo\\n"}\n\t{"c": 1.0}'.encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it(data):
    assert values(data) == [{"a": "Malm\u00f6", "b": "one\ntwo\n"}, {"c": 1}]


def test_the_last_line_of_a_block_is_ended():
    assert values("a: |\n  x") == [{"a": "x\n"}]


def test_the_uses_of_an_anchor_are_copies():
    [found] = values("a: &x {k: 1}\nb: *x")
    assert found["a"] is not found["b"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("a: 1\n---\nb: c: d", "line 3: this is not valid YAML"),
        ("a:\n\tb: 1", "line 2.*no tabs"),
        ("a: 1\nb: {{ .x }}", "line 2.*render it first"),
        ("a: 1\n{{- if .x }}\nb: 1", "line 2.*render it first"),
        ("a: 1\nb: caf\xe9".encode("latin-1"), "line 2: this is not UTF-8"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a: .inf", "no infinity"),
        ("a: 1\nb: \x07", "line 2.*control"),
        ('a: "open\n\nb: 1', "line 1"),
        ("~: 1", "null"),
        ('a: "\\\'"\n---#note\nb: "\\q"', "line 3.*unknown escape"),
        ('a: "one\n---#two\n three"', "line 1.*document indicator"),
        ("a: 1\n...\nb: 2", "line 3.*Start the next document with ---"),
        ("[" * 201 + "]" * 201, "limit of 200"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "limit of 200"),
        ("a: &a " + "[" * 150 + "]" * 150 + "\nb: " + "[" * 60 + "*a" + "]" * 60, "limit of 200"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)), "10,000,000 nodes"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_name_the_line_and_the_cause(data, words):
    with pytest.raises(KdriftError, match=f"f.yaml, .*{words}"):
        values(data)


def test_broken_json_is_called_json():
    with pytest.raises(KdriftError, match=r"f\.json, line 2: this is not valid JSON"):
        parse_documents(b'{"a": 1,\n"b": [}', "f.json")


def test_nesting_up_to_the_limit_is_allowed():
    assert values("[" * 200 + "]" * 200)


def test_a_file_above_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(KdriftError, match="256 MiB"):
        read_documents(tmp_path / "big.yaml")


def test_a_comment_right_after_the_separator_does_not_join_documents():
    assert values("a: 1\n---# Source: b.yaml\na: 2") == [{"a": 1}, {"a": 2}]


def test_syntax_that_only_go_reads_keeps_the_line_numbers():
    documents = parse_documents(b'a: "\\\'"\n---#note\n\nb: [c:]\r\r\n---\xc2\xa0\nd: 1', "f.yaml")
    assert [document.line for document in documents] == [1, 4, 6]


def test_an_escaped_quote_does_not_repeat_the_outline():
    outline = []
    parse_documents(b'a: 1\nb: "\\\'"', "f.yaml", outline)
    assert outline == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("data", [b'// note\n{"a": 1}', b'{"a": "b" /* note */}'])
def test_a_comment_in_json_is_named(data):
    with pytest.raises(KdriftError, match=r"line 1: .*no comments"):
        parse_documents(data, "f.json")
