"""What counts as drift, as stories in data.

To add one, write it in the file of its topic and run `make stories`, which tells every story to a real server and
saves the snapshots in recorded/. tests/unit/test_stories.py replays those offline, and tests/server/test_stories.py
tells each story again to prove its recording.
"""

from tests.stories import custom_kinds, deletions, edits, fresh, managers, next_apply, source_changes, unrecorded

STORIES = {}
for topic in (fresh, edits, managers, unrecorded, next_apply, source_changes, deletions, custom_kinds):
    assert not STORIES.keys() & topic.STORIES.keys(), "Two stories have the same name."
    STORIES.update(topic.STORIES)

# A test case for each story and each of its compare modes.
CASES = [(name, mode) for name, story in STORIES.items() for mode in story.modes]
