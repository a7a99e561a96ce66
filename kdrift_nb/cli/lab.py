"""`kdrift-nb lab`."""

import argparse


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no kdrift.yaml in or above this folder, and no --context, it starts a sandbox."
    parser.add_argument("--context", metavar="NAME", help="use this kubeconfig context, and start no sandbox")
    parser.add_argument("--no-browser", action="store_true", help="only print the URL")


def run(args: argparse.Namespace) -> int:
    from kdrift_nb.sandbox.lab import lab

    return lab(args.context, browser=not args.no_browser)
