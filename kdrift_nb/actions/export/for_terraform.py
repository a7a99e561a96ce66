"""Rules as the `computed_fields` of Terraform's kubernetes_manifest."""

from collections import defaultdict

from kdrift_nb.actions.export.exporter import Exporter, names_of
from kdrift_nb.analysis.lookup import nodes_along
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.values import to_json
from kdrift_nb.render.safe import comment
from kdrift_nb.results.result import Result
from kdrift_nb.schema.node import Node

_UNKNOWN_KIND = Gvk("", "", "")  # Its schema has only the metadata that all objects share.
_FOR_ANY_MANIFEST = "For any manifest that comes to have these fields"
_REPLACES_DEFAULT = "Setting computed_fields replaces its default, which is metadata.annotations and metadata.labels."
_DROPPED_ELEMENT = (
    "Warning: the Kubernetes provider 3.1 drops a single map element named in computed_fields when it creates the "
    "object. Add such a path only once the object exists."
)


def write(result: Result) -> str:
    exporter = Exporter(result, "Terraform")
    # Manifests with the same fields share one block.
    headings_by_fields = defaultdict(list)
    for heading, fields in _fields_by_heading(exporter).items():
        headings_by_fields[tuple(dict.fromkeys(fields))].append(heading)
    blocks = [_block(headings, fields) for fields, headings in headings_by_fields.items()]
    exporter.note(_REPLACES_DEFAULT)
    exporter.note(_DROPPED_ELEMENT)
    body = "\n".join(blocks) or "# No rule became a computed field.\n"
    return exporter.with_notes(f"\n{body}")


def _fields_by_heading(exporter: Exporter) -> dict[str, list[str]]:
    """The computed fields of each manifest, under the comment that says which manifest they are for."""
    fields = defaultdict(list)
    for entry, paths in exporter.entries():
        if () in paths:
            exporter.leave_out(entry, "computed_fields cannot name a whole resource")
        field_paths = [path for path in paths if path]
        is_for_every_object = entry.kind is None and not names_of(entry)
        placement = exporter.by_position(entry, field_paths, keep_unplaced=is_for_every_object)
        for ref, placed in placement.by_object.items():
            for path in placed:
                fields[f"For {ref}"].append(_field(path, exporter.result.schema(ref.gvk)))
        for path in placement.unplaced:
            fields[_FOR_ANY_MANIFEST].append(_field(path, exporter.result.schema(_UNKNOWN_KIND)))
    return fields


def _field(path: FieldPath, schema: Node) -> str:
    """A path in the provider's syntax, which writes a map's key in brackets even where it is a plain word."""
    parent_path, last = path[:-1], path[-1]
    if parent_path and isinstance(last, str):
        *_, parent = nodes_along(schema, parent_path)
        if last not in parent.fields:
            return f"{print_path(parent_path)}[{to_json(last)}]"
    return print_path(path)


def _block(headings: list[str], fields: tuple[str, ...]) -> str:
    lines = [comment(heading) for heading in headings]
    lines.append("computed_fields = [")
    lines.extend(f"  {_hcl_string(field)}," for field in fields)
    lines.append("]")
    return "\n".join(lines) + "\n"


def _hcl_string(text: str) -> str:
    """Quoted, with HCL's interpolations and directives escaped."""
    return to_json(text).replace("${", "$${").replace("%{", "%%{")
