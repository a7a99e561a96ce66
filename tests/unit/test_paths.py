import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdrift_nb import KdriftError
from kdrift_nb.model.paths import Element, Mark, Patterns, Trail, parse_path, print_path
from kdrift_nb.model.values import to_json

values = st.one_of(st.text(), st.integers(-(2**63), 2**63 - 1), st.booleans()).map(to_json)
elements = st.one_of(
    st.dictionaries(st.text(min_size=1), values, min_size=1, max_size=3).map(
        lambda pairs: Element(tuple(sorted(pairs.items())))
    ),
    values.map(lambda text: Element((("", text),))),
)
paths = st.lists(
    st.one_of(st.text(), st.sampled_from(["spec", "order"]), st.integers(0, 999), elements), max_size=6
).map(tuple)


def trail_of(path):
    trail = Trail()
    for step in path:
        trail = trail.child(step, None if isinstance(step, str) else step if isinstance(step, int) else 0)
    return trail


@given(paths)
def test_a_printed_path_parses_back(path):
    assert parse_path(print_path(path)) == path


@given(paths, st.integers(0, 6))
def test_a_path_is_under_its_prefixes_and_no_longer_path(path, length):
    assert trail_of(path).under(parse_path(print_path(path[:length])))
    assert trail_of(path).under((Mark.ANY,) * len(path))
    assert not trail_of(path).under((*path, "more"))


@given(paths, st.text(), st.text(min_size=1))
def test_matching_goes_by_whole_steps(path, name, more):
    assert not trail_of((*path, name + more)).under((*path, name))


@given(st.text('ab.[]"=,*01\\ -'))
def test_any_text_parses_or_says_where_not(text):
    try:
        path = parse_path(text)
    except KdriftError as error:
        assert "column" in str(error)
    else:
        assert parse_path(print_path(path)) == path


@pytest.mark.parametrize(
    "pattern", ['a["b"]', ".a.b[0]", "a.b[*].c", "a.b[port=80]", 'a.b[protocol="TCP", port=80]', "."]
)
def test_other_spellings_match(pattern):
    trail = trail_of(parse_path('a.b[port=80,protocol="TCP"].c'))
    assert trail.under(parse_path(pattern))
    assert Patterns([pattern, "a.b[1]", "a.b[port=81]"]).covering(trail) == [pattern]


@pytest.mark.parametrize(
    ("text", "column"), [("", 1), ("a..b", 3), ("a[0.b", 4), ("a['b']", 3), ("a[name=web]", 8), ("a.b/c", 4)]
)
def test_a_malformed_path_gives_the_place(text, column):
    with pytest.raises(KdriftError, match=f"column {column}\n"):
        parse_path(text)


few_steps = st.sampled_from(["a", "b", 0, 1, Element((("k", "1"),)), Element((("k", "1"), ("l", "2")))])


@given(
    st.lists(few_steps, max_size=3),
    st.lists(st.lists(few_steps | st.just(Mark.ANY), max_size=3).map(print_path), unique=True),
)
def test_a_tree_of_patterns_matches_as_each_does_alone(path, texts):
    trail = trail_of(path)
    assert sorted(Patterns(texts).covering(trail)) == sorted(text for text in texts if trail.under(parse_path(text)))


@pytest.mark.parametrize(
    ("pattern", "is_covered"),
    [
        ("**.image", True),
        ("spec.**.containers[*].image", True),
        ("**.spec.**.**.containers", True),
        ('spec.template.spec.**.containers[name="web"].**', True),
        ("**.name", False),
        ("metadata.**.image", False),
    ],
)
def test_two_stars_are_any_number_of_steps(pattern, is_covered):
    trail = Trail()
    for step in parse_path('spec.template.spec.containers[name="web"].image'):
        trail = trail.child(step)
    assert print_path(parse_path(pattern)) == pattern
    assert (trail.under(parse_path(pattern)), Patterns([pattern]).covering(trail)) == (
        is_covered,
        [pattern] * is_covered,
    )
