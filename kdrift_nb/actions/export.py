"""The audit's rules in the terms of Terraform, Argo CD and Flux. Nothing is widened in silence."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import yaml

from kdrift_nb.actions.revisit import verdicts
from kdrift_nb.analysis.edits import along, joined
from kdrift_nb.audit import Audit
from kdrift_nb.errors import KdriftError
from kdrift_nb.io.yaml_writer import QuotingDumper
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.model.paths import Element, Mark, Path, is_list_key, parse_path, print_path
from kdrift_nb.model.values import Json, to_json
from kdrift_nb.render.safe import comment
from kdrift_nb.rules.ruleset import selects
from kdrift_nb.snapshot.codec import decode

_BY_POSITION = "{tool} addresses list elements by position. Check these again when a list changes."
_DROPPED_ELEMENT = (
    "Warning: the Kubernetes provider 3.1 drops a single map element named in computed_fields when it creates the "
    "object. Add such a path only once the object exists."
)
_ANY_OBJECT = Ref(Gvk("", "", "any manifest that comes to have these fields"), "", "")


def _is_glob(text: str) -> bool:
    return bool(set(text) & set("*?["))


def _is_positional(path: Path) -> bool:
    return all(isinstance(step, str | int) for step in path)


def _pointer(path: Path) -> str:
    return "".join(joined("", str(step)) for step in path)


@dataclass
class _Export:
    audit: Audit
    tool: str
    notes: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.refs = [decode(line).ref for line in self.audit._frames.lines.values()]

    def note(self, text: str) -> None:
        self.notes[text] = None

    def entries(self, *, has_managers: bool = False) -> Iterator[tuple[Json, list[Path]]]:
        """The entries that the tool can take, each with its paths."""
        rules = self.audit.rules
        if rules.people:
            self.note(
                f"Not exported: people {to_json(rules.people)}. {self.tool} does not tell people from controllers."
            )
        if rules.subresources == "all":
            self.note(f'Not exported: subresources "all". {self.tool} cannot ignore writes by their subresource.')
        for entry in (*([{"paths": rules.computed_fields}] if rules.computed_fields else []), *rules.ignore):
            if "managers" in entry and (not has_managers or "paths" in entry):
                limit = f"{self.tool} cannot limit a path to the managers {to_json(entry['managers'])}"
                # An accepted finding names its one object, so it is still of use without them.
                if "paths" not in entry or _is_glob(entry.get("name", "*")) or _is_glob(entry.get("kind", "*")):
                    self.note(f"Not exported: {to_json(entry)}. {limit}.")
                    continue
                self.note(
                    f"Wider than the rule for {entry['kind']} {entry['name']}: {limit}, so any writer is ignored."
                )
            paths = [parse_path(text) for text in entry.get("paths", ["."])]
            for path in (path for path in paths if Mark.ORDER in path):
                self.note(f"Not exported: {print_path(path)}. {self.tool} cannot ignore a list's order alone.")
            if paths := [path for path in paths if Mark.ORDER not in path]:
                yield entry, paths

    def matching(self, entry: Json) -> list[Ref]:
        return [ref for ref in self.refs if selects(entry, ref)]

    def by_position(self, entry: Json, paths: list[Path], *, keep_unplaced: bool = False) -> dict[Ref, list[Path]]:
        """Each path as it lies in each object's manifest."""
        found: dict[Ref, dict[Path, None]] = defaultdict(dict)
        unmatched = dict.fromkeys(paths)
        for record, verdict in verdicts(self.audit, map(str, self.matching(entry))) if paths else ():
            node = self.audit.snapshot._schemas.root(record.ref.gvk)
            for path, trail in ((p, f.leaf.trail) for p in paths for f in verdict.findings if f.leaf.trail.under(p)):
                steps = trail.path[: len(path)]
                placed = zip(steps, along(record.declared, node, steps), strict=True)
                if all(value is not None for step, (value, _) in placed if isinstance(step, Element)):
                    found[record.ref][
                        tuple(s if n is None else n for s, n in zip(steps, trail.positions, strict=False))
                    ] = None
                    unmatched.pop(path, None)
        for path in unmatched:
            if keep_unplaced and _is_positional(path):
                found[_ANY_OBJECT][path] = None
                continue
            self.note(
                f"Not exported: {print_path(path)}. {self.tool} needs a position, and no audited manifest has it."
            )
        if any(isinstance(step, int) for paths_of in found.values() for path in paths_of for step in path):
            self.note(_BY_POSITION.format(tool=self.tool))
        return {ref: list(paths_of) for ref, paths_of in found.items()}

    def kinds(self, entry: Json) -> list[Gvk]:
        """The kinds that an entry names, as the server spells them. A group of * is any."""
        if (kind := entry.get("kind", "*")) == "*":
            return [Gvk("*", "", "*")]
        known = {Gvk(ref.gvk.group, "", ref.gvk.kind) for ref in self.matching({"kind": kind})}
        if _is_glob(kind):
            self.note(f"The kind {kind} stands for the kinds that this audit has.")
            return sorted(known)
        name, dot, group = kind.partition(".")
        return sorted(known) or [Gvk(group if dot else "*", "", name)]

    def text(self, body: str) -> str:
        return "".join(f"{comment(note)}\n" for note in self.notes) + body


