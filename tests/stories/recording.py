"""The recorded stories: a snapshot for each compare mode, which all stories share so that schemas are stored once."""

import functools
import hashlib
import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.stories.outcome import outcome_of

FOLDER = Path(__file__).absolute().parent / "recorded"
INDEX = FOLDER / "index.json"  # The fingerprint of each story at the time of its recording.


def snapshot_file(mode):
    return FOLDER / f"{mode}.kdrift"


def fingerprint(story):
    """Covers what happens in the story. Its rules and what it expects can change without a new recording."""
    events = {
        "crd": story.crd,
        "provided": story.provided,
        "deployed": story.deployed,
        "how": story.how,
        "then": story.then,
        "until": story.until,
        "source": story.source,
        "field_manager": story.field_manager,
        "modes": story.modes,
    }
    return hashlib.sha256(json.dumps(events).encode()).hexdigest()[:12]


def replay(name, story, mode):
    """Audits the story's recording. The test fails if there is none, or if the story has changed since."""
    recorded = json.loads(INDEX.read_text())
    if name not in recorded:
        pytest.fail(f"The story {name!r} has no recording. Run `make stories`.", pytrace=False)
    if recorded[name] != fingerprint(story):
        pytest.fail(f"The story {name!r} has changed since it was recorded. Run `make stories`.", pytrace=False)
    if story.rules is None:
        return outcome_of(_audit_without_rules(mode), name)
    return outcome_of(_snapshot(mode).audit(story.rules), name)


@functools.cache
def _snapshot(mode):
    return kd.load(snapshot_file(mode))


@functools.cache
def _audit_without_rules(mode):
    return _snapshot(mode).audit()
