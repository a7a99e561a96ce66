"""The flags that the subcommands share, and the settings that they stand for."""

import argparse
import contextlib
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kdrift_nb.api.project import NothingToAudit, Project, open_project, origins_with, rules_of
from kdrift_nb.api.settings import Settings, combined
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.files import STDIN
from kdrift_nb.model.values import Json, scalars
from kdrift_nb.render.safe import one_line
from kdrift_nb.rules.ruleset import Rules
from kdrift_nb.sources.base import Source

_WITH_URL = re.compile(r"((?:[a-z+]+://|[\w.-]+@|[\w-]+\.[\w.-]+[:/])[^=]*)=(.*)")

# Flags whose `dest` is a key of the project file.
_SETTINGS = (
    *("snapshot", "demo", "rules", "fail_on", "baseline", "audit_log"),
    *("context", "kubeconfig", "compare", "schema", "timeout", "concurrency", "sensitive_fields", "previous"),
)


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
    what.add_argument("--provider", **many, metavar="NAME.ALIAS", help="of --terraform: one for the audited cluster")
    what.add_argument("--post-renderer", metavar="PROGRAM", help="for the previews of --helm and --terraform")
    git = parser.add_argument_group("the Git repositories of --argocd and --flux (with several, give each its URL)")
    git.add_argument("--git-repo", **many, metavar="[URL=]DIR", help="a local clone to render")
    git.add_argument("--revision", **many, metavar="[URL=]REF", help="preview this commit, and not the last synced")
    apps = parser.add_argument_group("the applications of --argocd and --flux")
    fetching = apps.add_mutually_exclusive_group()
    fetching.add_argument("--fetch-from", **many, metavar="PREFIX", help="also fetch charts and bases from such URLs")
    fetching.add_argument("--no-fetch", action="store_true", help="fetch no chart, artifact or remote base")
    apps.add_argument("--exclude-app", **many, metavar="GLOB", help="leave out NAME or NAMESPACE/NAME")
    apps.add_argument("--hub", metavar="CONTEXT", help="the cluster that has the applications")
    apps.add_argument("--destination", metavar="NAME_OR_URL", help="what they call the audited cluster")
    helm = parser.add_argument_group("a preview of one --helm release, with the meanings of helm upgrade --install")
    helm.add_argument("--chart", help="a path, a URL, or a name in a repository")
    helm.add_argument("--version", metavar="VERSION")
    helm.add_argument("--repo", metavar="URL")
    helm.add_argument("--values", **many, metavar="FILE")
    helm.add_argument("--set", **many, metavar="KEY=VALUE")
    helm.add_argument("--force", "--force-replace", action="store_true", help="the upgrade sends whole objects")
    helm.add_argument("--force-conflicts", action="store_true", help="the upgrade takes fields from other managers")
    reuse = helm.add_mutually_exclusive_group()
    for flag, value in (("--reuse-values", "all"), ("--reset-values", False), ("--reset-then-reuse-values", True)):
        reuse.add_argument(flag, dest="reuse_values", action="store_const", const=value)


def _input(text: str) -> str | Path:
    return STDIN if text == "-" else text


def _entries(args: argparse.Namespace) -> list[Json]:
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
        found.append(
            {"helm": _given(name=name, **where, sensitive=sensitive, post_renderer=args.post_renderer) | _preview(args)}
        )
    found += (_applications("argocd", text, args) for text in args.argocd)
    found += (_applications("flux", text, args) for text in args.flux)
    for path in args.terraform:
        found.append(_entry("terraform", path=path, providers=args.provider, post_renderer=args.post_renderer))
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
    scope = (
        {"all_namespaces": True}
        if args.all_namespaces and not namespace
        else {"namespace": namespace or args.namespace}
    )
    return {call: _given(name=name, **scope, repo=_by_url("--git-repo", args.git_repo)) | _application_options(args)}


