"""Tells stories to a real server."""

import json
import re
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.sandbox.control_plane import wait_for


def namespace_of(name):
    """The namespace in which the story of this name takes place."""
    return re.sub("[^a-z0-9]+", "-", name.lower())[:63].strip("-")


def source_file(name):
    """The story's manifest, relative to the working folder. Its resources have this in `declared_in`."""
    return f"{namespace_of(name)}.json"


def tell(story, space):
    """Makes the story happen in the space's namespace."""
    if story.crd is not None:
        space.install(story.crd)
    if story.provided:
        space.provide(*story.provided)
    if story.deployed:
        space.deploy(story.deployed, how=story.how)
        if story.deployed["kind"] == "Deployment":  # Its controller's first write is part of every story.
            wait_for(
                lambda: "revision" in str(space.direct.get(story.deployed, space.name)["metadata"].get("annotations")),
                "its controller",
            )
    if story.then:
        space.sh(story.then)
    if story.until:
        space.wait(story.until)


def collect(stories, mode, kubeconfig=None):
    """One snapshot of stories that have been told, given by name. It writes their manifests in the working folder."""
    sources = []
    for name, story in stories.items():
        namespace = namespace_of(name)
        file = Path(source_file(name))
        file.write_text(json.dumps(story.declared).replace("$NS", namespace))
        sources.append(kd.manifests(file, namespace=namespace, field_manager=story.field_manager))
    return kd.collect(*sources, compare=mode, kubeconfig=kubeconfig, progress=False)
