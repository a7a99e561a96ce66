"""Builders of objects, readers of audits, and `Space`: a namespace on a real server with a folder for its files."""

import contextlib
import copy
import dataclasses
import functools
import io
import json
import os
import re
import subprocess
import tempfile
import textwrap
import zipfile
from pathlib import Path

import pandas as pd
import yaml

import kdrift_nb as kd
from kdrift_nb.cli import main
from kdrift_nb.sandbox.control_plane import Sandbox, wait_for
from kdrift_nb.snapshot.codec import decode, encode
from kdrift_nb.widgets.parts import Table
from tests.direct import Direct

FRAMES = ("resources", "fields", "drift", "replacements", "warnings", "schemas")
APPLY = "kubectl apply --server-side --field-manager=ci -f"
CLIENT_SIDE = "kubectl apply -f"
POD = "spec.template.spec"
MAIN = f'{POD}.containers[name="main"]'
CONTAINER = "/spec/template/spec/containers/0"  # MAIN as a JSON pointer.
_PLAIN_APPLY = re.compile(
    r"kubectl apply --server-side (?P<force>--force-conflicts )?--field-manager=(?P<manager>(?!kubectl)\S+) -f"
)
_PLAIN_TARGET = re.compile(r"(?P<kind>[\w.-]+)/(?P<name>[\w.:-]+)(?: --subresource=(?P<subresource>status))?")
_SYNCED = {"html", "clipboard", "page", "value", "description", "_options_labels"}  # The traits of a widget with text.


def merged(base, over):
    """A copy of `base` with `over` laid on it. Maps are merged, and any other value is replaced."""
    if not isinstance(base, dict) or not isinstance(over, dict):
        return copy.deepcopy(over)
    result = copy.deepcopy(base)
    for key, value in over.items():
        result[key] = merged(base.get(key), value)
    return result


def obj(kind, name="it", api="v1", **body):
    return merged({"apiVersion": api, "kind": kind, "metadata": {"name": name}}, body)


def config_map(name="it", **data):
    return obj("ConfigMap", name, data=data)


def template(container=None, **pod):
    containers = [{"name": "main", "image": "app:1"} | (container or {})]
    return {"metadata": {"labels": {"app": "it"}}, "spec": {"containers": containers, **pod}}


def workload(kind="Deployment", name="it", container=None, pod=None, **spec):
    spec = {"selector": {"matchLabels": {"app": "it"}}, "template": template(container, **(pod or {})), **spec}
    return obj(kind, name, "apps/v1", spec=spec)


def job(container=None, **spec):
    return obj("Job", api="batch/v1", spec={"template": template(container, restartPolicy="Never"), **spec})


def service(name="it", **spec):
    return obj("Service", name, spec={"selector": {"app": "it"}, "ports": [{"port": 80}], **spec})


def crd(group, properties, **overrides):
    """Defines the kind Gizmo, whose spec has these properties."""
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Gizmo", "plural": "gizmos"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        **overrides,
    }
    return obj("CustomResourceDefinition", f"gizmos.{group}", "apiextensions.k8s.io/v1", spec=spec)


def gizmo(name="it", **spec):
    """An object of the custom kind that `Space.install` defines."""
    return obj("Gizmo", name, "$NS.test.example/v1", spec=spec)


def forget_the_users_project(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("KDRIFT_", "KUBERNETES_SERVICE_HOST"))]:
        monkeypatch.delenv(name)


def loaded(source):
    """What a source of files yields, with no cluster. `kd.collect` would connect to one first."""
    return source.load(None)


def records(frame):
    """A dict for each row, with the named levels of the index, and None for NA."""
    if any(frame.index.names):
        frame = frame.reset_index()
    rows = frame.astype(object).to_dict("records")
    return [{column: None if pd.isna(value) else value for column, value in row.items()} for row in rows]


def drift(audit, *columns):
    """Maps each drifted path to its value in one column, or to a tuple of its values in several."""
    found = {}
    for row in records(audit.drift):
        values = tuple(row[column] for column in columns)
        found[row["path"]] = values[0] if len(columns) == 1 else values
    return found


def row(audit, path):
    [found] = [row for row in records(audit.fields) if row["path"] == path]
    return found


def verdicts(audit):
    return {row["name"]: (row["status"], row["action"]) for row in records(audit.resources)}


def warned(audit, code):
    return [row for row in records(audit.warnings) if row["code"] == code]


def frames_of(audit):
    return {name: records(getattr(audit, name)) for name in FRAMES}