def _yaml(key: str, items: list[tuple[Json, str | None]], indent: str) -> str:
    lines = [f"{indent}{key}:" + " []" * (not items)]
    for item, reason in items:
        text = yaml.dump([item], Dumper=QuotingDumper, sort_keys=False, width=10**6)
        lines += (indent + line for line in [*([comment(reason)] if reason else []), *text.splitlines()])
    return "\n".join(lines) + "\n"


def _hcl(text: str) -> str:
    return to_json(text).replace("${", "$${").replace("%{", "%%{")


def _terraform(export: _Export) -> str:
    paths_of: dict[Ref, dict[str, None]] = defaultdict(dict)
    for entry, paths in export.entries():
        if () in paths:
            export.note(f"Not exported: {to_json(entry)}. computed_fields cannot name a whole resource.")
        found = export.by_position(entry, [path for path in paths if path], keep_unplaced=entry.keys() == {"paths"})
        for ref, placed in found.items():
            for path in placed:
                *_, node, _ = [None, *(n for _, n in along(None, export.audit.snapshot._schemas.root(ref.gvk), path))]
                is_element = node is not None and isinstance(path[-1], str) and path[-1] not in node.fields
                paths_of[ref][f"{print_path(path[:-1])}[{to_json(path[-1])}]" if is_element else print_path(path)] = (
                    None
                )
    alike = defaultdict(list)
    for ref, texts in paths_of.items():
        alike[tuple(texts)].append(ref)
    blocks = [
        "".join(f"{comment(f'For {ref}')}\n" for ref in refs)
        + f"computed_fields = [\n{''.join(f'  {_hcl(text)},{chr(10)}' for text in texts)}]\n"
        for texts, refs in alike.items()
    ]
    export.note("Setting computed_fields replaces its default, which is metadata.annotations and metadata.labels.")
    export.note(_DROPPED_ELEMENT)
    return export.text("\n" + ("\n".join(blocks) or "# No rule became a computed field.\n"))


def _jq(path: Path) -> str:
    text = ""
    for step in path:
        if isinstance(step, Element):
            # A manifest may leave a port's protocol to its default, and Argo CD filters both sides.
            subjects = (
                "." if not k else '(.protocol // "TCP")' if k == "protocol" else _jq((k,)) for k, _ in step.pairs
            )
            tests = (f"{subject} == {value}" for subject, (_, value) in zip(subjects, step.pairs, strict=True))
            text += f"[]? | select({' and '.join(tests)}) | ."
        elif isinstance(step, str) and re.fullmatch(r"[A-Za-z_]\w*", step, re.ASCII):
            text = f"{text.removesuffix('.')}.{step}"
        else:
            text = (text or ".") + ("[]?" if step is Mark.ANY else f"[{to_json(step)}]")
    return text.removesuffix(" | .")


