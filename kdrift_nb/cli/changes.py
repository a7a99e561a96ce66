"""`kdrift-nb changes`."""

import argparse
import sys

import kdrift_nb as kd
from kdrift_nb.cli import flags
from kdrift_nb.rules.fail_on import ExitCode


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It is no gate, and exits with 0 whatever has changed. `audit --fail-on new` is the gate."
    parser.add_argument("old", metavar="OLD", help="the earlier snapshot")
    parser.add_argument("new", metavar="NEW", help="the later one")
    parser.add_argument("--rules", metavar="FILE", help="by default the project's, if there is one")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")


def run(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.render import changes_report
    from kdrift_nb.render.safe import takes_colour

    rules = flags.rules_for(args)
    before, after = (kd.load(file).audit(rules) for file in (args.old, args.new))
    frame = kd.changes(before, after)
    if args.output == "json":
        report = changes_report.as_json_text(before.result, after.result, frame)
    else:
        report = changes_report.as_text(before.result, after.result, frame, in_colour=takes_colour(sys.stdout))
    print(report.rstrip("\n"))
    return ExitCode.PASSED
