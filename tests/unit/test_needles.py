"""The index of secrets finds what a plain search finds."""

import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrift_nb.redaction.packed_lines import PackedLines
from kdrift_nb.redaction.search import Finder, Needles


@given(st.integers(), st.sampled_from([b"ab", b"abcdefghijklmnop"]))
def test_it_finds_exactly_the_needles_that_are_there(seed, alphabet):
    rng = random.Random(seed)

    def text(length):
        return bytes(rng.choices(alphabet, k=length))

    wanted = [text(rng.choice([5, 6, 7, 10, 14, 15, 16, 40])) for _ in range(120)] + [text(5000), text(4097)]
    needles = Needles()
    for needle in wanted:
        needles.add(needle)
    pieces = [*rng.sample(wanted, 6), wanted[-1], wanted[-2][:-1] + b"!"]
    for data in (b"".join(text(rng.randrange(9)) + piece for piece in pieces), *pieces):
        assert set(needles.inside(data)) == {needle for needle in wanted if needle in data}


@given(st.integers(), st.sampled_from([b"ab", b"abcdefghijklmnop"]))
def test_it_finds_exactly_the_packed_lines_that_are_there(seed, alphabet):
    rng = random.Random(seed)

    def text(length):
        return bytes(rng.choices(alphabet, k=length))

    start = text(16)
    wanted = [rng.choice([start, text(16)]) + text(rng.choice([0, 1, 2, 9, 300])) for _ in range(60)]
    lines = PackedLines()
    lines.add(wanted[:40])
    lines.add(wanted[30:])
    pieces = [*rng.sample(wanted, 6), wanted[0][:-1] + b"!", b"", b"-" * (2**16 - rng.randrange(20)) + wanted[1]]
    for data in (b"".join(text(rng.randrange(9)) + piece for piece in pieces), *pieces):
        assert set(lines.inside(data)) == {line for line in wanted if line in data}


LINES = [f'key-{number} = "{random.Random(number).randbytes(8).hex()}"' for number in range(6000)]


@pytest.fixture(scope="module")
def finders():
    """Of a value with too many lines to be needles, and of one with few."""
    return Finder(["\n".join(LINES)]), Finder(["\n".join(LINES[40:50])])


@pytest.mark.parametrize("before", ["", "a", "ab", "other: 1\n  "])
@pytest.mark.parametrize("encode", [str, json.dumps, lambda text: f"x: {base64.b64encode(text.encode()).decode()}"])
def test_a_packed_line_is_hidden_as_any_other_line_is(finders, before, encode):
    text = encode(f"{before}{LINES[44]}\nrest")
    packed, plain = (
        (one.is_in(text), one.may_be_in(json.dumps(text).encode()), one.spans_in(text, ()), one.scrub(text))
        for one in finders
    )
    assert packed[:3] == (True, True, None)
    assert packed == plain and packed[3] != text
    assert not finders[0].is_in(encode(f"{before}{LINES[44][:-4]}\nrest"))
