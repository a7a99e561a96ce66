"""`kdrift-nb audit`."""

import argparse
import sys
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import kdrift_nb as kd
from kdrift_nb.cli import flags
from kdrift_nb.cli.flags import ExitCode
from kdrift_nb.io.files import as_path, real_path
from kdrift_nb.rules.fail_on import FailOn, parse_fail_on
from kdrift_nb.snapshot.archive import check_snapshot_path
from kdrift_nb.snapshot.provenance import provenance_of

if TYPE_CHECKING:
    from kdrift_nb.results.result import Result


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With no source, it audits the project in the nearest kdrift.yaml. "
        "Exits with 0 if the gate passes, 1 if it fails, and 2 on an error or if anything could not be checked."
    )
    flags.add_flags(parser)
    gate = parser.add_argument_group("gate")
    gate.add_argument("--rules", metavar="FILE")
    gate.add_argument("--fail-on", action="append", metavar="A,B", help=f"of {', '.join(FailOn)}; by default drift")
    gate.add_argument("--baseline", metavar="FILE", help="the earlier snapshot, against which drift is new")
    who = parser.add_argument_group("who and when (--user and --since limit the report, and not the gate)")
    who.add_argument("--audit-log", action="append", metavar="FILE", help="of the API server, or a cloud's export")
    who.add_argument("--user", action="append", metavar="NAME", help="a user in that log, or a glob")
    who.add_argument("--since", metavar="2h", help="a duration before the snapshot, or a time")
    result = parser.add_argument_group("result")
    result.add_argument("--save", metavar="FILE", help="write the snapshot")
    result.add_argument("--html", metavar="FILE", help="write a self-contained page")
    result.add_argument("-o", "--output", choices=["table", "json", "markdown", "junit", "sarif"], default="table")


def run(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.api.audit import result_of
    from kdrift_nb.render import json_report, junit, markdown, sarif, text
    from kdrift_nb.render.safe import takes_colour
    from kdrift_nb.results.gate import Gate

    _check_outputs(args.save, args.html)
    chosen = flags.Subject(args)
    rules = _rules(args, chosen.project)
    gate = Gate.of(*_conditions_and_baseline(args, chosen.project))  # Before --save can replace the baseline.
    snapshot = chosen.snapshot()
    if args.save is not None:
        snapshot.save(args.save)
    result = _focused(result_of(snapshot.audit(rules, log=_log(args, chosen.project))), args)
    if args.html is not None:
        from kdrift_nb.render import html

        html.write_page(result, args.html)
    decision = gate.decide(result)
    match args.output:
        case "table":
            report = text.report(decision, in_colour=takes_colour(sys.stdout))
        case "sarif":
            report = sarif.report(decision, provenance_of(snapshot).folder)
        case other:
            report = {"json": json_report, "junit": junit, "markdown": markdown}[other].report(decision)
    print(report.rstrip("\n"), flush=True)
    if decision.is_error:
        return ExitCode.ERROR
    return ExitCode.PASSED if decision.passes else ExitCode.FAILED


def _check_outputs(snapshot: str | None, page: str | None) -> None:
    """Before the wait for the cluster."""
    if snapshot is not None:
        check_snapshot_path(snapshot)
    if page is not None:
        from kdrift_nb.render import html

        html.check_page_path(page)
    if snapshot and page and real_path(as_path(snapshot)) == real_path(as_path(page)):
        raise kd.KdriftError(f"--save and --html both name {page}. Give each a file of its own.")


def _log(args: argparse.Namespace, project: kd.Project | None) -> object:
    with warnings.catch_warnings(action="ignore"):  # The report has them.
        if args.audit_log:
            return kd.audit_log(*args.audit_log)
        return project.log() if project else None


def _focused(result: "Result", args: argparse.Namespace) -> "Result":
    from kdrift_nb.results.result import Focus
    from kdrift_nb.results.selection import selected

    words = [f"by {' or '.join(args.user)}"] if args.user else []
    if args.since is not None:
        words.append(f"since {args.since}")
    if not words:
        return result
    return replace(result, focus=Focus(selected(result, user=args.user, since=args.since), " ".join(words)))


def _rules(args: argparse.Namespace, project: kd.Project | None) -> kd.Rules:
    if args.rules is not None:
        return kd.Rules.from_file(args.rules)
    return project.rules if project else kd.Rules()


def _conditions_and_baseline(args: argparse.Namespace, project: kd.Project | None) -> tuple[object, object]:
    """The project's baseline is opened only where it is needed, so that a first run can save it."""
    conditions = parse_fail_on(args.fail_on or (project.fail_on if project else FailOn.DRIFT))
    if args.baseline is None and project and FailOn.NEW in conditions:
        return conditions, project.baseline
    return conditions, args.baseline
