"""`kdrift-nb audit`."""

import argparse
import os
import sys
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.cli import source_flags
from kdrift_nb.projects.project import NothingToAudit
from kdrift_nb.projects.sources import source_of

EXIT_CODES = {"in-sync": 0, "drifted": 1, "error": 2}
_COLLECT_OPTIONS = ("context", "kubeconfig", "compare", "schema", "timeout", "sensitive_fields")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With no source, it audits the project in the nearest kdrift.yaml. "
        "Exits with 0 if all is clean, 1 on drift, and 2 on an error or if anything could not be checked."
    )
    source_flags.add_flags(parser)
    saved = parser.add_argument_group("or, with no cluster").add_mutually_exclusive_group()
    saved.add_argument("--snapshot", metavar="FILE", help="a saved snapshot")
    saved.add_argument("--demo", action="store_true", help="the snapshot that comes with kdrift-nb")
    how = parser.add_argument_group("collection")
    how.add_argument("--context", metavar="NAME")
    how.add_argument("--kubeconfig", metavar="FILE")
    how.add_argument("--compare", choices=["auto", "server", "local"])
    how.add_argument("--schema", choices=["auto", "v3", "legacy"])
    how.add_argument("--timeout", type=float, metavar="SECONDS", help="for each request")
    how.add_argument(
        "--sensitive-field", dest="sensitive_fields", action="append", metavar="PATH", help="hide its values"
    )
    result = parser.add_argument_group("result")
    result.add_argument("--rules", metavar="FILE")
    result.add_argument("--save", metavar="FILE", help="write the snapshot")
    result.add_argument("--html", metavar="FILE", help="write a self-contained page")
    result.add_argument("-o", "--output", choices=["table", "json", "markdown"], default="table")


def run(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.audit import result_of
    from kdrift_nb.render import json_report, markdown, text

    renderers = {"table": text.report, "json": json_report.report, "markdown": markdown.report}
    rules, snapshot = _rules_and_snapshot(args)
    if args.save is not None:
        snapshot.save(args.save)
    audit = snapshot.audit(rules)
    if args.html is not None:
        audit.to_html(args.html)
    report = renderers[args.output](result_of(audit))
    print(report.rstrip("\n"), flush=True)
    return EXIT_CODES[audit.status]


def _rules_and_snapshot(args: argparse.Namespace) -> tuple[kd.Rules | None, kd.Snapshot]:
    """The rules are read first, so that a mistake in them shows before the wait for the cluster."""
    rules = None if args.rules is None else kd.Rules.from_file(args.rules)
    sources = [source_of(entry, Path()) for entry in source_flags.entries(args)]
    options = {name: getattr(args, name) for name in _COLLECT_OPTIONS if getattr(args, name) is not None}
    if args.snapshot is not None or args.demo:
        if sources or options:
            raise kd.KdriftError("--snapshot and --demo are collected already, and take no source or collection flag.")
        return rules, kd.demo() if args.demo else kd.load(args.snapshot)
    if sources:
        return rules, kd.collect(*sources, digest_key=os.environ.get("KDRIFT_DIGEST_KEY") or None, **options)
    try:
        project = kd.project()
    except NothingToAudit:
        raise kd.KdriftError(
            "Say what to audit: -f, -k, --helm, --all-releases, --terraform, --last-applied, --snapshot or --demo. "
            "Or write it once in a kdrift.yaml, with `kdrift-nb init`."
        ) from None
    if not project.sources:  # Nothing on the command line shows that no cluster is asked.
        print(repr(project), file=sys.stderr)
    return project.rules if rules is None else rules, project.collect(**options)
