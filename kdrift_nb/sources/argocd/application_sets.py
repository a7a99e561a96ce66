"""The Applications that an ApplicationSet adds, changes and deletes after a merge."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from kdrift_nb.deployers.jq_paths import parse_selections, with_selected_of
from kdrift_nb.deployers.merge_patches import apply_json_merge
from kdrift_nb.errors import KdriftError, Unreadable
from kdrift_nb.io.yaml_reader import parse_documents
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.records import DeploySettings, Intent, Planned
from kdrift_nb.model.values import Json, dig
from kdrift_nb.sources.argocd.generators import Generators, chosen_paths, kind_of, settings_of
from kdrift_nb.sources.argocd.set_templates import Templates
from kdrift_nb.sources.argocd.settings import APPLICATION, SECRET, is_cluster_secret, last_compared
from kdrift_nb.sources.base import Desired, Loaded, ref_of
from kdrift_nb.sources.gitops.applications import Application, LoadedApplication
from kdrift_nb.sources.gitops.git import is_commit_id
from kdrift_nb.sources.gitops.rendering import Rendered
from kdrift_nb.sources.gitops.repositories import Followed, repository_name
from kdrift_nb.sources.gitops.tool import data_keys, owners_of, settings_but
from kdrift_nb.sources.gitops.workspace import Workspace
from kdrift_nb.sources.helm.values import merged

INERT = ("info", "revisionHistoryLimit", "syncPolicy.retry", "syncPolicy.automated.selfHeal")  # Of an Application.
_OF_A_SET = settings_but(
    [
        *(f"template.spec.{path}" for path in INERT),
        *("strategy", "template.metadata.labels", "template.metadata.annotations"),
    ]
)
_CONFIG_MAP = Gvk("", "v1", "ConfigMap")
_DEPLOY = DeploySettings(manager="argocd-applicationset-controller", server_side=False)
_FINALIZER = "resources-finalizer.argocd.argoproj.io"


def made_by(application_set: Application, workspace: Workspace) -> list[Application]:
    others, key = workspace.hub.applications(APPLICATION, application_set.ref.namespace), str(application_set.ref)
    return [one for one in others if key in map(str, owners_of(one.ref, one.body["metadata"]))]


def inputs(application_set: Application, home: str, workspace: Workspace) -> list[Ref]:
    """The ConfigMaps of its plugins, and the cluster Secrets that the commit's output has."""
    spec, merged_side = application_set.spec, workspace.merged
    names = (dig(one, "configMapRef", "name") for one in settings_of(spec, "plugin"))
    found = [Ref(_CONFIG_MAP, application_set.ref.namespace, name) for name in names if name]
    for ref in merged_side.written_of(SECRET, home) if list(settings_of(spec, "clusters")) else ():
        if is_cluster_secret(merged_side.get(ref)) or is_cluster_secret(workspace.today.get(ref)):
            found.append(ref)
    return found


def preview(application_set: Application, home: str, workspace: Workspace) -> LoadedApplication | None:
    """Where the commit cannot change what it makes, the live Applications stand."""
    if not _may_change(application_set, home, workspace):
        return None
    try:
        generated = {body["metadata"]["name"]: body for body in _generated(application_set, home, workspace)}
    except KdriftError as error:
        raise KdriftError(
            f"The commit may change which Applications it makes, and those are not known. {error} "
            "Review the change with `argocd appset generate`, or name the set in exclude (--exclude-app)."
        ) from None
    policy, location, objects = _policy(application_set, home, workspace), application_set.location, []
    for live in made_by(application_set, workspace):
        if not (body := generated.pop(live.ref.name, None)):
            deploy = _DEPLOY.replaced(
                planned=Planned.DELETE if policy in ("sync", "create-delete") else Planned.ABANDON
            )
            objects.append(Desired(live.ref, location, intent=Intent.DROPPED, deploy=deploy))
        elif policy in ("sync", "create-update"):
            body = _with_ignored_of(live, body, application_set)
            if settings_but(())(live.body, body):
                body["metadata"]["ownerReferences"] = live.body["metadata"]["ownerReferences"]  # It writes these too.
                objects.append(Desired.of(body, location, deploy=_DEPLOY, previous=body | {"spec": live.spec}))
    objects += [Desired.of(body, location, deploy=_DEPLOY) for body in generated.values()]
    after = Rendered([one.body for one in objects if one.body])
    return LoadedApplication(application_set, Loaded(objects), after)


