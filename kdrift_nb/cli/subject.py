"""What `audit` and `accept` are about: the sources or the snapshot in the flags, or else the project."""

import argparse
import contextlib
import os
import sys
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.cli import source_flags
from kdrift_nb.io.files import as_path
from kdrift_nb.projects.project import NothingToAudit
from kdrift_nb.projects.settings import COLLECTED_ALREADY, REVISION_VARIABLE
from kdrift_nb.projects.sources import at_revision, source_of
from kdrift_nb.render.safe import one_line
from kdrift_nb.sources.gitops.repositories import Revision

_COLLECT_OPTIONS = ("context", "kubeconfig", "compare", "schema", "timeout", "sensitive_fields", "previous")


def add_flags(parser: argparse.ArgumentParser) -> None:
    source_flags.add_source_flags(parser)
    saved = parser.add_argument_group("or, with no cluster").add_mutually_exclusive_group()
    saved.add_argument("--snapshot", metavar="FILE", help="a saved snapshot")
    saved.add_argument("--demo", action="store_true", help="the snapshot that comes with kdrift-nb")
    how = parser.add_argument_group("collection")
    how.add_argument("--context", metavar="NAME")
    how.add_argument("--kubeconfig", metavar="FILE")
    how.add_argument("--compare", choices=["auto", "server", "local"])
    how.add_argument("--schema", choices=["auto", "v3", "legacy"])
    how.add_argument(
        "--previous", metavar="FILE", help="an earlier snapshot, whose dry-runs are reused where they hold"
    )
    how.add_argument("--timeout", type=float, metavar="SECONDS", help="for each request")
    how.add_argument(
        "--sensitive-field", dest="sensitive_fields", action="append", metavar="PATH", help="hide its values"
    )


class Subject:
    """Making one checks the flags and asks no cluster, so that every mistake can show before the wait."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._sources = [source_of(entry, Path()) for entry in source_flags.entries(args)]
        self._options = {name: getattr(args, name) for name in _COLLECT_OPTIONS if getattr(args, name) is not None}
        is_saved = args.snapshot is not None or args.demo
        if is_saved and (self._sources or self._options):
            raise kd.KdriftError("--snapshot and --demo are collected already, and take no source or collection flag.")
        if args.previous and not as_path(args.previous).exists():  # As on the first night.
            print(one_line(f"There is no {args.previous}, so every dry-run is sent."), file=sys.stderr)
            self._options["previous"] = None
        revision = source_flags.revision_of(args)
        self.project = None
        if args.inventory and len(self._sources) == 1:  # With no other source flag, it is added to the project's.
            with contextlib.suppress(NothingToAudit):
                self.project = kd.project(revision=revision)
        elif not (is_saved or self._sources):
            self.project = _project(revision)
        if not self.project and (revision := revision or os.environ.get(REVISION_VARIABLE)):
            if is_saved:
                raise kd.KdriftError(COLLECTED_ALREADY)
            self._sources = list(at_revision(self._sources, revision))

    def snapshot(self) -> kd.Snapshot:
        if self.project:
            if not self.project.sources:  # Nothing on the command line shows that no cluster is asked.
                print(one_line(repr(self.project)), file=sys.stderr)
            return self.project.collect(*self._sources, **self._options)
        if self._sources:
            return kd.collect(*self._sources, digest_key=os.environ.get("KDRIFT_DIGEST_KEY") or None, **self._options)
        return kd.demo() if self._args.demo else kd.load(self._args.snapshot)


def _project(revision: Revision | None) -> kd.Project:
    try:
        return kd.project(revision=revision)
    except NothingToAudit:
        raise kd.KdriftError(
            "Say what to audit: -f, -k, --helm, --all-releases, --terraform, --argocd, --flux, --last-applied, "
            "--inventory, --snapshot or --demo. Or write it once in a kdrift.yaml, with `kdrift-nb init`."
        ) from None
