"""The last step: every record is redacted, once the secrets of all are known."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import orjson

from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.analysis.replacements import may_be_destroyed
from kdrift_nb.analysis.source_lines import with_field_lines, with_place
from kdrift_nb.collection.observe import TOO_DEEP, Observed
from kdrift_nb.collection.targets import Plan, Target
from kdrift_nb.model.inventory_items import Inventory, InventoryItem
from kdrift_nb.model.keys import Ref
from kdrift_nb.model.markers import shown
from kdrift_nb.model.paths import FieldPath, print_path
from kdrift_nb.model.records import Location, Notice, Record, SourceKind
from kdrift_nb.model.values import to_json
from kdrift_nb.model.vocabulary import Change, Code
from kdrift_nb.redaction import gather, secret_objects
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.redactor import Redactor
from kdrift_nb.redaction.search import Finder
from kdrift_nb.schema.node import OPAQUE, Node
from kdrift_nb.schema.openapi import Schemas
from kdrift_nb.snapshot.codec import decode, encode
from kdrift_nb.snapshot.contents import Contents, Receipt


class Unredacted(NamedTuple):
    """An observed record that waits, as text, for the others."""

    ref: Ref
    line: bytes
    patterns: tuple[FieldPath, ...]
    matched: set[FieldPath]  # The patterns that named a field.
    marked: list[Any]  # The values that the user marked, to look for in every record.
    as_written: list[Any]  # To take out of this record's messages.
    needs_redaction: bool  # Whether or not a secret of another record is in it.
    receipt: Receipt | None
    may_be_destroyed: bool

    @classmethod
    def of(
        cls,
        observed: Observed,
        target: Target,
        schemas: Schemas,
        sensitive_fields: tuple[FieldPath, ...],
        found_secrets: Finder,
    ) -> Self:
        """The record's secrets that nobody marked go into `found_secrets` at once, where they take less memory."""
        record, receipt = observed
        gvk, patterns = record.ref.gvk, sensitive_fields + target.sensitive
        try:
            if target.find_line:
                record = with_field_lines(record, schemas.root(gvk), target.find_line)
            elif target.find_place:
                record = with_place(record, schemas.root(gvk), target.find_place)
            orjson.dumps([[record.live, record.dry_run]])  # This refuses what is nested too deep to walk.
            line = encode(record)
            marked = gather.marked_values(record, schemas.root(gvk), patterns)
            recognized = gather.recognized_values(record, schemas.root(gvk), line)
            found = gather.of_secret(gather.sides_of(record)) if gvk.is_secret else gather.long_texts(recognized)
        except (orjson.JSONEncodeError, RecursionError):
            record, marked, recognized, found = record.failed(TOO_DEEP), [], set(), set()
        found_secrets.add(found)
        matched = gather.matching_patterns(record, patterns)
        if record.error:
            line = encode(record.failed(record.error))
        has_message = bool(record.error or record.refusal)
        as_written = [*marked, *recognized] if has_message else []
        if has_message and gvk.is_secret:
            as_written += (
                value for side in (target.body, record.live or {}) for value in secret_objects.values_of(side)
            )
        needs_redaction = bool(gvk.is_secret or marked or recognized or has_message)
        receipt = None if record.error else receipt
        is_at_stake = not record.error and may_be_destroyed(record, schemas.root(gvk))
        return cls(record.ref, line, patterns, matched, marked, as_written, needs_redaction, receipt, is_at_stake)

    def with_record(self, record: Record, node: Node) -> Self:
        """For a record that has no other values than the observed one. Its messages and its schema may be new."""
        return self._replace(
            line=encode(record), needs_redaction=True, receipt=None, may_be_destroyed=may_be_destroyed(record, node)
        )


def redacted_contents(
    observed: list[Unredacted],
    plan: Plan,
    schemas: Schemas,
    sensitive_fields: tuple[FieldPath, ...],
    digester: Digester,
    credentials: Iterable[str | bytes | None] = (),
    inventory: Inventory | None = None,
) -> Contents:
    """`credentials` are the audit's own. They are hidden as if the user had marked them."""
    marked = Finder([*plan.marked_secrets, *gather.of_credentials(credentials), *(item.marked for item in observed)])
    found = plan.found_secrets
    redactor = Redactor(digester, marked, found)

    def redacted(item: Unredacted) -> bytes:
        if not (item.needs_redaction or marked.may_be_in(item.line) or found.may_be_in(item.line)):
            return item.line
        node = schemas.root(item.ref.gvk)
        return encode(
            redactor.redact(_with_defaults_noted(decode(item.line), node), node, item.patterns, item.as_written)
        )

    notices = list(plan.notices)
    for pattern in sorted(set(sensitive_fields).difference(*(item.matched for item in observed)), key=print_path):
        message = f"sensitive_fields: {print_path(pattern)} matches no field, so it hides nothing."
        notices.append(Notice(None, None, Code.UNUSED_RULE, message))
    lines, receipts = tuple(map(redacted, observed)), {}
    for position, (item, line) in enumerate(zip(observed, lines, strict=True)):
        if receipt := item.receipt:
            is_hidden = line != item.line
            receipts[position] = (
                receipt._replace(fingerprint=digester.keyed(receipt.fingerprint)) if is_hidden else receipt
            )
    return Contents(
        lines=lines,
        receipts=receipts,
        schemas=redactor.redact_schemas(schemas),
        notices=tuple(notice._replace(message=redactor.scrub(notice.message)) for notice in notices),
        digest_key_id=digester.key_id,
        inventory=inventory and _with_hidden_subjects(inventory, redactor, observed, sensitive_fields),
    )


def _with_hidden_subjects(
    inventory: Inventory, redactor: Redactor, observed: list[Unredacted], sensitive_fields: tuple[FieldPath, ...]
) -> Inventory:
    """A binding's values are hidden as those of an audited one are. They are never compared, and keep no digest."""
    patterns = {str(one.ref): one.patterns for one in observed}

    def hidden(item: InventoryItem) -> InventoryItem:
        record = Record(item.ref, Location(SourceKind.OTHER, ""), live=item.binding)
        live = redactor.redact(record, OPAQUE, patterns.get(str(item.ref), sensitive_fields)).live
        return item.replaced(binding=orjson.loads(shown(to_json(live))))

    return inventory._replace(items=tuple(hidden(item) if item.binding else item for item in inventory.items))


def _with_defaults_noted(record: Record, node: Node) -> Record:
    """Some defaults follow from other values, as a pull policy does from the image, which may be hidden next."""
    if not (record.declared and record.live) or record.metadata.was_only_applied or record.ref.gvk.is_secret:
        return record
    findings = preview_apply(record, node, is_brief=False).findings
    same = (finding.leaf for finding in findings if finding.change is Change.SAME)
    return record.replaced(confirmed_defaults=tuple(leaf.trail.text for leaf in same if leaf.declared is None))
