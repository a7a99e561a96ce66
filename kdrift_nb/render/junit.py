"""JUnit XML: a test case for each resource, which fails where the gate does."""

from collections import defaultdict
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from kdrift_nb.io.files import TextOutput
from kdrift_nb.model.vocabulary import Status
from kdrift_nb.render import review, text
from kdrift_nb.render.overview import Overview, Row, rows_as_dicts
from kdrift_nb.render.safe import Styled, one_line
from kdrift_nb.results.gate import Decision

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
OUTPUT = TextOutput("a JUnit report", rb'<\?xml .*\s*<testsuites name="kdrift-nb"')


def report(decision: Decision) -> str:
    result, view = decision.result, Overview(decision.result)
    root = Element("testsuites", name="kdrift-nb")
    suite = SubElement(
        root, "testsuite", name=one_line(result.context), timestamp=f"{result.taken_at:%Y-%m-%dT%H:%M:%S}"
    )
    details = _details(view, decision)
    undecided = review.undecided_by_resource(decision)
    for row in rows_as_dicts(view.worst_first):
        error = row["error"] or undecided.get(row["resource"])
        _add_case(suite, row, decision, error, text.joined(details.get(row["resource"], ())))
    if result.status is Status.ERROR and view.errors.empty:
        SubElement(SubElement(suite, "testcase", classname="audit", name="audit"), "error", message=view.headline)
    suite.set("tests", str(len(suite)))
    for attribute, tag in _COUNTS.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    root.attrib |= {name: suite.attrib[name] for name in ("tests", "failures", "errors")}
    ElementTree.indent(root)
    # In ASCII, it is right whatever the encoding of the stream that it is printed to.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root).decode()}\n'


def _details(view: Overview, decision: Decision) -> dict[str, list[Styled]]:
    """What the terminal's report says of each resource."""
    found = defaultdict(list)
    for resource, why in view.failures().items():
        found[resource].append(Styled(f"Applying fails: {why}"))
    for resource, _, impact, triggers, outcome, along in view.destructions():
        found[resource].append(Styled(f"{outcome.capitalize()}. {impact}"))
        found[resource] += (Styled(f"  {row['path']}: {row['message']}") for row in triggers)
        for one in along:
            found[resource].append(Styled(f"  with it: {one.resource}"))
            found[one.resource].append(Styled(f"It is deleted with {resource}. {one.impact}"))
    for title, entries in review.by_origin(view, decision).items():
        for entry in entries:
            found[entry.owner["resource"]] += [Styled(f"{title}:"), *text.entry_lines(decision, entry, in_full=True)]
    for row in rows_as_dicts(view.result.warnings):
        found[row["resource"]].append(Styled(f"{row['code']}: {row['message']}"))
    return found


def _add_case(suite: Element, row: Row, decision: Decision, error: str | None, details: str) -> None:
    case = SubElement(suite, "testcase", classname=one_line(row["kind"]), name=one_line(row["resource"]))
    if error:
        SubElement(case, "error", message=one_line(error)).text = details or None
    elif conditions := decision.conditions_by_resource.get(row["resource"]):
        message = f"{row['status']}, action {row['action']}"
        SubElement(case, "failure", message=message, type=",".join(conditions)).text = details
    elif row["status"] == Status.UNTRACKED:
        SubElement(case, "skipped", message="It is untracked, and was not compared.")
    elif details:
        SubElement(case, "system-out").text = details
