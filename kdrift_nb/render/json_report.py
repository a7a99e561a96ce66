"""A report for programs. docs/reports.md gives its shape, to which keys are only ever added."""

import json
from datetime import datetime
from typing import Any

from kdrift_nb.io.files import TextOutput
from kdrift_nb.render.overview import Overview, rows_as_dicts
from kdrift_nb.results.gate import Decision

OUTPUT = TextOutput("a JSON report", rb'\{\s*"context": .*,\s*"taken_at": ')


def report(decision: Decision) -> str:
    result, view = decision.result, Overview(decision.result)
    document = {
        "context": result.context,
        "taken_at": result.taken_at,
        "status": result.status,
        "resources": rows_as_dicts(result.resources),
        "drift": rows_as_dicts(view.drift),
        "replacements": rows_as_dicts(result.replacements),
        "warnings": rows_as_dicts(result.warnings),
        "ignored_managers": view.ignored_manager_names(),
        "ignored": rows_as_dicts(view.differences[~view.differences["is_drift"]]),
        "gate": {
            "fail_on": decision.fail_on,
            "passed": decision.passes,
            "failures": [failure._asdict() for failure in decision.failures],
            "undecided": [one._asdict() for one in decision.undecided],
        },
        "inventory": None if result.inventory is None else rows_as_dicts(result.inventory),
        **{name: rows_as_dicts(getattr(result, name)) for name in ("applications", "containers", "permissions")},
    }
    return as_json(document)


def as_json(document: Any) -> str:
    text = ""  # It grows in place. Joining the pieces would hold a report of large values twice.
    for piece in json.JSONEncoder(indent=2, default=datetime.isoformat).iterencode(document):
        text += piece
    text += "\n"
    return text
