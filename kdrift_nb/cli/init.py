"""`kdrift-nb init`."""

import argparse
from pathlib import Path

from kdrift_nb.api import starter
from kdrift_nb.api.project import FILE_NAME
from kdrift_nb.cli import flags
from kdrift_nb.errors import KdriftError
from kdrift_nb.render.safe import one_line


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no source, the project takes a first look at what kubectl, Helm, Argo CD and Flux deployed."
    flags.add_source_flags(parser)
    parser.add_argument("--context", metavar="NAME", help="the kubeconfig context to audit")


def run(args: argparse.Namespace) -> int:
    given = flags.as_project_file(args)
    if not Path(FILE_NAME).exists():
        files, note = starter.new_project(given)
        if note:
            print(one_line(note))
    elif given:
        raise KdriftError(f"There is a {FILE_NAME} here already. Edit it, or remove it first.")
    else:
        files = starter.project_files(None, "")
    files |= starter.notebook_files()
    created = starter.create_absent(Path(), files)
    for name in files:
        print(f"{'Wrote' if name in created else 'Kept '} {name}")
    print("\nNext: `kdrift-nb audit` prints the verdict, and `kdrift-nb lab` opens the notebooks.")
    return 0