def everything_shown(audit, folder):
    """Every frame, view, message, script and file that an audit can give, in Python and from the command."""
    return "\n".join(text for texts in outputs_of(audit, folder).values() for text in texts)


def outputs_of(audit, folder):
    """The texts of each public output, by its name. test_everything_shown.py fails if an output is not here."""
    folder = Path(tempfile.mkdtemp(prefix=".shown-", dir=folder))
    snapshot, saved, rules = audit.snapshot, folder / "shown.kdrift", audit.suggest_rules(pin=True)
    snapshot.save(saved)
    with zipfile.ZipFile(saved) as archive:
        stored = [archive.read(name).decode() for name in archive.namelist()]
    rules.to_file(folder / "suggested.yaml")
    accepting = snapshot.audit(audit.rules + rules)
    # Against a snapshot in which every value is another, each live value is a difference.
    other = _with_other_live_values(snapshot)
    other.save(folder / "other.kdrift")
    frames = ("inventory", *FRAMES)
    plain = (
        "to_html",
        "to_text",
        "exit_code",
        "to_markdown",
        "to_json",
        "to_junit",
        "to_sarif",
        "report",
        "revert_script",
        "select",
    )
    outputs = {
        **{f"Audit.{name}": [getattr(audit, name)] for name in (*frames, "status", "rules", "snapshot")},
        **{f"Audit.{name}": [getattr(audit, name)()] for name in plain},
        **{f"Audit.{name}": [getattr(audit, name).to_csv()] for name in ("applications", "containers", "permissions")},
        "Audit.to_text": [audit.to_text(), audit.to_text(all_rows=True)],
        "amounts": [kd.amounts(audit.fields["live"]).to_csv()],
        "Audit": [audit],
        "Audit.schema_fields": [audit.schema_fields.to_csv()],
        "Audit.focused": [audit.focused(since="1h").to_text()],
        "Audit.check": [_or_its_error(audit.check)],
        "Audit.diff": [audit.diff(key, yaml=as_yaml) for key in audit.resources.index for as_yaml in (False, True)],
        "Audit.explore": _explored(audit),
        "Audit.export_rules": [accepting.export_rules(tool) for tool in ("terraform", "argocd", "flux")],
        "Audit.resources_map": [audit.resources_map("live"), audit.resources_map("dry_run")],
        "Audit.suggest_rules": [audit.suggest_rules(), rules],
        "Rules.ignore": [rules.ignore],
        "Rules.to_file": [(folder / "suggested.yaml").read_text()],
        "Snapshot": [snapshot],
        "Snapshot.save": stored,
        "changes": [kd.changes(other.audit(), audit), kd.changes(audit, accepting)],
        "compare": [_or_its_error(lambda: kd.compare(other, snapshot))],
        "table": [kd.table(audit.fields), kd.table(audit.drift)],
        "timeline": [kd.timeline([audit, accepting])],
        **_command_outputs(folder, saved, folder / "other.kdrift"),
    }
    return {name: [text for value in values for text in _texts(value)] for name, values in outputs.items()}


def _texts(value):
    """What a notebook shows of a value, and all that a frame holds."""
    if isinstance(value, str):
        return [str(value)]
    whole = [str(records(value))] if isinstance(value, pd.DataFrame) else []
    return [*whole, repr(value), getattr(value, "_repr_html_", str)() or ""]


def _or_its_error(call):
    try:
        return call()
    except (kd.KdriftError, kd.DriftError) as error:
        return str(error)


def _with_other_live_values(snapshot):
    def emptied(line):
        record = decode(line)
        return encode(record.replaced(live=record.live and {"metadata": {"name": record.ref.name}}))

    lines = tuple(map(emptied, snapshot.contents.lines))
    return dataclasses.replace(snapshot, contents=dataclasses.replace(snapshot.contents, lines=lines))


def _explored(audit):
    """What the explorer sends to the browser, on each tab and for each row of a table's first page."""

    def below(widget):
        yield widget
        for child in getattr(widget, "children", ()):
            yield from below(child)

    def states():
        return [str(widget.get_state(_SYNCED & set(widget.keys))) for widget in below(explorer)]

    explorer = audit.explore()
    sent = [repr(explorer), str(explorer._repr_mimebundle_())]
    tabs = explorer.children[1]
    for position, page in enumerate(tabs.children):
        tabs.selected_index = position
        sent += states()
        for table in [widget for widget in below(page) if isinstance(widget, Table)]:
            for number in range(min(len(table.page["rows"]), len(audit.resources))):
                table.choose(number)
                sent += states()
    return list(dict.fromkeys(sent))


