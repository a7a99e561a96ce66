"""Scores the audit against the real deployers on random histories: `python -m scripts.score_histories [COUNT]`."""

import argparse
import tempfile
from pathlib import Path

import pytest

from kdrift_nb.sandbox.control_plane import Sandbox
from tests.harness import Space
from tests.histories import cascades, releases, trial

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


def score_releases(seeds):
    """Each batch has a control plane of its own, since CRDs pile up."""
    wrong, failures = {}, 0
    for start in range(0, len(seeds), BATCH // 2):
        with Sandbox() as sandbox, tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
            space = Space(sandbox, "plans", Path(folder))
            space.enter(monkeypatch)
            found, count = releases.run_batch(space, seeds[start : start + BATCH // 2], monkeypatch)
        wrong, failures = wrong | found, failures + count
        for history, problem in found.items():
            print(f"  {history} {problem}", flush=True)
    print(f"plans of releases: {len(seeds) - len(wrong)} of {len(seeds)}, with {failures} applies that failed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--deployer", action="append", choices=trial.DEPLOYERS)
    parser.add_argument("--cascades", action="store_true", help="change several objects at once")
    parser.add_argument("--releases", action="store_true", help="apply Terraform plans of Helm releases")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.count)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    if args.releases:
        score_releases(seeds)
    for name in () if args.releases else args.deployer or trial.DEPLOYERS:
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
