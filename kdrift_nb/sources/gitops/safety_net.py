"""Makes an error of each change in a previewed commit whose effect was not rendered.

An application is rendered with the settings, sources and variables that the cluster has today. A commit can change
those too, and it can change applications that the audit did not name. The objects would then pass for unchanged.

So the net looks at three kinds of application: the audited ones, those below them, and those above, which declare one
of these or one of its inputs. It renders the last two kinds only to learn what the commit changes.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from kdrift_nb.deployers.base import Cascade
from kdrift_nb.deployers.registry import BY_APPLICATION_KIND
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import SOURCE, Gvk, Ref
from kdrift_nb.model.records import Intent, Location, SourceKind
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.argocd.argocd_tool import ArgoCdTool
from kdrift_nb.sources.base import Desired, Loaded, Unchecked
from kdrift_nb.sources.flux.flux_tool import FluxTool
from kdrift_nb.sources.gitops.applications import Application, Fate, LoadedApplication, Workspace, reason_of, title_of
from kdrift_nb.sources.gitops.fates import deleted_by
from kdrift_nb.sources.gitops.tool import Input, Tool, owners_of

_BY_HAND = "Render it with the commit's settings and review the result by hand before you merge."
_NAME_IT = "Audit it too, by its name or with all applications."


class _Position(Enum):
    AUDITED = auto()
    BELOW = auto()
    ABOVE = auto()
    ASIDE = auto()  # It only reads an object that an audited application declares.


class _Examined(NamedTuple):
    outcome: LoadedApplication
    place: _Position
    inputs: list[Input]
    paths: list[str]  # Those that the commit changes, and that no render has followed.
    problem: str | None  # Why it is not known whether the commit changes it.


class _ObjectChange(NamedTuple):
    """What a commit does to one object."""

    ref: Ref
    before: Json | None  # None if it is new.
    after: Json | None  # None if it is deleted.
    is_encrypted_anew: bool = False


def unrendered_changes(audited: list[LoadedApplication], tool: Tool, namespace: str, *, is_named: bool) -> Loaded:
    """`namespace` is the source's, and is empty for all."""
    net = _Net(tool, deleted_by(audited, tool.workspace))
    net.add(audited, _Position.AUDITED)
    if not is_named:
        net.add_makers(tool.makers, namespace)
    net.add_those_below()
    net.add_those_above()
    net.add_those_aside()
    return net.errors()