def _argocd(export: _Export) -> str:
    items: list[tuple[Json, str | None]] = []
    for entry, paths in export.entries(has_managers=True):
        for path in filter(is_list_key, paths):
            export.note(f"Wider than {print_path(path)}: Argo CD cannot ignore an element's key without the element.")
        paths = [path[:-1] if is_list_key(path) else path for path in paths]
        what: Json = {
            "jsonPointers": [_pointer(path) for path in paths if path and _is_positional(path)],
            "jqPathExpressions": [_jq(path) for path in paths if not _is_positional(path)],
        }
        if "paths" not in entry and "managers" in entry:
            seen = export.audit._frames.fields["manager"].cat.categories
            names = [
                [m for m in seen if fnmatchcase(m, glob)] if _is_glob(glob) else [glob] for glob in entry["managers"]
            ]
            what["managedFieldsManagers"] = [name for group in names for name in group]
            if any(map(_is_glob, entry["managers"])):
                export.note(
                    f"Argo CD takes no globs, so {to_json(entry['managers'])} stands for this audit's managers."
                )
        elif () in paths:
            export.note(f"Not exported: {to_json(entry)}. ignoreDifferences cannot name a whole resource.")
        named = {key: entry[key] for key in ("namespace", "name") if entry.get(key, "*") != "*"}
        targets = [(gvk, named) for gvk in export.kinds(entry)]
        if any(map(_is_glob, named.values())):
            export.note(f"Argo CD takes no globs, so {to_json(named)} stands for the objects that this audit has.")
            targets = [(ref.gvk, {"namespace": ref.namespace, "name": ref.name}) for ref in export.matching(entry)]
        for gvk, names_of in targets if any(what.values()) else ():
            selector = {"group": gvk.group, "kind": gvk.kind}
            items.append((selector | {key: v for key, v in (names_of | what).items() if v}, entry.get("reason")))
    export.note(
        "Goes under an Application's spec. A sync leaves these fields alone with RespectIgnoreDifferences=true."
    )
    return export.text(_yaml("ignoreDifferences", items, ""))


def _regex(text: str, *, is_glob: bool = False) -> str:
    """Flux anchors each of a target's regular expressions."""

    def part(found: re.Match[str]) -> str:
        token = found[0]
        if is_glob and (len(token) > 1 or token in "*?"):
            return {"*": ".*", "?": "."}.get(token) or token.replace("[!", "[^", 1)
        return re.sub(r"([^\w:-])", r"\\\1", token, flags=re.ASCII)

    return re.sub(r"\[!?.[^\]]*\]|.", part, text)


def _flux_target(gvk: Gvk, names: dict[str, str]) -> dict[str, Any]:
    # An empty group matches any, so the core group needs an expression.
    target = {"group": None if gvk.group == "*" else _regex(gvk.group) or "^$", "kind": gvk.kind != "*" and gvk.kind}
    target |= names
    found = {key: value for key, value in target.items() if value}
    return {"target": found} if found else {}


def _flux(export: _Export) -> str:
    items: list[tuple[Json, str | None]] = []
    for entry, paths in export.entries():
        names: dict[str, str] = {key: _regex(entry[key], is_glob=True) for key in ("namespace", "name") if key in entry}
        if pointers := [_pointer(path) for path in paths if _is_positional(path)]:
            items += (
                ({"paths": pointers[:], **_flux_target(gvk, names)}, entry.get("reason")) for gvk in export.kinds(entry)
            )
        for ref, placed in export.by_position(entry, [path for path in paths if not _is_positional(path)]).items():
            target = _flux_target(ref.gvk, {"namespace": _regex(ref.namespace), "name": _regex(ref.name)})
            items.append(({"paths": list(map(_pointer, placed)), **target}, entry.get("reason")))
    export.note("Goes under a HelmRelease's spec, where driftDetection.mode is warn or enabled.")
    return export.text("driftDetection:\n" + _yaml("ignore", items, "  "))


def export_rules(audit: Audit, tool: str) -> str:
    writers = {"terraform": ("Terraform", _terraform), "argocd": ("Argo CD", _argocd), "flux": ("Flux", _flux)}
    if tool not in writers:
        raise KdriftError(f"Rules can be exported for 'terraform', 'argocd' or 'flux', not for {tool!r}.")
    name, write = writers[tool]
    return write(_Export(audit, name))
