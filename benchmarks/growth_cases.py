"""The rows of the growth table. Each function prepares its input at a size, and returns the work to time."""

import base64
import contextlib
import dataclasses
import json
import random
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import kdrift_nb as kd
from kdrift_nb.collection.observe import Observed
from kdrift_nb.collection.redact import Unredacted, redacted_contents
from kdrift_nb.collection.targets import Plan, Target
from kdrift_nb.model.keys import RBAC
from kdrift_nb.model.records import DeploySettings, LiveMetadata, Location, Manager, Record, SourceKind
from kdrift_nb.model.values import dig, members
from kdrift_nb.redaction.digests import Digester
from kdrift_nb.redaction.search import Finder
from kdrift_nb.rules.ruleset import as_yaml
from kdrift_nb.sources.base import ref_of
from tests.harness import MAIN, config_map, crd, merged, obj, workload

CASES = []
SCHEMAS = kd.demo().contents.schemas
LOGGED_AT = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
_LINES = random.Random(0)
_folder = tempfile.TemporaryDirectory()


def case(words, size):
    return lambda prepare: CASES.append((words, size, prepare)) or prepare


def held(value):
    """As fieldsV1."""
    if isinstance(value, dict):
        return {f"f:{key}": held(item) for key, item in value.items()}
    return {f'k:{{"name":"{item["name"]}"}}': held(item) for _, item in members(value) if dig(item, "name")}


def record(declared, live=None, namespace="shop", **more):
    """Every field is held by kubectl-edit."""
    declared, live = (merged(body, {"metadata": {"namespace": namespace}}) for body in (declared, live or declared))
    metadata = LiveMetadata((Manager.of({"manager": "kubectl-edit", "fieldsV1": held(live)}),))
    more = {"location": Location(SourceKind.OTHER, "generated"), "metadata": metadata} | more
    return Record(ref_of(declared), declared=declared, live=live, **more)


def snapshot(records, secrets=()):
    """What collection makes of these records."""
    records = sorted(records, key=lambda one: str(one.ref))
    plan = Plan([], [], secrets, Finder())
    observed = [Unredacted.of(Observed(one), Target(one), SCHEMAS, (), plan.found_secrets) for one in records]
    contents = redacted_contents(observed, plan, SCHEMAS, (), Digester(None))
    return kd.Snapshot("generated", "v1.34.0", datetime.now(UTC), contents)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def pem(label, rng):
    """Certificates of one authority share their first and middle lines, as all PEM texts share their last."""
    lines = [
        base64.b64encode(random.Random(n).randbytes(48) if n % 3 == 0 else rng.randbytes(48)).decode()
        for n in range(19)
    ]
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----\n"])


def edited_maps(size):
    return [record(config_map(f"map-{n}", a="1"), config_map(f"map-{n}", a="2")) for n in range(size)]


def with_variables(size, value):
    return workload(container={"env": [{"name": f"V{n}", "value": value} for n in range(size)]})


def accepted(records):
    found = snapshot(records)
    return found.audit(found.audit().suggest_rules())


@case("{} TLS Secrets and as many CA ConfigMaps", 100)
def certificates(size):
    rng, records = random.Random(1), []
    for n in range(size):
        certificate, key = pem("CERTIFICATE", rng), pem("PRIVATE KEY", random.Random(-n))
        records.append(
            record(obj("Secret", f"tls-{n}", data={"tls.crt": encoded(certificate), "tls.key": encoded(key)}))
        )
        records.append(record(config_map(f"ca-{n}", ca=pem("CERTIFICATE", rng))))
    return lambda: snapshot(records)


@case("{} objects and as many ten-character secrets", 100)
def short_secrets(size):
    records = [record(workload(name=f"web-{n}")) for n in range(size)]
    secrets = [random.Random(n).randbytes(5).hex() for n in range(size)]
    return lambda: snapshot(records, secrets)


@case("`changes`, on one Secret with {} drifted keys", 50)
def changed_secret(size):
    def secret(word):
        return obj("Secret", data={f"key{n}": encoded(f"{word}-{n}") for n in range(size)})

    before, after = (snapshot([record(secret("declared"), secret(word))]).audit() for word in ("one", "two"))
    return lambda: kd.changes(before, after)


