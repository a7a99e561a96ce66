"""The flags that the subcommands share, and what the command exits with."""

import argparse
import contextlib
import os
import re
import sys
from enum import IntEnum
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.api.project import NothingToAudit
from kdrift_nb.api.settings import COLLECTED_ALREADY, REVISION_VARIABLE
from kdrift_nb.api.source_entries import at_revision, source_of
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import STDIN, as_path
from kdrift_nb.model.values import Json, scalars
from kdrift_nb.render.safe import one_line
from kdrift_nb.sources.gitops.repositories import Revision

_WITH_URL = re.compile(r"((?:[a-z+]+://|[\w.-]+@|[\w-]+\.[\w.-]+[:/])[^=]*)=(.*)")

_COLLECT_OPTIONS = ("context", "kubeconfig", "compare", "schema", "timeout", "sensitive_fields", "previous")


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    many: Json = {"action": "append", "default": []}
    what = parser.add_argument_group("sources (repeat and mix them)")
    what.add_argument("-f", "--filename", **many, type=_input, metavar="PATH", help="a file, folder or glob, or -")
    what.add_argument("-R", "--recursive", action="store_true", help="changes nothing: folders are read at any depth")
    what.add_argument("--exclude", **many, metavar="PATTERN", help="a file or folder that -f leaves out")
    what.add_argument("-k", "--kustomize", **many, metavar="DIR", help="a kustomization")
    what.add_argument("--helm", **many, metavar="[NAMESPACE/]NAME", help="a Helm release")
    what.add_argument("--all-releases", action="store_true", help="every Helm release in the cluster, or in -n")
    what.add_argument("--terraform", **many, type=_input, metavar="FILE", help="a state, show -json output, or -")
    one_or_all: Json = {**many, "nargs": "?", "const": None, "metavar": "[NAMESPACE/]NAME"}
    what.add_argument("--argocd", **one_or_all, help="an Argo CD Application, or all")
    what.add_argument("--flux", **one_or_all, help="a Flux Kustomization or HelmRelease, or all")
    what.add_argument("--last-applied", action="store_true", help="what kubectl apply recorded in the namespace")
    what.add_argument("--inventory", action="store_true", help="every live object, to find those that nothing declares")
    what.add_argument("-n", "--namespace", help="for objects, releases and applications that name none")
    what.add_argument("-A", "--all-namespaces", action="store_true", help="for the sources that search the cluster")
    what.add_argument("--field-manager", metavar="NAME", help="the deployer of -f and -k, which is otherwise inferred")
    what.add_argument("--sensitive-value", **many, metavar="A.B", help="hide this Helm value")
    git = parser.add_argument_group("the Git repositories of --argocd and --flux (with several, give each its URL)")
    git.add_argument("--git-repo", **many, metavar="[URL=]DIR", help="a local clone to render")
    git.add_argument("--revision", **many, metavar="[URL=]REF", help="preview this commit, and not the last synced")
    helm = parser.add_argument_group("a preview of one --helm release, with the meanings of helm upgrade --install")
    helm.add_argument("--chart", help="a path, a URL, or a name in a repository")
    helm.add_argument("--version", metavar="VERSION")
    helm.add_argument("--repo", metavar="URL")
    helm.add_argument("--values", **many, metavar="FILE")
    helm.add_argument("--set", **many, metavar="KEY=VALUE")
    reuse = helm.add_mutually_exclusive_group()
    for flag, value in (("--reuse-values", "all"), ("--reset-values", False), ("--reset-then-reuse-values", True)):
        reuse.add_argument(flag, dest="reuse_values", action="store_const", const=value)


def _input(text: str) -> str | Path:
    return STDIN if text == "-" else text


def entries(args: argparse.Namespace) -> list[Json]:
    """The sources as a project file has them. Where two declare one object the later counts, so files come last."""
    _refuse_flags_without_their_source(args)
    namespace, manager, sensitive = args.namespace, args.field_manager, args.sensitive_value
    scope = {"all_namespaces": True} if args.all_namespaces else {"namespace": namespace}
    found = []
    if args.last_applied:
        found.append(_entry("last_applied", **scope))
    if args.all_releases:
        found.append(_entry("helm", **(scope if namespace else {"all_namespaces": True}), sensitive=sensitive))
    for release in args.helm:
        own_namespace, _, name = release.rpartition("/")
        if not name:
            raise KdriftError(f"--helm takes NAME or NAMESPACE/NAME, and {release!r} has no name.")
        where = {"namespace": own_namespace} if own_namespace else scope
        found.append({"helm": _given(name=name, **where, sensitive=sensitive) | _preview(args)})
    found += (_applications("argocd", text, args) for text in args.argocd)
    found += (_applications("flux", text, args) for text in args.flux)
    for path in args.terraform:
        found.append(_entry("terraform", path=path))
    for path in args.kustomize:
        found.append(_entry("kustomize", path=path, namespace=namespace, field_manager=manager))
    if args.filename:
        options = {"namespace": namespace, "field_manager": manager, "exclude": args.exclude}
        found.append(_entry("manifests", paths=args.filename, **options))
    if args.inventory:
        found.append(_entry("inventory", **scope))
    if (namespace or manager) and not found:
        raise KdriftError("-n and --field-manager apply to a source flag such as -f, and none is given.")
    if list(scalars(found)).count(STDIN) > 1:
        raise KdriftError("Standard input can be read only once, and - is given twice.")
    return found


