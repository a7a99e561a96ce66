"""`kdrift-nb changes`."""

import argparse
import sys

import kdrift_nb as kd
from kdrift_nb.api.project import NothingToAudit
from kdrift_nb.cli.flags import ExitCode


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It is no gate, and exits with 0 whatever has changed. `audit --fail-on new` is the gate."
    parser.add_argument("old", metavar="OLD", help="the earlier snapshot")
    parser.add_argument("new", metavar="NEW", help="the later one")
    parser.add_argument("--rules", metavar="FILE", help="by default the project's, if there is one")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")


def run(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.api.audit import result_of
    from kdrift_nb.render import changes_report
    from kdrift_nb.render.safe import takes_colour
    from kdrift_nb.results.changes import changes_of

    rules = _rules(args.rules)
    before, after = (result_of(kd.load(file).audit(rules)) for file in (args.old, args.new))
    frame = changes_of(before, after)
    if args.output == "json":
        report = changes_report.as_json_text(before, after, frame)
    else:
        report = changes_report.as_text(before, after, frame, in_colour=takes_colour(sys.stdout))
    print(report.rstrip("\n"))
    return ExitCode.PASSED


def _rules(file: str | None) -> kd.Rules:
    if file is not None:
        return kd.Rules.from_file(file)
    try:
        return kd.project().rules
    except NothingToAudit:
        return kd.Rules()
