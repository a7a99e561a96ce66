"""`kdrift-nb audit`."""

import argparse
import sys

import kdrift_nb as kd
from kdrift_nb.cli import flags
from kdrift_nb.io.files import as_path, real_path
from kdrift_nb.render.safe import takes_colour
from kdrift_nb.rules.fail_on import FailOn
from kdrift_nb.snapshot.archive import check_snapshot_path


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
    result.add_argument("--all-rows", action="store_true", help="fold no row of the table, the Markdown or the page")
    result.add_argument("-o", "--output", choices=["table", "json", "markdown", "junit", "sarif"], default="table")


def run(args: argparse.Namespace) -> int:
    _check_outputs(args.save, args.html)
    project, more = flags.project_of(args)
    gate = project.gate()  # Before --save can replace the baseline.
    audit = project.audit(*more)
    if args.save is not None:
        audit.snapshot.save(args.save)
    audit = audit.focused(user=args.user, since=args.since)
    if args.html is not None:
        audit.to_html(args.html, all_rows=args.all_rows)
    if args.output == "table":
        report = audit.to_text(**gate, colour=takes_colour(sys.stdout), all_rows=args.all_rows)
    elif args.output == "markdown":
        report = audit.to_markdown(**gate, all_rows=args.all_rows)
    else:
        report = getattr(audit, f"to_{args.output}")(**gate)
    print(str(report).rstrip("\n"), flush=True)
    return audit.exit_code(**gate)


def _check_outputs(snapshot: str | None, page: str | None) -> None:
    """Before the wait for the cluster."""
    if snapshot is not None:
        check_snapshot_path(snapshot)
    if page is not None:
        from kdrift_nb.render import html

        html.PAGE.check_path(page)
    if snapshot and page and real_path(as_path(snapshot)) == real_path(as_path(page)):
        raise kd.KdriftError(f"--save and --html both name {page}. Give each a file of its own.")
