"""The flags that name sources, which `audit` and `init` share."""

import argparse

from kdrift_nb.errors import KdriftError
from kdrift_nb.model.values import Json


def add_flags(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("sources (repeat and mix them)")
    what.add_argument("-f", "--filename", action="append", default=[], metavar="PATH", help="a file, folder or glob")
    what.add_argument("-k", "--kustomize", action="append", default=[], metavar="DIR", help="a kustomization")
    what.add_argument("--helm", action="append", default=[], metavar="NAME", help="a deployed Helm release")
    what.add_argument("--all-releases", action="store_true", help="every Helm release in the cluster, or in -n")
    what.add_argument("--terraform", action="append", default=[], metavar="FILE", help="a state, or show -json output")
    what.add_argument("--last-applied", action="store_true", help="what kubectl apply recorded in the namespace")
    what.add_argument("-n", "--namespace", help="for objects and releases that name none")
    what.add_argument("--field-manager", metavar="NAME", help="the deployer of -f and -k, which is otherwise inferred")
    what.add_argument("--sensitive-value", action="append", default=[], metavar="A.B", help="hide this Helm value")


def entries(args: argparse.Namespace) -> list[Json]:
    """The sources as a project file has them. Where two declare one object the later counts, so files come last."""
    if args.sensitive_value and not (args.helm or args.all_releases):
        raise KdriftError("--sensitive-value names a Helm value, and needs --helm or --all-releases.")
    namespace, manager, sensitive = args.namespace, args.field_manager, args.sensitive_value
    found = []
    if args.last_applied:
        found.append(_entry("last_applied", namespace=namespace))
    if args.all_releases:
        found.append(_entry("helm", namespace=namespace, all_namespaces=not namespace, sensitive=sensitive))
    for name in args.helm:
        found.append(_entry("helm", name=name, namespace=namespace, sensitive=sensitive))
    for path in args.terraform:
        found.append(_entry("terraform", path=path))
    for path in args.kustomize:
        found.append(_entry("kustomize", path=path, namespace=namespace, field_manager=manager))
    if args.filename:
        found.append(_entry("manifests", paths=args.filename, namespace=namespace, field_manager=manager))
    if (namespace or manager) and not found:
        raise KdriftError("-n and --field-manager apply to a source flag such as -f, and none is given.")
    return found


def _entry(call: str, /, **arguments: object) -> Json:
    return {call: {name: value for name, value in arguments.items() if value}}
