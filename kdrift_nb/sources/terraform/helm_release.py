"""A helm_release: the release that it stands for, and whether that is still what Terraform deployed."""

from pathlib import Path as File
from typing import Any

from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.errors import KdriftError
from kdrift_nb.model.markers import UNKNOWN, shown
from kdrift_nb.model.paths import Path, print_path
from kdrift_nb.model.records import DeploySettings, Intent
from kdrift_nb.model.values import members, text_of
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.sources.base import Desired, Loaded, Reader
from kdrift_nb.sources.helm.release import load_release
from kdrift_nb.sources.helm.revisions import History, Releases, Revision, find_releases, release_key
from kdrift_nb.sources.helm.values import gathered, steps_of
from kdrift_nb.sources.terraform.files import Instance, decoding
from kdrift_nb.sources.terraform.helm_arguments import Arguments


def load_helm_release(instance: Instance, reader: Reader, root: File) -> Loaded:
    with decoding(instance.file):
        before, after = Arguments.of(instance, instance.before), Arguments.of(instance, instance.after)
    sides = [side for side in (before, after) if side]
    if not sides:
        return Loaded()
    name, namespace = sides[0].name, sides[0].namespace or reader.namespace
    key = release_key(shown(namespace), shown(name))
    about = shown(f"{instance.address} (release {namespace}/{name})")
    parts = [Loaded(secrets=[side.secrets for side in sides])]
    if instance.is_changed:
        parts.append(Loaded.warning(Code.RELEASE_STATE, _planned_change(instance, about)))

    releases = Releases([], {}) if UNKNOWN in (name, namespace) else find_releases(reader, namespace, name)
    if releases.installed:
        sensitive = [entry.name for side in sides for entry in side.sensitive_entries]
        try:
            parts.append(_installed(instance, reader, releases.installed[0], sensitive))
            if before and (difference := _difference(before, releases.installed[0].current)):
                parts.append(
                    Loaded.warning(Code.RELEASE_STATE, f"{about} was changed outside Terraform: {difference}.")
                )
        except KdriftError as error:
            parts.append(Loaded.error(key, instance.location, str(error)))
    elif releases.failures:
        parts.append(Loaded.error(key, instance.location, releases.failure_text))
    else:
        if after:
            intent = Intent.GONE if before else Intent.PLANNED
            parts.append(
                Loaded([Desired(key, instance.location, intent=intent, deploy=DeploySettings(Terraform.tool))])
            )
        if before:
            message = f"{about} is in the state, but the cluster has no such release."
            parts.append(Loaded.warning(Code.RELEASE_STATE, message))
    return Loaded.joined(parts)


def _planned_change(instance: Instance, about: str) -> str:
    if instance.before is None:
        return f"The plan installs {about}."
    if instance.after is None:
        return f"The plan uninstalls {about}."
    return f"The plan changes {about}: the release is audited as it is deployed now."


def _installed(instance: Instance, reader: Reader, history: History, sensitive: list[str]) -> Loaded:
    loaded = load_release(reader, history, sensitive).loaded
    found = [desired._replace(location=instance.location) for desired in loaded.objects]
    if instance.after is None:
        found = [desired._replace(intent=Intent.DROPPED) for desired in found]
    return loaded._replace(objects=found)


def _leaves(value: Any, path: Path = ()) -> dict[Path, str]:
    if isinstance(value, dict | list):
        return {leaf: text for step, item in members(value) for leaf, text in _leaves(item, (*path, step)).items()}
    return {} if value is None else {path: text_of(value).replace("\\", "")}


def _difference(arguments: Arguments, revision: Revision) -> str | None:
    """A refresh overwrites `metadata` with whatever is deployed, so the values are compared with the arguments."""
    if arguments.revision not in (None, revision.number):
        return f"the state has revision {arguments.revision}, and revision {revision.number} is deployed"
    expected = _leaves(gathered(arguments.values))
    for entry in arguments.entries:
        path = tuple(steps_of(entry.name))
        expected = {leaf: text for leaf, text in expected.items() if leaf[: len(path)] != path}
        expected |= _leaves(entry.parsed_value, path)
    deployed = _leaves(revision.open()["config"])
    paths = expected.keys() if arguments.has_unstated_values else expected.keys() | deployed.keys()
    differing = sorted(print_path(path) for path in paths if expected.get(path, "") != deployed.get(path, ""))
    return f"the deployed values differ from the state's at {', '.join(differing[:10])}" if differing else None
