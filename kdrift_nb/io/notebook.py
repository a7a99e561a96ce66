"""What is different in a notebook's kernel."""

import os
import sys
from pathlib import Path


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")  # It is slow to import, and a notebook has imported it already.
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def starting_folder() -> Path:
    """Where the user typed the command. A kernel starts in its notebook's folder, so there this is its parent's."""
    if not is_in_notebook():
        return Path.cwd()
    import psutil

    try:
        return Path(psutil.Process(os.getppid()).cwd())
    except psutil.Error:
        return Path.cwd()