def _command_outputs(folder, saved, other):
    """Each subcommand's stdout, stderr and files."""

    def run(*arguments):
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            main(list(map(str, arguments)))
        assert "unexpected" not in printed.getvalue().partition("kdrift-nb: ")[2][:10], printed.getvalue()
        return printed.getvalue()

    page, compared, accepted, no_rules = (folder / name for name in ("a.html", "c.html", "rules.yaml", "none.yaml"))
    kd.Rules().to_file(no_rules)
    outputs = {}
    for form in ("table", "json", "markdown", "junit", "sarif"):
        outputs[f"kdrift-nb audit -o {form}"] = [run("audit", "--snapshot", saved, "-o", form)]
    for form in ("table", "json"):
        outputs[f"kdrift-nb changes -o {form}"] = [run("changes", other, saved, "--rules", no_rules, "-o", form)]
        outputs[f"kdrift-nb compare -o {form}"] = [run("compare", other, saved, "--html", compared, "-o", form)]
    outputs["kdrift-nb audit"] = [run("audit", "--snapshot", saved, "--html", page, "--debug")]
    outputs["kdrift-nb accept"] = [run("accept", "--snapshot", saved, "--reason", "seen", "--rules", accepted)]
    for name, file in (("audit", page), ("compare", compared), ("accept", accepted)):
        outputs.setdefault(f"kdrift-nb {name}", []).append(file.read_text() if file.exists() else "")
    outputs["kdrift-nb changes"] = outputs["kdrift-nb changes -o table"]
    return outputs


class LoggedSandbox(Sandbox):
    """Logs the requests of every user but the administrator, whom only set-up uses."""

    def __init__(self, **options):
        rules = [
            {"level": "None", "users": ["system:apiserver", "admin"]},
            {"level": "Metadata", "userGroups": ["system:authenticated"]},
        ]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}
        super().__init__(**options, audit_policy=policy)

    def __enter__(self):
        super().__enter__()
        self.audit_log.touch()  # An old server makes the file only for its first entry.
        return self


_direct_for = functools.cache(Direct)


