"""`kdrift-nb compare`."""

import argparse
import sys

import kdrift_nb as kd
from kdrift_nb.cli import flags
from kdrift_nb.model.vocabulary import Sides
from kdrift_nb.rules.fail_on import ExitCode


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if the two are alike, 1 if they differ, and 2 if anything could not be compared."
    parser.add_argument("left", metavar="LEFT", help="a snapshot, as `audit --save` writes")
    parser.add_argument("right", metavar="RIGHT", help="another, or the same one with --namespace")
    parser.add_argument(
        "-n", "--namespace", action="append", default=[], metavar="LEFT=RIGHT", help="compare these two"
    )
    parser.add_argument("--rules", metavar="FILE", help="for its people and controllers, by default the project's")
    parser.add_argument("--html", metavar="FILE", help="write the two side by side")
    parser.add_argument("-o", "--output", choices=["table", "json"], default="table")


def run(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.render import html, live_diff_report
    from kdrift_nb.render.safe import takes_colour

    if args.html is not None:
        html.PAGE.check_path(args.html)
    rules = flags.rules_for(args)
    left, right = (kd.load(file).audit(rules) for file in (args.left, args.right))
    frame = kd.compare(left, right, namespaces=dict(map(_pair, args.namespace)))
    if args.html is not None:
        html.PAGE.give(live_diff_report.as_page(frame, frame.heading), args.html)
    if args.output == "json":
        report = live_diff_report.as_json_text(frame, frame.heading)
    else:
        report = live_diff_report.as_text(frame, frame.heading, in_colour=takes_colour(sys.stdout))
    print(report.rstrip("\n"))
    if (frame["change"] == Sides.UNKNOWN).any():
        return ExitCode.ERROR
    return ExitCode.PASSED if frame.empty else ExitCode.FAILED


def _pair(text: str) -> tuple[str, str]:
    left, _, right = text.partition("=")
    if not (left and right):
        raise kd.KdriftError(f"--namespace takes two names, such as staging=prod, and not {text!r}.")
    return left, right