def _applications(call: str, text: str | None, args: argparse.Namespace) -> Json:
    """`text` is None for the flag alone."""
    namespace, _, name = (text or "").rpartition("/")
    if text is not None and not name:  # As from a variable that is not set.
        raise KdriftError(f"--{call} takes NAME, NAMESPACE/NAME or nothing, and {text!r} has no name.")
    repo, revision = _by_url("--git-repo", args.git_repo), _by_url("--revision", args.revision)
    arguments = _given(name=name, namespace=namespace or args.namespace, repo=repo, revision=revision)
    return {call: arguments | {"namespace": ""} if args.all_namespaces and not namespace else arguments}


def revision_of(args: argparse.Namespace) -> str | dict[str, str] | None:
    """With no source flag, it is for the project's sources."""
    return _by_url("--revision", args.revision) or None


def _by_url(flag: str, texts: list[str]) -> str | dict[str, str]:
    values = dict((found[1], found[2]) if (found := _WITH_URL.fullmatch(text)) else ("", text) for text in texts)
    if not all(values.values()):
        raise KdriftError(f"{flag} is empty.")
    if len(values) < len(texts) or (len(values) > 1 and "" in values):
        raise KdriftError(f"{flag} is given more than once. Start each with the URL of its own repository and =.")
    return values.get("", values)


def _preview(args: argparse.Namespace) -> Json:
    values = [_input(path) for text in args.values for path in text.split(",")]
    found = _given(chart=args.chart, version=args.version, repo=args.repo, values=values, set=args.set)
    if "" in (args.chart, *args.set):  # As from a variable that is not set. Passing over it would preview nothing.
        raise KdriftError("--chart or --set is empty.")
    if args.reuse_values is not None:
        found["reuse_values"] = args.reuse_values
    return found


def _refuse_flags_without_their_source(args: argparse.Namespace) -> None:
    if args.sensitive_value and not (args.helm or args.all_releases):
        raise KdriftError("--sensitive-value names a Helm value, and needs --helm or --all-releases.")
    is_gitops = args.argocd or args.flux
    if args.all_namespaces and not (args.helm or args.all_releases or args.last_applied or args.inventory or is_gitops):
        raise KdriftError(
            "-A applies to --inventory, --last-applied, --all-releases, --helm, --argocd and --flux, and none is given."
        )
    if args.git_repo and not is_gitops:
        raise KdriftError("--git-repo can only apply to --argocd and --flux, and neither is given.")
    if args.repo and is_gitops and not args.helm:
        raise KdriftError("--repo is a chart's repository. Give a clone as --git-repo.")
    if args.exclude and not args.filename:
        raise KdriftError("--exclude applies to -f. In a project file, give manifests an exclude.")
    if _preview(args) and len(args.helm) != 1:
        raise KdriftError("--chart, --values and their like preview one release. Name it with one --helm.")


def _entry(call: str, /, **arguments: object) -> Json:
    return {call: _given(**arguments)}


def _given(**arguments: object) -> Json:
    return {name: value for name, value in arguments.items() if value}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_source_flags(parser)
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
        self._sources = [source_of(entry, Path()) for entry in entries(args)]
        self._options = {name: getattr(args, name) for name in _COLLECT_OPTIONS if getattr(args, name) is not None}
        is_saved = args.snapshot is not None or args.demo
        if is_saved and (self._sources or self._options):
            raise kd.KdriftError("--snapshot and --demo are collected already, and take no source or collection flag.")
        if args.previous and not as_path(args.previous).exists():  # As on the first night.
            print(one_line(f"There is no {args.previous}, so every dry-run is sent."), file=sys.stderr)
            self._options["previous"] = None
        revision = revision_of(args)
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


class ExitCode(IntEnum):
    """What the command exits with."""

    PASSED = 0
    FAILED = 1
    ERROR = 2
    INTERRUPTED = 130
