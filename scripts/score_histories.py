"""Scores the audit against the real deployers on random histories: `python -m scripts.score_histories [COUNT]`."""

import argparse
import tempfile
from pathlib import Path

import pytest

from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space
from tests.histories import cascades, trial

BATCH = 50


def score_single_objects(space, deployer, batches):
    trial.prepare(space)
    verdicts = [trial.run_batch(space, deployer, seeds) for seeds in batches]
    return {
        "with dry-runs": [pair for one in verdicts for pair in one.with_dry_runs.items()],
        "the action, with none": [pair for one in verdicts for pair in one.local.items()],
    }


def score_cascades(space, deployer, batches):
    return {"cascades": [pair for seeds in batches for pair in cascades.run_batch(space, deployer, seeds).items()]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deployer", action="append", choices=trial.DEPLOYERS)
    parser.add_argument("--cascades", action="store_true", help="change several objects at once")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.count)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    for name in args.deployer or trial.DEPLOYERS:
        with (
            Sandbox(controllers=args.cascades) as sandbox,
            tempfile.TemporaryDirectory() as folder,
            pytest.MonkeyPatch.context() as monkeypatch,
        ):
            space = Space(sandbox, name, Path(folder))
            space.enter(monkeypatch)
            for mode, wrong in (score_cascades if args.cascades else score_single_objects)(
                space, name, batches
            ).items():
                print(f"{name}, {mode}: {args.count - len(wrong)} of {args.count}", flush=True)
                for history, problem in wrong:
                    print(f"  {history} {problem}", flush=True)
