"""A report for programs."""

import json
from datetime import datetime

from kdrift_nb.render.overview import Overview, rows_as_dicts
from kdrift_nb.results.result import Result


def report(result: Result) -> str:
    document = {
        "context": result.context,
        "taken_at": result.taken_at,
        "status": result.status,
        "resources": rows_as_dicts(result.resources),
        "drift": rows_as_dicts(result.drift),
        "replacements": rows_as_dicts(result.replacements),
        "warnings": rows_as_dicts(result.warnings),
        "ignored_managers": Overview(result).ignored_manager_names(),
    }
    return json.dumps(document, indent=2, default=_iso_time)


def _iso_time(time: datetime) -> str:
    return time.isoformat()
