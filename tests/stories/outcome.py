"""What an audit says about one story, and whether that is what the story expects."""

import re
from dataclasses import dataclass

from tests.harness import records
from tests.stories.telling import source_file


@dataclass(frozen=True)
class Outcome:
    resource: dict  # The story's row of `resources`.
    fields: dict  # Its rows of `fields`, by path.
    warnings: list  # Its rows of `warnings`, and those that name no resource.


def outcome_of(audit, name):
    """Picks one story's rows out of an audit that may hold many stories."""
    resources, fields, warnings = audit.resources, audit.fields, audit.warnings
    [resource] = records(resources[resources["declared_in"] == f"{source_file(name)}:1"])
    key = resource["resource"]
    own_fields = fields[fields.index.get_level_values("resource") == key]
    return Outcome(
        resource=resource,
        fields={row["path"]: row for row in records(own_fields)},
        warnings=[row for row in records(warnings) if row["resource"] in (key, None)],
    )


def assert_as_expected(outcome, story, mode):
    resource, fields = outcome.resource, outcome.fields
    assert resource["error"] is None
    drift = {path: (row["change"], row["manager"], row["origin"]) for path, row in fields.items() if row["is_drift"]}
    assert drift == story.drift
    assert (resource["status"], resource["action"], resource["basis"]) == (story.expected_status, story.action, mode)
    assert {path: fields[path]["ignored_as"] for path in story.ignored} == story.ignored
    assert {path: (fields[path]["declared"], fields[path]["live"]) for path in story.values} == story.values
    for path, pattern in story.why.items():
        assert re.search(pattern, fields[path]["why"] or ""), path
    assert sorted(warning["code"] for warning in outcome.warnings) == sorted(story.expected_warnings)
    assert set(story.warned_paths) <= {warning["path"] for warning in outcome.warnings}
