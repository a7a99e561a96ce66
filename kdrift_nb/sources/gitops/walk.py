"""The one walk of the tree of applications. In a preview each node is rendered, shown to be unchanged, or an error.

Parents go first, and their output stands in front of the cluster for all that is loaded after them. A node is loaded
again whenever that output changes its settings or another of its inputs, until nothing changes any more.

The walk starts at the audited applications. It goes down to their children and aside to whatever reads an object that
these change: those are reported if the commit touches them. It goes up to whatever declares one of all these or one of
their inputs: those are rendered only to learn the commit's settings.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, listed
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded
from kdrift_nb.sources.gitops.applications import Application, Fate, LoadedApplication, reason_of
from kdrift_nb.sources.gitops.places import FileFinder
from kdrift_nb.sources.gitops.tool import Tool, owners_of
from kdrift_nb.sources.gitops.workspace import Workspace, Written

_Given = TypeVar("_Given")
_Answer = TypeVar("_Answer")
_MOST_ROUNDS = 40
# No server has checked what a commit declares, so its settings may have any shape.
_WRONG_SHAPES = (TypeError, AttributeError, LookupError, ValueError)
_DELETION = DeploySettings(planned=Planned.DELETE)


@dataclass(eq=False)
class _TreeNode:
    ref: Ref
    tool: Tool
    live: Json | None = None
    problem: str | None = None  # Why the cluster's copy cannot be read.
    is_audited: bool = False
    is_named: bool = False
    is_reached: bool = False  # It is audited, or the change may reach it from an audited one.
    application: Application | None = None  # As the merge leaves it. None if it is there neither before nor after.
    inputs: list[Ref] = field(default_factory=list)
    basis: Any = None  # The settings and inputs that it has now.
    loaded_on: Any = None  # Those that `outcome` is of.
    outcome: LoadedApplication | None = None  # None for one that is unchanged.
    parents: set[str] = field(default_factory=set)
    lenders: set[str] = field(default_factory=set)  # The parents of its inputs.

    @property
    def is_deleted(self) -> bool:
        return self.application is not None and self.application.fate is Fate.DELETED


class Walk:
    def __init__(self, workspace: Workspace, tools: Sequence[Tool]) -> None:
        self._workspace = workspace
        self._hub = workspace.hub
        self._outlook = workspace.merged
        self._in_parallel = workspace.audited.reader.in_parallel
        self._tools = tools
        self._tool_of = {gvk.group_kind: tool for tool in tools for gvk in tool.kinds}
        self._nodes: dict[str, _TreeNode] = {}
        self._unlisted: set[str] = set()

    def start_at(self, applications: Iterable[Application], *, is_audited: bool = True) -> None:
        for one in applications:
            node = _TreeNode(one.ref, self._tool_of[one.ref.gvk.group_kind], one.body, application=one, is_reached=True)
            node.is_audited, node.is_named = is_audited, one.is_named
            self._nodes.setdefault(str(one.ref), node)

    def start_at_makers(self, tool: Tool, namespace: str) -> None:
        """What may add an application for the audited cluster, and is not audited itself: sets, and a hub's parents."""
        for gvk in tool.kinds if self._workspace.chooses_by_destination else tool.makers:
            for one in self._all_of(gvk, [namespace], anywhere=False):
                members = _asked(tool.members, one) or []
                if gvk in tool.makers or any(ref.gvk.group_kind in self._tool_of for ref in members):
                    self.start_at([one], is_audited=False)

    def preview(self) -> None:
        for _ in range(_MOST_ROUNDS):
            self._spread()
            if not (stale := self._stale() or self._refused_too_early()):
                return
            self._in_parallel(self._load, _first_among(stale))
            self._outlook.publish(dict(self._written()))
        self._spread()
        for node in self._stale():
            message = "Its settings never settle: what it deploys changes what it is rendered from, again and again."
            node.outcome = _failed(node, message)

    # Finding the nodes.

    def _spread(self) -> None:
        waiting = list(self._nodes.values())
        while waiting:
            self._in_parallel(self._look_at, waiting)
            known = set(self._nodes)
            for node in waiting:
                node.parents = self._add(self._declarers(node.ref, node.live))
                node.lenders = self._add(one for ref in node.inputs for one in self._declarers(ref, None))
            while self._reach():
                pass
            waiting = [node for key, node in self._nodes.items() if key not in known]

    def _add(self, refs: Iterable[Ref]) -> set[str]:
        found = {str(ref): ref for ref in refs if ref.gvk.group_kind in self._tool_of}
        for key in found.keys() - self._nodes.keys():
            self._nodes[key] = _TreeNode(found[key], self._tool_of[found[key].gvk.group_kind])
        return set(found)

    def _look_at(self, node: _TreeNode) -> None:
        """Gives it the settings that the commit's output, as far as that is known, leaves it."""
        try:
            node.live = node.live or self._hub.get(node.ref)
        except Unreadable as error:
            node.problem = str(error)
        written = self._outlook.written.get(str(node.ref))
        # One that prunes itself has rendered the commit first.
        is_as_today = not written or (written.by == node.ref and written.desired.body is None)
        body = node.live if is_as_today else _asked(self._outlook.get, node.ref)
        fate = Fate.DELETED if body is None else Fate.KEPT if node.live else Fate.ADDED
        known = body or node.live or ({} if node.problem else None)
        node.application = application = (
            None if known is None else Application(node.ref, known, fate, node.live, node.is_named)
        )
        is_loaded = application and body and not self._is_excluded(node)
        node.inputs = (_asked(node.tool.inputs, application) if application and is_loaded else None) or []
        for ref in node.inputs:
            _asked(self._hub.get, ref)  # Here it is read side by side with the others.
        after = {str(ref): _asked(self._outlook.get, ref) for ref in node.inputs if str(ref) in self._outlook.written}
        node.basis = application and (fate, application.body, after)

    def _declarers(self, ref: Ref, body: Json | None) -> Iterator[Ref]:
        if body := body or _asked(self._hub.get, ref):
            yield from owners_of(ref, body["metadata"])
            yield from (parent for tool in self._tools for parent in tool.parents(ref, body["metadata"]))

    def _reach(self) -> bool:
        """Whether it has found more that the change may reach."""
        reached = {key: node for key, node in self._nodes.items() if node.is_reached}
        written = {key: one for key, one in self._outlook.written.items() if str(one.by) in reached}
        found = self._add(one.desired.ref for one in written.values())
        for node in reached.values():
            if node.live and self._deploys_to_hub(node) and not self._is_excluded(node):
                found |= self._add(_asked(node.tool.members, Application(node.ref, node.live)) or ())
        found |= self._readers_of({key: one.desired.ref for key, one in written.items() if one.is_change})
        for key in found:
            self._nodes[key].is_reached = True
        return not found <= reached.keys()

    def _readers_of(self, changed: dict[str, Ref]) -> set[str]:
        if not (namespaces := sorted({ref.namespace for ref in changed.values()} - {""})):
            return set()
        kinds = (gvk for tool in self._tools for gvk in tool.kinds)
        others = [one for gvk in kinds for one in self._all_of(gvk, namespaces) if str(one.ref) not in self._nodes]
        inputs = self._in_parallel(
            lambda one: (one.ref, _asked(self._tool_of[one.ref.gvk.group_kind].inputs, one) or []), others
        )
        inputs += [(node.ref, node.inputs) for node in self._nodes.values()]
        return self._add(reader for reader, refs in inputs if not changed.keys().isdisjoint(map(str, refs)))

    def _all_of(self, gvk: Gvk, namespaces: list[str], *, anywhere: bool = True) -> list[Application]:
        """In the whole cluster, or in these namespaces for a user who may not list that."""
        if anywhere:
            with contextlib.suppress(Unreadable):
                return self._hub.applications(gvk, "")
        found = []
        for namespace in namespaces:
            try:
                found += self._hub.applications(gvk, namespace)
            except Unreadable:
                self._unlisted.add(gvk.group_kind)
        return found

    def _is_excluded(self, node: _TreeNode) -> bool:
        return any(is_excluded_by(glob, node.ref) for glob in self._workspace.scope.exclude)

    def _destinations(self, node: _TreeNode) -> set[str] | None:
        """None where its settings do not tell."""
        application = node.application or Application(node.ref, node.live or {})
        return _asked(node.tool.destinations, application) if application.body else None

    def _deploys_to_hub(self, node: _TreeNode) -> bool:
        return self._workspace.site_of(self._destinations(node) or set()) is self._hub

    # Loading them.

    def _stale(self) -> list[_TreeNode]:
        return [node for node in self._nodes.values() if node.basis != node.loaded_on]

    def _refused_too_early(self) -> list[_TreeNode]:
        """Which URLs are in use is known only once every deployed commit has been read."""
        allowed = self._workspace.fetcher.allowed
        if allowed.has_refused:
            for tool in self._tools:
                tool.note_urls_in_use()
        is_worth_it = allowed.relents()
        return [node for node in self._nodes.values() if is_worth_it and node.outcome and node.outcome.loaded.unchecked]

    def _load(self, node: _TreeNode) -> None:
        application, destinations = node.application, self._destinations(node)
        node.loaded_on, node.outcome = node.basis, None
        is_elsewhere = destinations is not None and not self._workspace.site_of(destinations)
        if not application or self._is_excluded(node):
            return
        if node.problem:
            node.outcome = _failed(node, f"It is not known whether the commit changes what it deploys. {node.problem}")
        elif node.is_deleted:
            node.outcome = _guarded(self._taken_along, application)
        elif node.is_audited or not (is_elsewhere and self._workspace.chooses_by_destination):
            node.outcome = _guarded(node.tool.preview, application)

    def _taken_along(self, application: Application) -> LoadedApplication:
        tool = self._tool_of[application.ref.gvk.group_kind]
        cascade, site = tool.cascade(application), self._workspace.site_of(tool.destinations(application))
        members = [site.live.placed(ref) for ref in tool.members(application)] if site else []
        live = {ref: site.live.metadata(ref) for ref in members if site}
        taken = [ref for ref, metadata in live.items() if metadata and cascade.takes(ref, metadata)]
        objects = [Desired(ref, application.location, intent=Intent.DROPPED, deploy=_DELETION) for ref in taken]
        return LoadedApplication(application, Loaded(objects))

    def _written(self) -> Iterator[tuple[str, Written]]:
        """The commit's output in the hub. What one application drops and another declares is declared."""
        outcomes = [
            (node, node.outcome) for node in self._nodes.values() if node.outcome and self._deploys_to_hub(node)
        ]
        for node, outcome in outcomes:
            dropped = outcome.loaded.objects if node.is_deleted else outcome.previewed_objects
            yield from ((str(one.ref), Written(node.ref, one._replace(body=None))) for one in dropped if one.is_pruned)
        for node, outcome in outcomes:
            encrypted_anew = outcome.encrypted_anew
            for one in outcome.previewed_objects:
                if one.body and one.intent in (Intent.DECLARED, Intent.EXISTS) and not one.is_fallback:
                    yield str(one.ref), Written(node.ref, one, str(one.ref) in encrypted_anew)

    # Reporting them.

    def loaded(self) -> Loaded:
        nodes = [self._nodes[key] for key in sorted(self._nodes) if self._nodes[key].application]
        outcomes = dict(zip(nodes, self._in_parallel(self._outcome, nodes), strict=True))
        places = FileFinder((outcome, node.inputs) for node, outcome in outcomes.items())
        shown = {str(node.ref) for node, outcome in outcomes.items() if self._is_shown(node, outcome)}
        parts = [Loaded(applications=[node.ref for node in nodes if self._is_followed(node)])]
        for node, outcome in outcomes.items():
            if str(node.ref) in shown:
                loaded = outcome.loaded
            else:  # A message may quote what was rendered for it.
                loaded = outcome.errors._replace(secrets=outcome.loaded.secrets)
            parts.append(places.added_to(loaded, node.ref, is_deleted=node.is_deleted))
            written = self._outlook.written.get(str(node.ref))
            is_unseen = written and str(written.by) not in shown and self._hub is self._workspace.audited
            if written and is_unseen and node.is_deleted and self._is_followed(node):
                parts.append(places.added_to(Loaded([written.desired]), written.by))
        if self._unlisted:
            message = (
                "The preview may overlook a change that reaches an application through these, "
                f"which cannot be listed: {listed(sorted(self._unlisted))}."
            )
            parts.append(Loaded.warning(Code.NOT_COMPARED, message))
        return Loaded.joined(parts)

    def _is_followed(self, node: _TreeNode) -> bool:
        return node.is_audited or (node.is_reached and self._workspace.is_here(self._destinations(node) or set()))

    def _is_shown(self, node: _TreeNode, outcome: LoadedApplication) -> bool:
        is_touched = node.is_deleted or outcome.is_changed
        return node.is_audited or (self._is_followed(node) and is_touched)

    def _outcome(self, node: _TreeNode) -> LoadedApplication:
        assert node.application is not None
        today, outcome = node.application.today, node.outcome or LoadedApplication(node.application)
        if not node.is_audited or (node.outcome and not node.is_deleted):
            return outcome
        if self._is_excluded(node):
            refs = [node.ref, *(_asked(node.tool.members, today) or ())]
            return outcome._replace(loaded=Loaded([Desired(ref, today.location, intent=Intent.LISTED) for ref in refs]))
        deployed = _guarded(node.tool.as_deployed, today) or outcome
        if not node.is_deleted or self._hub is self._workspace.audited:  # Collection follows a deletion that it sees.
            return deployed
        taken = {str(one.ref) for one in outcome.loaded.objects}
        objects = [one for one in deployed.loaded.objects if str(one.ref) not in taken]
        unchecked = [one for one in deployed.loaded.unchecked if str(one.ref) not in taken]
        left = deployed.loaded._replace(objects=objects, unchecked=unchecked)
        return deployed._replace(loaded=Loaded.joined([left, outcome.loaded]))