for tool in ("terraform", "argocd", "flux"):

    @case(f"the {tool} export of {{}} variables", 100)
    def exported_variables(size, tool=tool):
        entries = [
            {"kind": "Deployment", "name": "it", "paths": [f'{MAIN}.env[name="V{n}"].value']} for n in range(size)
        ]
        audit = snapshot([record(with_variables(size, "a"), with_variables(size, "b"))]).audit(kd.Rules(ignore=entries))
        return lambda: audit.export_rules(tool)


for what, live in (("changed", 1), ("removed", 0), ("added", 2)):

    @case(f"the revert script for {{}} {what} variables", 100)
    def reverted_variables(size, live=live):
        edited = with_variables(size * live + 1, "b" if live == 1 else "a")
        return snapshot([record(with_variables(size + 1, "a"), edited)]).audit().revert_script


@case("a rules file of {} entries that ends in a typo", 50)
def typo(size):
    file = Path(_folder.name, "rules.yaml")
    file.write_text(
        as_yaml({"ignore": [{"name": f"it-{n}", "paths": ["data.a"]} for n in range(size)] + [{"nmae": "it"}]})
    )

    def read():
        with contextlib.suppress(kd.KdriftError):
            kd.Rules.from_file(file)

    return read


@case("all three exports of {} rules", 50)
def exported_rules(size):
    audit = accepted(edited_maps(size))
    return lambda: [audit.export_rules(tool) for tool in ("terraform", "argocd", "flux")]


@case("rules for one name in {} namespaces", 50)
def one_name(size):
    found = snapshot(record(config_map(a="1"), config_map(a="2"), f"team-{n}") for n in range(size))
    rules = kd.Rules(ignore=[{"name": "it", "namespace": f"team-{n}", "paths": ["data.a"]} for n in range(size)])
    return lambda: found.audit(rules)


@case("suggesting and applying rules for {} variables", 100)
def accepted_variables(size):
    return lambda: accepted([record(with_variables(size, "a"), with_variables(size, "b"))])


@case("every report of {} drifted objects", 100)
def reports(size):
    audit = snapshot(edited_maps(size)).audit()
    return lambda: [audit.to_html(), audit.to_markdown(), audit.to_json(), audit.to_junit(), audit.to_sarif()]


@case("every report of one object with {} drifted variables", 100)
def reports_of_one(size):
    audit = snapshot([record(with_variables(size, "a"), with_variables(size, "b"))]).audit()
    return lambda: [audit.to_html(), audit.to_markdown(), audit.to_json(), audit.to_junit(), audit.to_sarif()]


@case("a gate with a baseline, on {} drifted objects", 100)
def baseline(size):
    before, after = snapshot(edited_maps(size)), snapshot(edited_maps(size)).audit()
    return lambda: after.check(fail_on="new", baseline=before)


@case("`compare`, on {} objects", 100)
def compared(size):
    left, right = snapshot(edited_maps(size)), snapshot(record(config_map(f"map-{n}", a="3")) for n in range(size))
    return lambda: kd.compare(left, right)


@case("an inventory of {} objects, each with an owner", 200)
def inventory(size):
    demo = kd.demo("inventory")
    item = next(one for one in demo.contents.inventory.items if one.owner)
    items = sorted(
        (item.replaced(ref=item.ref._replace(name=f"it-{n}")) for n in range(size)), key=lambda one: str(one.ref)
    )
    contents = dataclasses.replace(
        snapshot([]).contents, inventory=demo.contents.inventory._replace(items=tuple(items))
    )
    return dataclasses.replace(snapshot([]), contents=contents).audit


def audit_log(writes):
    """Each is the name of a ConfigMap, and more of its event. They come a microsecond apart, by three users."""
    file, lines = Path(_folder.name, "audit.log"), []
    for number, (name, more) in enumerate(writes):
        time = f"{LOGGED_AT}.{number:06}Z"
        event = {"kind": "Event", "stage": "ResponseComplete", "verb": "patch", "auditID": str(number)}
        event |= {"user": {"username": f"shift-{number % 3}"}, "userAgent": "kubectl", "requestURI": "/"}
        event |= {"responseStatus": {"code": 200}, "stageTimestamp": time, "requestReceivedTimestamp": time}
        target = {"resource": "configmaps", "namespace": "shop", "name": name, "apiVersion": "v1"}
        lines.append(json.dumps(event | {"objectRef": target} | more))
    file.write_text("\n".join(lines))
    return file


