"""Scores the audit against the real deployers on random histories: `python -m scripts.score_histories [COUNT]`."""

import argparse
import tempfile
from pathlib import Path

import pytest

from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space
from tests.histories import trial

BATCH = 50


def score(sandbox, deployer, seeds):
    total = trial.Verdicts({}, {})
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        space = Space(sandbox, deployer, Path(folder))
        space.enter(monkeypatch)
        trial.prepare(space)
        for start in range(0, len(seeds), BATCH):
            verdicts = trial.run_batch(space, deployer, seeds[start : start + BATCH])
            total.with_dry_runs.update(verdicts.with_dry_runs)
            total.local.update(verdicts.local)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deployer", action="append", choices=trial.DEPLOYERS)
    args = parser.parse_args()
    with Sandbox(controllers=False) as running:
        for name in args.deployer or trial.DEPLOYERS:
            wrong = score(running, name, range(args.first_seed, args.first_seed + args.count))
            right = [args.count - len(found) for found in wrong]
            print(f"{name}: {right[0]} of {args.count} with dry-runs; the action of {right[1]} without", flush=True)
            for mode, found in wrong._asdict().items():
                for history, problem in found.items():
                    print(f"  {mode} {history} {problem}")
