"""`kdrift-nb init`."""

import argparse
from pathlib import Path

from kdrift_nb.api import starter
from kdrift_nb.api.project import FILE_NAME
from kdrift_nb.api.settings import Settings
from kdrift_nb.api.starter import first_look
from kdrift_nb.cli import flags
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import STDIN
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.values import scalars
from kdrift_nb.render.safe import one_line
from kdrift_nb.rules.ruleset import as_yaml


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no source, the project takes a first look at what kubectl, Helm, Argo CD and Flux deployed."
    flags.add_source_flags(parser)
    parser.add_argument("--context", metavar="NAME", help="the kubeconfig context to audit")


def run(args: argparse.Namespace) -> int:
    entries = flags.entries(args)
    if STDIN in scalars(entries):
        raise KdriftError("A project cannot read standard input. Name a file.")
    revision = flags.revision_of(args)
    if (entries or args.context or revision) and Path(FILE_NAME).exists():
        raise KdriftError(f"There is a {FILE_NAME} here already. Edit it, or remove it first.")
    sources = as_yaml({"sources": entries})
    if not entries and not Path(FILE_NAME).exists():
        sources, note = first_look(args.context, Path())
        if note:
            print(one_line(note))
    if revision and not (args.argocd or args.flux):  # Those two flags have put it in their own entries.
        sources += as_yaml({"revision": revision})
    [document] = parse_documents(sources.encode(), FILE_NAME)
    Settings.of(document.value, Path()).with_revision_used(keep_own=True)  # It raises for what `audit` would refuse.
    files = starter.project_files(args.context, sources) | starter.notebook_files()
    created = starter.create_absent(Path(), files)
    for name in files:
        print(f"{'Wrote' if name in created else 'Kept '} {name}")
    print("\nNext: `kdrift-nb audit` prints the verdict, and `kdrift-nb lab` opens the notebooks.")
    return 0