def is_excluded_by(glob: str, ref: Ref) -> bool:
    return fnmatchcase(f"{ref.namespace}/{ref.name}" if "/" in glob else ref.name, glob)


def _first_among(stale: list[_TreeNode]) -> list[_TreeNode]:
    """Those that wait for no other. Where all do, as in a cycle, those that wait for no parent of their own."""
    keys = {str(node.ref) for node in stale}
    orphans = [node for node in stale if keys.isdisjoint(node.parents - {str(node.ref)})]
    return [node for node in orphans if keys.isdisjoint(node.lenders - {str(node.ref)})] or orphans or stale


def _guarded(
    load: Callable[[Application], LoadedApplication | None], application: Application
) -> LoadedApplication | None:
    """One application that fails stops no other."""
    try:
        return load(application)
    except (KdriftError, OSError) as error:
        message = reason_of(error)
    except _WRONG_SHAPES:
        if application.live is None and application.fate is Fate.KEPT:  # It is as the server has it.
            raise
        message = "Its settings, or those of an object that it reads, have a value of the wrong type. Check them."
    return LoadedApplication(application, application.error(message))


def _failed(node: _TreeNode, message: str) -> LoadedApplication | None:
    return node.application and LoadedApplication(node.application, node.application.error(message))


def _asked(ask: Callable[[_Given], _Answer], given: _Given) -> _Answer | None:
    """For a question whose failure comes up again when the application is loaded."""
    with contextlib.suppress(KdriftError, *_WRONG_SHAPES):
        return ask(given)
    return None
