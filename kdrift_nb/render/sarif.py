"""SARIF 2.1.0: a result for each drifted field, at its line of the source file."""

import hashlib
import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from kdrift_nb.analysis.source_lines import line_of
from kdrift_nb.analysis.verdict import Verdict
from kdrift_nb.io.files import STDIN, TextOutput
from kdrift_nb.model.records import Record, SourceKind
from kdrift_nb.model.values import Json
from kdrift_nb.model.vocabulary import Origin, State, Status
from kdrift_nb.render import review, text
from kdrift_nb.render.json_report import as_json
from kdrift_nb.render.overview import Overview, Row, grouped, in_path_order, outcome_of, rows_as_dicts
from kdrift_nb.render.safe import one_line
from kdrift_nb.results.gate import Decision

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# Each with what it means, and what to do.
_RULES = {
    "drift": (
        "A field differs between the source and the cluster.",
        "If the source changes it, check that the change is meant. If somebody edited the cluster, deploy the source "
        "again, put the edit in the source, or accept it with `kdrift-nb accept`.",
    ),
    "replace": (
        "Applying would delete the object and create it again.",
        "Read the impact in the message. Keep the fields that cannot change, or back up what the object holds.",
    ),
    "delete": (
        "Applying would delete the object.",
        "Read the impact in the message. Keep the object in the source, or tell its deployer not to prune it.",
    ),
    "rejected": ("The server would reject the next apply.", "Mend what the server's message names."),
    "not-checked": (
        "A resource could not be checked.",
        "The message says what is lacking. Mend that, and audit again.",
    ),
}
_MOST_RESULTS = 25_000  # GitHub refuses a run with more. It shows the 5,000 of the highest level.
_BASELINE_STATES = {State.APPEARED: "new", State.CHANGED: "updated", State.PERSISTS: "unchanged"}
_VALUE_LENGTH = 200
OUTPUT = TextOutput("a SARIF report of kdrift-nb", rb'(?s)\{\s*"\$schema": .*?"name": "kdrift-nb"')


def report(decision: Decision, folder: Path) -> str:
    """`folder` is where the names of the source files start. They are given from the working folder."""
    view = Overview(decision.result)
    rules = [
        {"id": name, "shortDescription": {"text": what}, "fullDescription": {"text": what}, "help": {"text": advice}}
        for name, (what, advice) in _RULES.items()
    ]
    results = list(_results(view, decision, folder))
    invocation: Json = {"executionSuccessful": not decision.is_error}
    if decision.is_error:
        problems = [view.headline] if decision.result.status is Status.ERROR else []
        problems += (f"The gate {sentence}" for sentence in review.undecided_sentences(decision))
        invocation["toolExecutionNotifications"] = [{"level": "error", "message": _message(one)} for one in problems]
    if len(results) > _MOST_RESULTS:
        cut = _message(f"Of {len(results):,} results, the report has the worst {_MOST_RESULTS:,}.")
        invocation.setdefault("toolExecutionNotifications", []).append({"level": "warning", "message": cut})
        results = sorted(results, key=lambda result: result["level"] != "error")[:_MOST_RESULTS]
    run = {
        "tool": {"driver": {"name": "kdrift-nb", "version": version("kdrift-nb"), "rules": rules}},
        "invocations": [invocation],
        "results": results,
        "properties": {"context": view.result.context},
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _results(view: Overview, decision: Decision, folder: Path) -> Iterator[Json]:
    drift = grouped(in_path_order(view.drift), "resource")
    without_drift = set(decision.conditions_by_resource) - set(view.result.drift.index.unique("resource"))
    reported = {*drift, *view.errors.index, *without_drift}
    owners = [row for row in rows_as_dicts(view.worst_first) if row["resource"] in reported]
    for owner, (record, verdict) in zip(owners, view.result.judged(row["resource"] for row in owners), strict=True):
        resource = owner["resource"]
        if resource not in drift:
            yield _of_object(owner, verdict) | _place(record, record.location.line, ".", folder)
        trails = {finding.leaf.trail.text: finding.leaf.trail for finding in verdict.findings}
        for row in drift.get(resource, ()):
            line = line_of(record, view.result.schema(record.ref.gvk), trails[row["path"]])
            yield _of_field(owner, verdict, row, decision) | _place(record, line, row["path"], folder)


def _of_object(owner: Row, verdict: Verdict) -> Json:
    """For one that fails the gate with no drifted field."""
    if owner["error"]:
        rule, sentence = "not-checked", f"could not be checked: {owner['error']}"
    elif owner["impact"]:
        rule, sentence = owner["action"], f"{outcome_of(owner).capitalize()}. {owner['impact']}"
    else:
        rule, sentence = "rejected", f"Applying fails: {verdict.prospect.why}"
    return {"ruleId": rule, "level": "error", "message": _message(f"{owner['resource']}: {sentence}")}


def _of_field(owner: Row, verdict: Verdict, row: Row, decision: Decision) -> Json:
    resource, path = row["resource"], row["path"]
    if path == ".":
        sentences = [f"{resource} is {owner['status']}."]
    else:
        direction = "live -> new" if row["origin"] == Origin.SOURCE else "declared -> live"
        sentences = [f"{resource}, {path} ({direction}): {text.transition(*review.from_and_to(row, _VALUE_LENGTH))}."]
    if who := review.who(row):
        sentences.append(f"Written by {who}.")
    destroys = verdict.impact and (path == "." or any(trigger.path in (path, ".") for trigger in verdict.triggers))
    if destroys:
        sentences.append(f"{outcome_of(owner).capitalize()}. {owner['impact']}")
    elif verdict.prospect.fails:
        sentences.append(f"Applying fails: {verdict.prospect.why}")
    found = {
        "ruleId": owner["action"] if destroys else "drift",
        "level": "error" if decision.fails_at(resource, path) else "note",
        "message": _message(" ".join(sentences)),
    }
    if (state := decision.state(resource, path)) in _BASELINE_STATES:
        found["baselineState"] = _BASELINE_STATES[state]
    return found


def _message(sentence: str) -> Json:
    """In a message, SARIF takes [text](target) for a link and {0} for a placeholder."""
    return {"text": one_line(sentence).replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _place(record: Record, line: int | None, path: str, folder: Path) -> Json:
    """GitHub tells alerts apart by primaryLocationLineHash alone, and would else make that of the line's text."""
    name = f"{record.ref} {path}"
    digest = hashlib.sha256(name.encode()).hexdigest()
    physical = {"artifactLocation": {"uri": quote(_file_of(record, folder))}, "region": {"startLine": line or 1}}
    return {
        "locations": [{"physicalLocation": physical, "logicalLocations": [{"fullyQualifiedName": one_line(name)}]}],
        "partialFingerprints": {"resourceAndPath/v1": digest, "primaryLocationLineHash": f"{digest[:16]}:1"},
    }


def _file_of(record: Record, folder: Path) -> str:
    """GitHub refuses a result that has no file, so where there is none the resource's key stands for it."""
    if record.location.file:
        return record.location.file
    file = folder / record.location.name
    if record.location.kind is SourceKind.KUSTOMIZATION:
        file /= "kustomization.yaml"
    elif record.location.kind is not SourceKind.FILE or record.location.name == str(STDIN):
        return str(record.ref)
    return Path(os.path.relpath(file)).as_posix()