def _application_options(args: argparse.Namespace) -> Json:
    """An empty one is passed on, to be refused."""
    named = {key: value for key in ("hub", "destination") if (value := getattr(args, key)) is not None}
    return named | _given(fetch=args.fetch_from, exclude=args.exclude_app) | ({"fetch": False} if args.no_fetch else {})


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
    found |= _given(force=args.force, force_conflicts=args.force_conflicts)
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
    if _application_options(args) and not is_gitops:
        raise KdriftError(
            "--fetch-from, --no-fetch, --exclude-app, --hub and --destination apply to --argocd and --flux, and "
            "neither is given. In a project file, give the source fetch, exclude, hub or destination."
        )
    if args.repo and is_gitops and not args.helm:
        raise KdriftError("--repo is a chart's repository. Give a clone as --git-repo.")
    if args.provider and not args.terraform:
        raise KdriftError("--provider applies to --terraform. In a project file, give terraform its providers.")
    if args.post_renderer and not (args.terraform or args.helm):
        raise KdriftError("--post-renderer applies to --terraform and --helm, and neither is given.")
    if args.exclude and not args.filename:
        raise KdriftError("--exclude applies to -f. In a project file, give manifests an exclude.")
    if _preview(args) and len(args.helm) != 1:
        raise KdriftError("--chart, --values and their like preview one release. Name it with one --helm.")


def _entry(call: str, /, **arguments: object) -> Json:
    return {call: _given(**arguments)}


def _given(**arguments: object) -> Json:
    return {name: value for name, value in arguments.items() if value}


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Those that say what to audit, and how to collect it."""
    add_source_flags(parser)
    saved = parser.add_argument_group("or, with no cluster").add_mutually_exclusive_group()
    saved.add_argument("--snapshot", metavar="FILE", help="a saved snapshot")
    saved.add_argument("--demo", action="store_const", const="drifted", help="the snapshot that comes with kdrift-nb")
    how = parser.add_argument_group("collection")
    how.add_argument("--context", metavar="NAME")
    how.add_argument("--kubeconfig", metavar="FILE")
    how.add_argument("--compare", choices=["auto", "server", "local"])
    how.add_argument("--schema", choices=["auto", "v3", "legacy"])
    how.add_argument(
        "--previous", metavar="FILE", help="an earlier snapshot, whose dry-runs are reused where they hold"
    )
    how.add_argument("--timeout", type=float, metavar="SECONDS", help="for each request")
    how.add_argument("--concurrency", type=int, metavar="N", help="requests in flight")
    how.add_argument(
        "--sensitive-field", dest="sensitive_fields", action="append", metavar="PATH", help="hide its values"
    )


def as_project_file(args: argparse.Namespace) -> Json:
    """The flags that are given, with the keys and values that a project file has for them."""
    given = {key: getattr(args, key, None) for key in _SETTINGS}
    if hasattr(args, "filename"):
        given |= {"sources": _entries(args) or None, "revision": _by_url("--revision", args.revision) or None}
    return {key: value for key, value in given.items() if value is not None}


def project_of(args: argparse.Namespace) -> tuple[Project, Sequence[Source]]:
    """The project as the flags override it, and any sources to add. It asks no cluster, so mistakes show at once."""
    given = Settings.of(as_project_file(args), Path())
    more: Sequence[Source] = ()
    project = None
    if args.inventory and len(given.sources) == 1:  # With no other source flag, it is added to the project's.
        with contextlib.suppress(NothingToAudit):
            project, more = open_project(replace(given, sources=())), given.sources
    project = project or open_project(given)
    if not (project.sources or given.is_collected):  # Nothing on the command line shows that no cluster is asked.
        print(one_line(repr(project)), file=sys.stderr)
    return project, more


def rules_for(args: argparse.Namespace) -> Rules:
    """For a subcommand that is given its snapshots: those of --rules, or else the project's."""
    _, origins = origins_with(Settings.of(as_project_file(args), Path()))
    return rules_of(combined(origins))
