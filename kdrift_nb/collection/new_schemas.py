"""Judges the objects of a kind by the schema that the same change gives it. The server knows only the old one."""

import contextlib
from typing import NamedTuple, Self

from kdrift_nb.analysis.ownership import management_of
from kdrift_nb.deployers.merge_patches import apply_json_merge
from kdrift_nb.deployers.registry import deployer_named
from kdrift_nb.errors import Unreadable
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.records import Fit, Outcome, Record, Refusal
from kdrift_nb.model.values import Json, dig, listed, members
from kdrift_nb.model.vocabulary import SchemaSource
from kdrift_nb.schema.node import Node
from kdrift_nb.schema.openapi import KindSchema, Schemas
from kdrift_nb.schema.unknown_fields import without_unknown
from kdrift_nb.schema.validation import rules_of, violations, without_descriptions

_INVALID = 422
_WHY = "The change creates or alters the CRD of this kind, so the schema that it declares is used."


class Redefinition(NamedTuple):
    """What a change does to one version of a custom kind."""

    gvk: Gvk
    old: Json | None  # Its schema. None where the version is not served.
    new: Json | None

    @classmethod
    def of(cls, gvk: Gvk, definition: Record) -> Self | None:
        """None if the record of a CRD leaves the schema of this kind as it is, or cannot be applied."""
        after = definition.dry_run or definition.declared
        is_refused = definition.refusal is not None and definition.refusal.outcome is not Outcome.FORBIDDEN
        is_left = deployer_named(definition.deploy.tool).reason_to_pass_over(definition)
        if (
            is_refused
            or is_left
            or (dig(after, "spec", "group"), dig(after, "spec", "names", "kind")) != (gvk.group, gvk.kind)
        ):
            return None
        old, new = (_schema_in(side, gvk.version) for side in (definition.live, after))
        return None if old and without_descriptions(old) == without_descriptions(new) else cls(gvk, old, new)

    def as_schemas(self) -> Schemas:
        """Empty for a schema of the wrong shape, which only a CRD that had no dry-run can have."""
        root = f"declared.{self.gvk.group}.{self.gvk.version}.{self.gvk.kind}"
        if self.new:
            with contextlib.suppress(TypeError, AttributeError, LookupError):
                schemas = Schemas({str(self.gvk): KindSchema(SchemaSource.CRD, _WHY, root)}, {root: self.new})
                schemas.root(self.gvk)
                return schemas
        return Schemas()

    def rejudged(self, record: Record, old_node: Node) -> Record:
        """What the server said of the object stands as far as it does not rest on the old schema."""
        if self.new is None:
            message = f"After this change, its CRD does not serve {self.gvk.api_version}."
            return record.replaced(refusal=Refusal(Outcome.NO_PLACE, message))
        declared = record.declared or {}
        merged = apply_json_merge(record.live or {}, declared)  # Another manager may supply a required field.
        old_rules, new_rules = set(rules_of(self.old)), set(rules_of(self.new))
        try:
            is_stale = bool(self.old and violations(self.old, merged, record.live))
            broken = violations(self.new, merged, record.live)
        except Unreadable:
            return record.replaced(fit=Fit.UNTOLD, dry_run=None, refusal=_unless_of_validation(record.refusal))
        if is_stale or old_rules - new_rules:
            record = record.replaced(refusal=_unless_of_validation(record.refusal))
        if without_unknown(declared, record.live, old_node)[1]:  # The dry-run left the new fields out.
            record = record.replaced(dry_run=None)
        if broken:
            return _refused(record, old_node, f"It does not fit the schema that its CRD gets: {listed(broken, 3)}")
        unevaluated = new_rules if record.dry_run is None else new_rules - old_rules
        return record.replaced(fit=Fit.UNTOLD if unevaluated else Fit.FITS)


def _schema_in(definition: Json | None, version: str) -> Json | None:
    served = (one for _, one in members(dig(definition, "spec", "versions")) if dig(one, "served"))
    schema = next((dig(one, "schema", "openAPIV3Schema") for one in served if dig(one, "name") == version), None)
    return schema if isinstance(schema, dict) else None


def _unless_of_validation(refusal: Refusal | None) -> Refusal | None:
    """A missing permission and an absent namespace have nothing to do with a schema."""
    return refusal if refusal and refusal.outcome in (Outcome.FORBIDDEN, Outcome.NO_PLACE) else None


def _refused(record: Record, node: Node, message: str) -> Record:
    refusal = Refusal(Outcome.REJECTED, message, status=_INVALID)
    record = record.replaced(fit=Fit.REFUSED, dry_run=None, refusal=refusal)
    if record.live and management_of(record, node).deployer.replaces_when_refused(record):
        return record.replaced(refusal=refusal.replaced(outcome=Outcome.DELETES))
    return record
