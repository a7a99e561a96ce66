"""Writes the HTML report of a fresh sandbox: `make report`."""

import sys

from kdrift_nb.sandbox.control_plane import Sandbox
from kdrift_nb.sandbox.shop import Shop

if __name__ == "__main__":
    with Sandbox() as sandbox:
        shop = Shop(sandbox)
        for stage in shop.stages():
            print(f"The shop is {stage}.")
        shop.snapshot().audit().to_html(sys.argv[1])
    print(f"Wrote {sys.argv[1]}")
