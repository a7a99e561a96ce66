"""Runs a notebook as JupyterLab would."""

import json
from pathlib import Path

import nbclient
import nbformat


def executed(file):
    """Runs a notebook in its folder and saves it. Returns the text of all its outputs."""
    notebook = nbformat.read(file, as_version=4)
    where = {"metadata": {"path": str(Path(file).parent)}}
    nbclient.NotebookClient(notebook, resources=where, store_widget_state=False, allow_errors=True).execute()
    nbformat.write(notebook, file)
    return json.dumps([cell.get("outputs") for cell in notebook.cells])
