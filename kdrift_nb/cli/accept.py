"""`kdrift-nb accept`."""

import argparse
import sys
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase

import kdrift_nb as kd
from kdrift_nb.cli import flags
from kdrift_nb.render.safe import one_line
from kdrift_nb.rules.append import append_entries
from kdrift_nb.rules.entries import parse_expiry
from kdrift_nb.rules.fail_on import ExitCode


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It accepts today's values, so the next edit is drift again. It changes nothing in the cluster."
    flags.add_flags(parser)
    decision = parser.add_argument_group("decision")
    decision.add_argument("--reason", required=True, metavar="TEXT")
    decision.add_argument("--expires", metavar="YYYY-MM-DD", help="the last day on which it is accepted")
    decision.add_argument("--only", action="append", metavar="RESOURCE", help="a key or a glob, such as '*/shop/web'")
    decision.add_argument("--rules", metavar="FILE", help="the file to add to, by default the project's")


def run(args: argparse.Namespace) -> int:
    if not args.reason.strip():
        raise kd.KdriftError("--reason is empty. Say why the drift is accepted.")
    expires = _expiry(args.expires)
    project, more = flags.project_of(args)
    if (file := project.rules_file) is None or (args.demo and not args.rules):  # The demo's drift is nobody's own.
        raise kd.KdriftError("Name the file to add to, with --rules or as rules in kdrift.yaml.")
    rules = kd.Rules() if args.rules and not file.exists() else project.rules
    audit = project.collect(*more).audit(rules)
    everything = audit.drift
    resources = everything.index.get_level_values("resource")
    drift = everything[resources.isin(_selected(set(resources), args.only))]
    append_entries(file, audit.suggest_rules(drift, pin=True, reason=args.reason, expires=expires))
    for resource, path in drift.index:
        print(one_line(f"  {resource}  {path}"))
    print(one_line(f"Added {len(drift):,} of {len(everything):,} drifted fields to {file}."))
    if audit.status == "error":
        print("Not everything could be checked. `kdrift-nb audit` says what.", file=sys.stderr)
        return ExitCode.ERROR
    return ExitCode.PASSED


def _expiry(text: str | None) -> date | None:
    if text is None:
        return None
    day = parse_expiry(text, "--expires")
    if day < datetime.now(UTC).date():
        raise kd.KdriftError(f"--expires {day} has passed, so the rules would accept nothing.")
    return day


def _selected(resources: set[str], patterns: list[str] | None) -> set[str]:
    if patterns is None:
        return resources
    found = set()
    for pattern in patterns:
        if not (matching := {key for key in resources if fnmatchcase(key, pattern)}):
            raise kd.KdriftError(f"--only {pattern} matches no resource that has drift.")
        found |= matching
    return found
