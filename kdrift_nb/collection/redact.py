"""The last step: every record is redacted, once the secrets of all are known."""

from typing import Any, NamedTuple, Self

import orjson

from kdrift_nb.collection.observe import TOO_DEEP
from kdrift_nb.collection.targets import Plan, Target
from kdrift_nb.model.keys import Gvk
from kdrift_nb.model.paths import Path, print_path
from kdrift_nb.model.records import Notice, Record
from kdrift_nb.model.vocabulary import Code
from kdrift_nb.redaction import gather, secret_objects
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.finder import Finder
from kdrift_nb.redaction.redactor import Redactor
from kdrift_nb.schema.schemas import Schemas
from kdrift_nb.snapshot.codec import decode, encode
from kdrift_nb.snapshot.contents import Contents


class Unredacted(NamedTuple):
    """An observed record that waits, as text, for the others."""

    gvk: Gvk
    line: bytes
    patterns: tuple[Path, ...]
    matched: set[Path]  # The patterns that named a field.
    secrets: list[Any]  # To look for in every record.
    as_written: list[Any]  # To take out of this record's messages.
    needs_redaction: bool  # Whether or not a secret of another record is in it.

    @classmethod
    def of(cls, record: Record, target: Target, schemas: Schemas, sensitive_fields: tuple[Path, ...]) -> Self:
        gvk, patterns = record.ref.gvk, sensitive_fields + target.sensitive
        try:
            line = encode(record)
            secrets = [*gather.distinctive_values(record), *gather.marked_values(record, schemas.root(gvk), patterns)]
        except (orjson.JSONEncodeError, RecursionError):
            record, secrets = record.failed(TOO_DEEP), []
        matched = gather.matching_patterns(record, patterns)
        if record.error:
            line = encode(record.failed(record.error))
        has_message = bool(record.error or record.refusal)
        as_written = list(secrets) if has_message else []
        if has_message and gvk.is_secret:
            as_written += secret_objects.values_of(target.body)
        return cls(gvk, line, patterns, matched, secrets, as_written, bool(gvk.is_secret or secrets or has_message))


def redacted_contents(
    observed: list[Unredacted], plan: Plan, schemas: Schemas, sensitive_fields: tuple[Path, ...], digester: Digester
) -> Contents:
    finder = Finder([*plan.secrets, *(item.secrets for item in observed)])
    redactor = Redactor(digester, finder)

    def redacted(item: Unredacted) -> bytes:
        if not item.needs_redaction and not finder.may_be_in(item.line):
            return item.line
        return encode(redactor.redact(decode(item.line), schemas.root(item.gvk), item.patterns, item.as_written))

    notices = list(plan.notices)
    for pattern in sorted(set(sensitive_fields).difference(*(item.matched for item in observed)), key=print_path):
        message = f"sensitive_fields: {print_path(pattern)} matches no field, so it hides nothing."
        notices.append(Notice(None, None, Code.UNUSED_RULE, message))
    return Contents(
        lines=tuple(map(redacted, observed)),
        schemas=redactor.redact_schemas(schemas),
        notices=tuple(notice._replace(message=finder.scrub(notice.message)) for notice in notices),
        digest_key_id=digester.key_id,
    )