class _Net:
    def __init__(self, own: Tool, deleted: set[str]) -> None:
        """`deleted` are the applications whose deletion the audit follows to its end."""
        self._deleted = deleted
        self._workspace: Workspace = own.workspace
        self._tools = [own, *(kind(own.workspace) for kind in (ArgoCdTool, FluxTool) if not isinstance(own, kind))]
        self._tool_of = {gvk.group_kind: tool for tool in self._tools for gvk in tool.kinds}
        self._nodes: dict[str, _Examined] = {}
        self._changes: dict[str, list[_ObjectChange]] = defaultdict(list)
        self._reached: set[str] = set()  # The changed objects that are declared at or below an audited application.
        self._unreadable: dict[str, Loaded] = {}
        self._unknown: set[str] = set()

    def add(self, outcomes: list[LoadedApplication], place: _Position) -> list[_Examined]:
        nodes = self._workspace.reader.in_parallel(lambda outcome: self._node(outcome, place), outcomes)
        for node in nodes:
            self._nodes[str(node.outcome.application.ref)] = node
            for change in filter(None, map(self._changer(node.outcome), node.outcome.previewed_objects)):
                self._changes[str(change.ref)].append(change)
                if place is not _Position.ABOVE:
                    self._reached.add(str(change.ref))
        return nodes

    def add_makers(self, kinds: Iterable[Gvk], namespace: str) -> None:
        for gvk in kinds:
            try:
                self.add(list(map(LoadedApplication, self._workspace.applications(gvk, namespace))), _Position.BELOW)
            except Unreadable:
                self._unknown.add(gvk.group_kind)

    def add_those_below(self) -> None:
        self._spread(self._children, _Position.BELOW)

    def add_those_above(self) -> None:
        self._spread(self._parents, _Position.ABOVE)

    def add_those_aside(self) -> None:
        namespaces = sorted({self._changes[key][0].ref.namespace for key in self._reached} - {""})
        kinds = [gvk for tool in self._tools for gvk in tool.kinds] if namespaces else []
        others = [one for gvk in kinds for one in self._all_of(gvk, namespaces) if str(one.ref) not in self._nodes]
        self.add([LoadedApplication(application) for application in others], _Position.ASIDE)

    def errors(self) -> Loaded:
        parts = [*self._unreadable.values(), *map(self._error_of, self._nodes.values())]
        for key in sorted(self._reached - self._nodes.keys()):
            change = self._changes[key][0]
            if change.after is not None and change.ref.gvk.group_kind in self._tool_of:
                parts.append(_error(change.ref, _not_rendered(change.ref, ["adds it"])))
        if self._unknown:
            message = (
                "The preview may overlook a change that reaches an application through these, "
                f"which cannot be read: {listed(sorted(self._unknown))}."
            )
            parts.append(Loaded.warning(Code.NOT_COMPARED, message))
        for node in self._nodes.values():
            if node.place is not _Position.AUDITED:  # A message may quote what was rendered for it.
                parts.append(Loaded(secrets=node.outcome.loaded.secrets))
            elif node.outcome.after is not None:
                parts.append(Loaded(done=[_previewed(node.outcome.application.ref)]))
        return Loaded.joined(parts)

    # Finding the applications.

    def _spread(self, neighbours: Callable[[_Examined], Iterable[Ref]], place: _Position) -> None:
        in_parallel, nodes = self._workspace.reader.in_parallel, list(self._nodes.values())
        while nodes:
            found = {str(ref): ref for refs in in_parallel(lambda node: list(neighbours(node)), nodes) for ref in refs}
            new = [ref for key, ref in found.items() if ref.gvk.group_kind in self._tool_of and key not in self._nodes]
            nodes = self.add(list(filter(None, in_parallel(self._outcome_of, new))), place)

    def _children(self, node: _Examined) -> list[Ref]:
        application = node.outcome.application
        declared = [desired.ref for desired in node.outcome.loaded.objects]
        try:
            return [*declared, *self._tool(application).members(application)]
        except Unreadable as error:
            self._cannot_read(application.ref, error)
            return declared

    def _parents(self, node: _Examined) -> Iterator[Ref]:
        application = node.outcome.application
        for ref, _ in node.inputs:
            try:
                body = application.body if ref == application.ref else self._workspace.get(ref)
            except Unreadable:
                if str(ref) not in self._changes:
                    self._unknown.add(str(ref))
                continue
            if body:
                yield from owners_of(ref, body["metadata"])
                yield from (parent for tool in self._tools for parent in tool.parents(ref, body["metadata"]))

    def _all_of(self, gvk: Gvk, namespaces: list[str]) -> list[Application]:
        """In the whole cluster, or in these namespaces for a user who may not list that."""
        with contextlib.suppress(Unreadable):
            return self._workspace.applications(gvk, "")
        found = []
        for namespace in namespaces:
            try:
                found += self._workspace.applications(gvk, namespace)
            except Unreadable:
                self._unknown.add(gvk.group_kind)
        return found

    def _outcome_of(self, ref: Ref) -> LoadedApplication | None:
        """Of an application that is not audited. It is rendered only if a merge can move one of its repositories."""
        try:
            body = self._workspace.get(ref)
        except Unreadable as error:
            self._cannot_read(ref, error)
            return None
        if not body:
            return None
        application, repositories = Application(ref, body), self._workspace.repositories
        tool = self._tool(application)

        def load(application: Application) -> LoadedApplication:
            followed = [] if str(ref) in self._deleted else tool.followed(application)
            moves = any(repositories.moves_with_the_merge(*one) for one in followed)
            return tool.load(application) if moves else LoadedApplication(application)

        return LoadedApplication.of(load, application)

    def _cannot_read(self, ref: Ref, error: Unreadable) -> None:
        self._unreadable[str(ref)] = _error(ref, _not_known(ref, str(error)))

    def _tool(self, application: Application) -> Tool:
        return self._tool_of[application.ref.gvk.group_kind]

    def _node(self, outcome: LoadedApplication, place: _Position) -> _Examined:
        tool, paths = self._tool(outcome.application), []
        errors = [one.error for one in outcome.loaded.unchecked if not one.is_fallback]
        is_settled = outcome.is_unchanged or place is _Position.AUDITED  # An audited one has its own error rows.
        problem = errors[0] if errors and not is_settled else None
        try:
            if place is not _Position.ASIDE:
                paths = tool.unrendered_paths(outcome.application)
        except (KdriftError, OSError) as error:
            problem = reason_of(error)
        return _Examined(outcome, place, tool.inputs(outcome), paths, problem)

    # Finding what the commit changes.

    def _changer(self, outcome: LoadedApplication) -> Callable[[Desired], _ObjectChange | None]:
        encrypted_anew = outcome.encrypted_anew

        def change_of(desired: Desired) -> _ObjectChange | None:
            ref, is_encrypted_anew = desired.ref, str(desired.ref) in encrypted_anew
            if desired.intent is Intent.DROPPED:
                live = self._workspace.pruned(desired)
                return None if live is None else _ObjectChange(ref, live, None)
            if desired.intent is Intent.EXISTS:  # It is only ever created.
                return None if self._live(ref) else _ObjectChange(ref, None, desired.body)
            if desired.intent is not Intent.DECLARED or (desired.body == desired.previous and not is_encrypted_anew):
                return None
            return _ObjectChange(ref, desired.previous or self._live(ref) or None, desired.body, is_encrypted_anew)

        return change_of

    def _live(self, ref: Ref) -> Json | None:
        """Empty for an object that cannot be read, so that everything in it counts as changed."""
        try:
            return self._workspace.get(ref)
        except Unreadable:
            return {}

    def _reasons(self, node: _Examined) -> Iterator[str]:
        """Each follows "the commit"."""
        application = node.outcome.application
        for ref, compare in node.inputs:
            is_own = ref == application.ref
            is_rendered_as_declared = is_own and application.fate is Fate.ADDED
            if is_rendered_as_declared or (node.place is _Position.ASIDE and str(ref) not in self._reached):
                continue
            name = "it" if is_own else f"{title_of(ref)}, which it reads"
            for _, before, after, is_encrypted_anew in self._changes.get(str(ref), ()):
                if after is None:
                    if not is_own or _takes_objects_along(application):
                        yield "deletes it, and its objects with it" if is_own else f"deletes {name}"
                elif is_encrypted_anew:
                    yield f"changes the encrypted values of {name}"
                elif (paths := compare(before or {}, after)) and not self._is_live_already(ref, after, compare):
                    what = listed(paths, 5)
                    yield f"changes its {what}" if is_own else f"changes {what} of {name}"
        tool = self._tool(application)
        for ref, before, after, _ in (change for key in sorted(self._reached) for change in self._changes[key]):
            if any(body and tool.selects(application, body) for body in (before, after)):
                yield f"changes {title_of(ref)}, which it selects"
        if node.paths:
            yield f"changes {listed(node.paths, 5)}, which it reads"

    def _is_live_already(self, ref: Ref, after: Json, compare: Callable[[Json, Json], list[str]]) -> bool:
        """As when the commit takes over an edit that somebody made in the cluster."""
        live = self._live(ref)
        return bool(live and not compare(live, after))

    def _error_of(self, node: _Examined) -> Loaded:
        ref = node.outcome.application.ref
        if str(ref) in self._deleted:
            return Loaded()
        if reasons := list(dict.fromkeys(self._reasons(node))):
            return _error(ref, _not_rendered(ref, reasons))
        if node.problem:
            return _error(ref, _not_known(ref, node.problem))
        if node.place is _Position.BELOW and (keys := node.outcome.changed_keys):
            message = f"The commit changes {listed(keys, 3)} of {title_of(ref)}, which is not audited. {_NAME_IT}"
            return _error(ref, message, unless=_previewed(ref))
        return Loaded()


def _takes_objects_along(application: Application) -> bool:
    """An ApplicationSet and a ResourceSet always do."""
    if not (deployer := BY_APPLICATION_KIND.get(application.ref.gvk.group_kind)):
        return True
    return deployer.cascade_of(application.body) != Cascade()


def _previewed(ref: Ref) -> str:
    return f"previewed {ref}"


def _not_rendered(ref: Ref, reasons: list[str]) -> str:
    return f"What {title_of(ref)} would deploy was not rendered. The commit {'. It also '.join(reasons)}. {_BY_HAND}"


def _not_known(ref: Ref, problem: str) -> str:
    return f"It is not known whether the commit changes what {title_of(ref)} deploys. {problem}"


def _error(ref: Ref, message: str, unless: str | None = None) -> Loaded:
    """Under a key of its own, so that the application's row still shows which of its fields the commit changes."""
    name = title_of(ref)
    location = Location(SourceKind.APPLICATION, name)
    return Loaded(unchecked=[Unchecked(Ref(SOURCE, "", name), location, message, unless=unless)])
