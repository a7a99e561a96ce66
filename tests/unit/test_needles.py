"""The index of secrets finds what a plain search finds."""

import random

from hypothesis import given
from hypothesis import strategies as st

from kdrift_nb.redaction.search import Needles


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
