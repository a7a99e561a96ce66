"""Tells each story of tests/stories to a real server, and proves that its recording says the same."""

import functools

import pytest

from tests.stories import CASES, STORIES, telling
from tests.stories.outcome import assert_as_expected, outcome_of
from tests.stories.recording import replay

STABLE_COLUMNS = ("change", "is_drift", "ignored_as", "manager", "origin")  # Times and allocated values vary.


@pytest.fixture(scope="module")
def told(shared_space):
    """A function that gives a story's outcome in each compare mode. It tells a story once, when first asked."""

    @functools.cache
    def outcomes(name):
        story = STORIES[name]
        with shared_space(telling.namespace_of(name)) as space:
            telling.tell(story, space)
            snapshots = {mode: telling.collect({name: story}, mode) for mode in story.modes}
        return {mode: outcome_of(snapshot.audit(story.rules), name) for mode, snapshot in snapshots.items()}

    return outcomes


def stable_rows(outcome):
    return {path: [row[column] for column in STABLE_COLUMNS] for path, row in outcome.fields.items()}


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_story(told, name, mode):
    assert_as_expected(told(name)[mode], STORIES[name], mode)


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_the_recording_is_what_the_server_gives(told, name, mode):
    recorded = replay(name, STORIES[name], mode)
    assert stable_rows(recorded) == stable_rows(told(name)[mode]), "Run `make stories` to record it again."