class Space:
    """A new namespace, and a folder in which scripts run as the administrator."""

    def __init__(self, sandbox, name, folder):
        self.sandbox = sandbox
        self.name = name
        self.folder = folder
        self.group = f"{name}.test.example"
        self._configs = 0
        self.direct = _direct_for(sandbox)
        self._log = sandbox.audit_log
        self.forget_requests()
        sandbox.request("POST", "/api/v1/namespaces", obj("Namespace", name))
        self.env = sandbox.environment() | {"KUBECONFIG": str(self.kubeconfig("admin")), "NS": name}
        self.env["HELM_CACHE_HOME"] = str(folder / ".helm")

    def enter(self, monkeypatch):
        """Makes this folder the working folder, and this namespace the one that audits see."""
        monkeypatch.chdir(self.folder)
        monkeypatch.setenv("KUBECONFIG", str(self.kubeconfig("auditor")))
        monkeypatch.setenv("HELM_CACHE_HOME", self.env["HELM_CACHE_HOME"])
        monkeypatch.setenv("PATH", self.sandbox.environment()["PATH"])

    def kubeconfig(self, user, cluster=None, credentials=None):
        config = self.sandbox.config(user, self.name)
        if cluster is not None:
            config["clusters"][0]["cluster"] = cluster
        if credentials is not None:
            config["users"][0]["user"] = credentials
        self._configs += 1
        path = self.folder / f".kubeconfig-{self._configs}"
        path.write_text(json.dumps(config))
        return path

    def sh(self, script, check=True):
        """Returns the output of a script that must succeed. With check=False, returns the finished process."""
        command = ["bash", "-euo", "pipefail", "-c", textwrap.dedent(script)]
        done = subprocess.run(command, cwd=self.folder, env=self.env, text=True, capture_output=True, timeout=200)
        if not check:
            return done
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def write(self, name, content):
        """Writes text as it is, and a list as JSON documents. $NS stands for the namespace."""
        text = textwrap.dedent(content) if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text.replace("$NS", self.name), encoding="utf-8")

    def declare(self, *objects):
        self.write("app.json", objects)

    def deploy(self, *objects, how=APPLY):
        self.declare(*objects)
        self.send("app.json", objects, how)

    def provide(self, *objects):
        """Applies objects that are not audited."""
        self.write("other.json", objects)
        self.send("other.json", objects, APPLY)

    def send(self, file, objects, how):
        """Runs the command `how` on the file of these objects. A plain server-side apply needs no kubectl."""
        plain, objects = _PLAIN_APPLY.fullmatch(how), self._in_here(objects)
        if not plain or any(self.direct.needs_kubectl(body, self.name) for body in objects):
            self.sh(f"{how} {file}")
            return
        for body in objects:
            self.direct.apply(body, self.name, plain["manager"], force=bool(plain["force"]))

    def _in_here(self, value):
        return json.loads(json.dumps(value).replace("$NS", self.name))

    def patch(self, target, patch, manager="kubectl-patch"):
        if plain := _PLAIN_TARGET.fullmatch(self._in_here(target)):
            self.direct.patch(
                plain["kind"], plain["name"], self.name, self._in_here(patch), manager, plain["subresource"]
            )
            return
        self.write("patch.json", [patch])
        kind = "json" if isinstance(patch, list) else "merge"
        self.sh(f"kubectl patch {target} --type={kind} --field-manager={manager} --patch-file=patch.json")

    def install(self, properties):
        """Defines the kind Gizmo in this space's own API group. Returns a function that builds such objects."""
        self.provide(crd(self.group, properties))
        wait_for(lambda: self.direct.serves(f"{self.group}/v1", "Gizmo"), "the kind Gizmo")
        return lambda name="it", **spec: obj("Gizmo", name, f"{self.group}/v1", spec=spec)

    def wait(self, script):
        wait_for(lambda: self.sh(script, check=False).returncode == 0, script)

    def allow(self, verbs, resources):
        """Returns the kubeconfig of a user who has only these permissions. Both arguments are comma-separated."""
        self.sh(f"""
            kubectl create role some --verb={verbs} --resource={resources}
            kubectl create rolebinding some --role=some --user=viewer""")
        first_verb = verbs.split(",")[0]
        first_resource = resources.split(",")[0]
        self.wait(f"kubectl auth can-i {first_verb} {first_resource} --as=viewer")
        return self.kubeconfig("viewer")

    def policy(self, resource, expression, **validation):
        """Adds an admission policy for this namespace, and returns once it is in force.

        The policy also refuses a ConfigMap named canary, which shows when the server has begun to enforce it.
        """
        api = "admissionregistration.k8s.io/v1"
        rule = {
            "apiGroups": ["*"],
            "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": [resource, "configmaps"],
        }
        canary = "object.metadata.name == 'canary'"
        checks = [{"expression": f"!({canary})"}, {"expression": f"{canary} || ({expression})", **validation}]
        here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}}}
        binding = {"policyName": self.name, "validationActions": ["Deny"], "matchResources": here}
        policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": checks}
        self.provide(
            obj("ValidatingAdmissionPolicy", self.name, api, spec=policy),
            obj("ValidatingAdmissionPolicyBinding", self.name, api, spec=binding),
        )
        self.wait("! kubectl create configmap canary --dry-run=server")

    def chart(self, folder, templates, values=None):
        self.write(f"{folder}/Chart.yaml", "{apiVersion: v2, name: demo, version: 0.1.0}")
        self.write(f"{folder}/values.yaml", yaml.safe_dump(values or {}))
        self.write(f"{folder}/templates/all.yaml", "\n---\n".join(map(json.dumps, templates)))

    def audit(self, rules=None, manager=None, **options):
        return kd.collect(kd.manifests(self.folder / "app.json", field_manager=manager), **options).audit(rules)

    def forget_requests(self):
        self._start = self._log.stat().st_size if self._log.exists() else 0

    def requests(self):
        """The verb and URL of each request since `forget_requests`, from the server's own log."""
        assert isinstance(self.sandbox, LoggedSandbox), "With no log, any check of the requests would pass."
        with self._log.open("rb") as log:
            log.seek(self._start)
            lines = log.read().splitlines()
        return [f"{event['verb']} {event['requestURI']}" for event in map(json.loads, lines)]

    def assert_nothing_was_written(self):
        """Audits may send only reads, dry-runs and questions about their own permissions, and never a delete."""
        others = [line for line in self.requests() if not line.startswith(("get ", "list "))]
        assert [line for line in others if "/selfsubject" not in line and "dryRun=All" not in line] == []
        assert [line for line in others if line.startswith("delete")] == []