@case("an audit log of {} writes to as many drifted objects", 100)
def logged(size):
    found, file = snapshot(edited_maps(size)), audit_log((f"map-{n}", {}) for n in range(size))
    return lambda: found.audit(log=kd.audit_log(file))


@case("an audit log of {} writes to one object, each of which changes or removes a field", 300)
def busy_object(size):
    edits = {f"key{n}": "2" if n % 2 else None for n in range(size)}
    live = config_map(**{key: value for key, value in edits.items() if value})
    found = snapshot([record(config_map(**dict.fromkeys(edits, "1")), live)])
    bodies = ({"data": {key: value}} for key, value in edits.items())
    uris = (f"/?fieldManager=kubectl-{'edit' if value else 'patch'}" for value in edits.values())
    file = audit_log(("it", {"requestObject": body, "requestURI": uri}) for body, uri in zip(bodies, uris, strict=True))

    def work():
        assert found.audit(log=kd.audit_log(file)).drift["user"].notna().all()

    return work


@case("{} rules with globs, and as many drifted objects", 200)
def globs(size):
    found = snapshot(edited_maps(size))
    rules = kd.Rules(ignore=[{"name": f"*p-{n}", "namespace": "sh*", "paths": ["data.a"]} for n in range(size)])
    return lambda: found.audit(rules)


@case("{} rules for a path in any object, and as many drifted objects", 200)
def path_globs(size):
    found = snapshot(edited_maps(size))
    rules = kd.Rules(ignore=[{"kind": "Config*", "paths": [f"**.key{n}"]} for n in range(size)])
    return lambda: found.audit(rules)


@case("a Secret of {:,} lines, and a ConfigMap as long", 10_000)
def secret_lines(size):
    """Each run has new lines. The search for secrets would remember those of the smaller size from the run before."""
    secret, other = ("\n".join(_LINES.randbytes(16).hex() for _ in range(size)) for _ in range(2))
    records = [record(obj("Secret", data={"it": encoded(secret)})), record(config_map(it=other))]
    return lambda: snapshot(records)


@case("`fields` and `containers` of {} Deployments", 100)
def lazy_frames(size):
    audit = snapshot(record(workload(name=f"web-{n}")) for n in range(size)).audit()
    return lambda: (audit.fields, audit.containers)


@case("`permissions` and the summary of {} roles that gain a right, each with a binding", 100)
def rights(size):
    def role(name, *verbs):
        return obj("Role", name, f"{RBAC}/v1", rules=[{"apiGroups": [""], "resources": ["pods"], "verbs": [*verbs]}])

    records = []
    for name in (f"role-{n}" for n in range(size)):
        bound = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": name}]}
        records += [record(role(name, "get", "list"), role(name, "get"))]
        records += [record(obj("RoleBinding", name, f"{RBAC}/v1", **bound))]
    audit = snapshot(records).audit()
    return lambda: (audit.permissions, audit.to_text())


@case("the summary of a CRD with {} new descriptions and as many new fields", 300)
def definition(size):
    def with_fields(description, count):
        return crd("bench.example", {f"f{n}": {"type": "string", "description": description} for n in range(count)})

    found = snapshot([record(with_fields("new", 2 * size), with_fields("old", size), "")])
    return lambda: [(audit := found.audit()).to_text(), audit.to_markdown()]


@case("{} applications with ignore settings, in every report", 100)
def applications(size):
    deploy = DeploySettings(tool="argocd", computed_selections=("/data/b", '.data[] | select(. == "x")'))
    records = [
        one.replaced(location=Location(SourceKind.APPLICATION, f"Application argocd/app-{n}"), deploy=deploy)
        for n, one in enumerate(edited_maps(size))
    ]
    found = snapshot(records)
    return lambda: [(audit := found.audit()).to_html(), audit.to_markdown(), repr(audit)]


@case("one more rule, on an audit of {} objects", 500)
def one_more_rule(size):
    audit = snapshot(edited_maps(size)).audit()
    return lambda: audit.snapshot.audit(kd.Rules(ignore=[{"name": "map-1"}]))
