"""The `kdrift-nb` command."""

import argparse
import contextlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import kdrift_nb as kd
from kdrift_nb.render.safe import one_line, visible
from kdrift_nb.sources.base import Source

_EXIT_CODES = {"in-sync": 0, "drifted": 1, "error": 2}
_EXIT_INTERRUPTED = 130
_COLLECT_OPTIONS = ("context", "kubeconfig", "compare", "schema", "timeout", "sensitive_fields")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kdrift-nb", description=kd.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('kdrift-nb')}")
    commands = parser.add_subparsers(dest="command", required=True)

    lab = commands.add_parser("lab", allow_abbrev=False, help="open the notebooks on a sandbox, or on your own cluster")
    lab.add_argument("--context", metavar="NAME", help="use this kubeconfig context, and start no sandbox")
    lab.add_argument("--no-browser", action="store_true", help="only print the URL")

    audit = commands.add_parser(
        "audit",
        allow_abbrev=False,
        help="audit once, and print the result",
        epilog="Exits with 0 if all is clean, 1 on drift, and 2 on an error or if anything could not be checked.",
    )
    what = audit.add_argument_group("sources (repeat and mix them)")
    what.add_argument("-f", "--filename", action="append", default=[], metavar="PATH", help="a file, folder or glob")
    what.add_argument("-k", "--kustomize", action="append", default=[], metavar="DIR", help="a kustomization")
    what.add_argument("--helm", action="append", default=[], metavar="NAME", help="a deployed Helm release")
    what.add_argument("--all-releases", action="store_true", help="every Helm release in the cluster, or in -n")
    what.add_argument("--terraform", action="append", default=[], metavar="FILE", help="a state, or show -json output")
    what.add_argument("--last-applied", action="store_true", help="what kubectl apply recorded in the namespace")
    saved = audit.add_argument_group("or, with no cluster").add_mutually_exclusive_group()
    saved.add_argument("--snapshot", metavar="FILE", help="a saved snapshot")
    saved.add_argument("--demo", action="store_true", help="the snapshot that comes with kdrift-nb")
    how = audit.add_argument_group("collection")
    how.add_argument("--context", metavar="NAME")
    how.add_argument("--kubeconfig", metavar="FILE")
    how.add_argument("-n", "--namespace", help="for objects and releases that name none")
    how.add_argument("--field-manager", metavar="NAME", help="the deployer of -f and -k, which is otherwise inferred")
    how.add_argument("--compare", choices=["auto", "server", "local"])
    how.add_argument("--schema", choices=["auto", "v3", "legacy"])
    how.add_argument("--timeout", type=float, metavar="SECONDS", help="for each request")
    how.add_argument(
        "--sensitive-field", dest="sensitive_fields", action="append", metavar="PATH", help="hide its values"
    )
    how.add_argument("--sensitive-value", action="append", default=[], metavar="A.B", help="hide this Helm value")
    result = audit.add_argument_group("result")
    result.add_argument("--rules", metavar="FILE")
    result.add_argument("--save", metavar="FILE", help="write the snapshot")
    result.add_argument("--html", metavar="FILE", help="write a self-contained page")
    result.add_argument("-o", "--output", choices=["table", "json", "markdown"], default="table")

    for command in (lab, audit):
        command.add_argument(
            "--debug",
            action="store_true",
            help="log each step to stderr, and show the traceback of an unexpected error",
        )
    return parser


def _sources(args: argparse.Namespace) -> list[Source]:
    """Where two sources declare one object, the later one counts, so files come last."""
    namespace = args.namespace
    sources: list[Source] = []
    if args.last_applied:
        sources.append(kd.last_applied(namespace))
    if args.all_releases:
        sources.append(kd.helm(None, namespace, all_namespaces=not namespace, sensitive=args.sensitive_value))
    for name in args.helm:
        sources.append(kd.helm(name, namespace, sensitive=args.sensitive_value))
    for path in args.terraform:
        sources.append(kd.terraform(path))
    for path in args.kustomize:
        sources.append(kd.kustomize(path, namespace, args.field_manager))
    if args.filename:
        sources.append(kd.manifests(*args.filename, namespace=namespace, field_manager=args.field_manager))
    return sources


def _snapshot(args: argparse.Namespace) -> kd.Snapshot:
    sources = _sources(args)
    options = {name: getattr(args, name) for name in _COLLECT_OPTIONS if getattr(args, name) is not None}
    if args.sensitive_value and not (args.helm or args.all_releases):
        raise kd.KdriftError("--sensitive-value names a Helm value, and needs --helm or --all-releases.")
    if args.snapshot is not None or args.demo:
        if sources or options or args.namespace or args.field_manager:
            raise kd.KdriftError("--snapshot and --demo are collected already, and take no source or collection flag.")
        return kd.demo() if args.demo else kd.load(args.snapshot)
    if not sources:
        raise kd.KdriftError(
            "Say what to audit: -f, -k, --helm, --all-releases, --terraform, --last-applied, --snapshot or --demo."
        )
    return kd.collect(*sources, digest_key=os.environ.get("KDRIFT_DIGEST_KEY") or None, **options)


def _audit(args: argparse.Namespace) -> int:
    # These load pandas, which --help and --version should not wait for.
    from kdrift_nb.audit import result_of
    from kdrift_nb.render import json_report, markdown, text

    renderers = {"table": text.report, "json": json_report.report, "markdown": markdown.report}
    rules = None if args.rules is None else kd.Rules.from_file(args.rules)
    snapshot = _snapshot(args)
    if args.save is not None:
        snapshot.save(args.save)
    audit = snapshot.audit(rules)
    if args.html is not None:
        audit.to_html(args.html)
    report = renderers[args.output](result_of(audit))
    print(report.rstrip("\n"), flush=True)
    return _EXIT_CODES[audit.status]


def _lab(args: argparse.Namespace) -> int:
    from kdrift_nb.sandbox.lab import lab

    return lab(args.context, browser=not args.no_browser)


class _TerminalFormatter(logging.Formatter):
    """A log line can quote text from a cluster, which must not control the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return one_line(super().format(record))


@contextlib.contextmanager
def _debug_logging() -> Iterator[None]:
    """Turns on only this package's logger. Those of other libraries can log credentials."""
    logger = logging.getLogger("kdrift_nb")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TerminalFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)


def _report_unexpected(error: Exception, *, debug: bool) -> None:
    message = f"kdrift-nb: unexpected {type(error).__name__}: {one_line(str(error))}"
    if debug:
        print(visible("".join(traceback.format_exception(error))) + message, file=sys.stderr)
    else:
        print(f"{message} (run it again with --debug for the traceback)", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    command = _audit if args.command == "audit" else _lab
    try:
        with _debug_logging() if args.debug else contextlib.nullcontext():
            return command(args)
    except kd.KdriftError as error:
        print(f"kdrift-nb: {visible(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout as it exits, and would report the closed pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:  # Left alone, it would make Python exit with 1, which means drift.
        _report_unexpected(error, debug=args.debug)
    return _EXIT_CODES["error"]