def _generated(application_set: Application, home: str, workspace: Workspace) -> Iterator[Json]:
    spec = application_set.spec
    templates = Templates(bool(spec.get("goTemplate")), "missingkey=error" in (spec.get("goTemplateOptions") or ()))
    names = set()
    for generator in spec.get("generators") or ():
        parameter_sets = Generators(workspace, home, templates).parameters(generator)
        own = _without_empties(dig(generator, kind_of(generator), "template") or {})
        template = [merged(spec.get("template") or {}, own), spec.get("templatePatch") or ""]
        for filled, patch in templates.filled(template, parameter_sets):
            metadata = {key: value for key, value in filled["metadata"].items() if value}
            if not dig(spec, "syncPolicy", "preserveResourcesOnDeletion"):
                metadata.setdefault("finalizers", [_FINALIZER])
            body = {
                "apiVersion": APPLICATION.api_version,
                "kind": APPLICATION.kind,
                "metadata": metadata,
                "spec": filled["spec"],
            }
            for value, _ in parse_documents(patch.encode(), "Its templatePatch"):
                body = apply_json_merge(body, value)
            body["metadata"]["namespace"] = application_set.ref.namespace
            if (name := ref_of(body).name) in names:
                raise KdriftError(f"It makes two Applications named {name}, which Argo CD refuses.")
            names.add(name)
            yield body


def _without_empties(template: Json) -> Json:
    """A generator's template must have some fields, and an empty one overrides nothing."""
    found = {key: _without_empties(value) if isinstance(value, dict) else value for key, value in template.items()}
    return {key: value for key, value in found.items() if value}


def _with_ignored_of(live: Application, body: Json, application_set: Application) -> Json:
    for entry in application_set.spec.get("ignoreApplicationDifferences") or ():
        if entry.get("name") in (None, "", live.ref.name):
            for text in (*(entry.get("jsonPointers") or ()), *(entry.get("jqPathExpressions") or ())):
                if not (selections := parse_selections(text)):
                    raise KdriftError(f"kdrift-nb cannot translate {text} of its ignoreApplicationDifferences.")
                for selection in selections:
                    body = with_selected_of(live.body, body, selection)
    return body


def _policy(application_set: Application, home: str, workspace: Workspace) -> str:
    """A set's own counts unless the controller has one and allows no other."""
    flags: Json = {}
    with contextlib.suppress(Unreadable):
        flags = dig(workspace.today.get(Ref(_CONFIG_MAP, home, "argocd-cmd-params-cm")), "data") or {}
    of_controller = flags.get("applicationsetcontroller.policy")
    allows_own = flags.get("applicationsetcontroller.enable.policy.override", str(not of_controller)).lower() == "true"
    own = dig(application_set.spec, "syncPolicy", "applicationsSync") if allows_own else None
    return str(own or of_controller or "sync")


def _may_change(application_set: Application, home: str, workspace: Workspace) -> bool:
    def differs(before: Json, after: Json) -> list[str]:
        sections = [key for key in ("labels", "annotations") if _is_not_within(after, before, key)]
        return sections + data_keys(bool)(before, after)

    return (
        bool(_OF_A_SET(_without_intervals(application_set.today.body), _without_intervals(application_set.body)))
        or any(workspace.merged.alters(ref, differs) for ref in inputs(application_set, home, workspace))
        or any(_reads_a_change(one, application_set, workspace) for one in settings_of(application_set.spec, "git"))
    )


def _is_not_within(after: Json, before: Json, section: str) -> bool:
    """The live Secret has its deployer's marks too."""
    old, new = (dig(body, "metadata", section) or {} for body in (before, after))
    return any(
        old.get(key) != new.get(key) for key in old | new if not key.endswith(("/tracking-id", "-configuration"))
    )


def _without_intervals(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_intervals(item) for key, item in value.items() if key != "requeueAfterSeconds"}
    return list(map(_without_intervals, value)) if isinstance(value, list) else value


def _reads_a_change(generator: Json, application_set: Application, workspace: Workspace) -> bool:
    """A set does not record which commit it has read. The Applications beside it do, each time they compare."""
    repositories, target = workspace.repositories, str(generator.get("revision") or "HEAD")
    others = workspace.hub.applications(APPLICATION, application_set.ref.namespace)
    compared = [one for other in others for one in last_compared(other) if is_commit_id(one.synced)]
    given = str(generator.get("repoURL") or "")
    for url in {one.url for one in compared} if "{{" in given else [given]:
        same = [one for one in compared if repository_name(one.url) == repository_name(url)]
        commits = [one.synced for one in same if one.followed.target == target]
        followed = Followed(url, next(iter(commits), ""), target)
        if not (revision := repositories.revision_for(followed, followed, is_named=False)) and "{{" not in target:
            continue
        if not commits or not repositories.has(url, known := repositories.newest(url, commits[0], commits)):
            return True
        sides = repositories.files(url, known), repositories.files(url, known, revision)
        if re.search(r"\{\{", str([generator.get("directories"), generator.get("files")])):
            before, after = sides
        else:
            before, after = ({path: files.get(path, "") for path in chosen_paths(generator, files)} for files in sides)
        if before != after:
            return True
    return False
