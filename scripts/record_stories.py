"""Tells tests/stories to a sandbox, and saves the snapshots that the unit tests replay: `make stories`."""

import contextlib
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space
from tests.stories import STORIES, recording, telling
from tests.stories.story import MODES

THREADS = 8


def tell_in_new_space(name: str, sandbox: Sandbox) -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:
            telling.tell(STORIES[name], Space(sandbox, telling.namespace_of(name), Path(folder)))
    except Exception as error:
        error.add_note(f"This happened in the story {name!r}.")
        raise


def main() -> None:
    snapshots = {}
    with Sandbox() as sandbox, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with ThreadPoolExecutor(THREADS) as pool:
            for told in [pool.submit(tell_in_new_space, name, sandbox) for name in STORIES]:
                told.result()
        for mode in MODES:
            stories = {name: story for name, story in STORIES.items() if mode in story.modes}
            snapshots[mode] = telling.collect(stories, mode, sandbox.kubeconfig)
    for mode, snapshot in snapshots.items():
        snapshot.save(recording.snapshot_file(mode))
    index = {name: recording.fingerprint(story) for name, story in STORIES.items()}
    recording.INDEX.write_text(json.dumps(index, indent=2, sort_keys=True) + "\n")
    print(f"Recorded {len(STORIES)} stories in {recording.FOLDER}.")


if __name__ == "__main__":
    main()
