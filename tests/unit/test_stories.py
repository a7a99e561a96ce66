"""Replays the stories of tests/stories from their recordings."""

import dataclasses

import pytest

from tests.stories import CASES, STORIES
from tests.stories.outcome import assert_as_expected
from tests.stories.recording import replay


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_story(name, mode):
    story = STORIES[name]
    assert_as_expected(replay(name, story, mode), story, mode)


def test_a_story_with_no_recording_fails():
    with pytest.raises(pytest.fail.Exception, match="has no recording"):
        replay("never told", STORIES["deleted"], "server")


def test_a_story_that_changed_since_its_recording_fails():
    changed = dataclasses.replace(STORIES["deleted"], then="kubectl label cm/it x=y")
    with pytest.raises(pytest.fail.Exception, match="has changed since it was recorded"):
        replay("deleted", changed, "server")
