"""The commands of docs/tutorial.md and docs/drift.md, as they are written, and the tutorial's RBAC manifests."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

import kdrift_nb as kd
from tests.harness import APPLY, obj, service, verdicts, workload
from tests.manual import ROOT, assert_shows, blocks, commands

TUTORIAL, DRIFT = ROOT / "docs/tutorial.md", ROOT / "docs/drift.md"
_, _, GATE, AUDITOR = blocks(TUTORIAL, "sh")


def as_a_reader(space):
    space.env |= {"CLONE": str(ROOT), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{space.env['PATH']}"}


def follow(space, steps):
    """The space's namespace stands for `shop`, in all but the demo."""
    for command, shown in steps:
        printed = space.sh(f"set +e; {command}", check=False).stdout
        assert_shows(shown, printed.replace(f"/{space.name}/", "/shop/"))


@pytest.fixture(scope="module")
def reader(shared_space):
    """A repository whose owner has followed the tutorial to its end."""
    with shared_space() as space:
        config = space.sandbox.config("admin", space.name)
        Path(space.env["KUBECONFIG"]).write_text(json.dumps(config).replace('"sandbox"', '"prod"'))
        as_a_reader(space)
        web = workload(name="web", container={"name": "web", "image": "shop/web:2.4.0"})
        space.write("deploy/app.json", [web, service("web"), obj("Secret", "key", stringData={"a": "b"})])
        space.sh(f"{APPLY} deploy/; kubectl set image deployment/web web=shop/web:2.4.1-hotfix")
        *with_ones_own_context, with_the_account = commands(TUTORIAL)
        follow(space, with_ones_own_context)
        space.sh(f'mkdir docs && cp -r "$CLONE/docs/rbac" docs && sed -i s/shop/{space.name}/ docs/rbac/dry-run.yaml')
        space.sh(f"CLONE=.; {AUDITOR.replace('shop', space.name)}")
        refusal = "kubectl --context prod-audit create configmap probe-$RANDOM 2>&1 || true"
        space.wait(f"({refusal}) | grep 'may only send dry-runs'")
        space.forget_requests()
        follow(space, [with_the_account])
        yield space
        space.sh("kubectl delete -f docs/rbac/dry-run.yaml")


@pytest.fixture(scope="module")
def read_only(reader):
    reader.sh("""
        kubectl config set-credentials reader --token "$(kubectl create token kdrift-read-only)"
        kubectl config set-context read-only --cluster prod --user reader --namespace $NS""")
    return "read-only"


def audit_as(space, context, source, **options):
    return kd.collect(source, context=context, kubeconfig=space.env["KUBECONFIG"], **options).audit()


def test_the_three_examples_of_drift(space):
    as_a_reader(space)
    space.write("web.yaml", blocks(DRIFT, "yaml")[0])
    follow(space, commands(DRIFT))


def test_the_gate_passes_and_then_fails_on_a_hand_edit(reader):
    gate = f"KDRIFT_CONTEXT=prod-audit {GATE}"
    assert "4 passed" in reader.sh(gate)
    reader.sh("kubectl label service/web edited=by-hand")
    failed = reader.sh(gate, check=False)
    reader.sh("kubectl label service/web edited-")
    assert (failed.returncode, "metadata.labels.edited" in failed.stdout) == (1, True)


def test_with_the_inventory_role_an_auditor_lists_everything(reader, read_only):
    manifest = (ROOT / "docs/rbac/inventory.yaml").read_text().replace("namespace: shop", "namespace: $NS")
    reader.write("inventory.yaml", manifest)
    reader.sh("kubectl apply -f inventory.yaml")
    reader.wait(f"kubectl --context {read_only} auth can-i list nodes")
    audit = audit_as(reader, read_only, kd.inventory(all_namespaces=True))
    reader.sh("kubectl delete -f inventory.yaml")
    assert audit.status == "drifted"


def test_the_read_only_auditor_compares_everything_locally(reader, read_only):
    resources = audit_as(reader, read_only, kd.manifests(reader.folder / "deploy")).resources
    assert (list(resources["status"]), set(resources["basis"])) == (["drifted", "in-sync", "in-sync"], {"local"})


def test_the_dry_run_auditor_gets_a_second_look(reader):
    source = kd.manifests(reader.folder / "deploy")
    first = audit_as(reader, "prod-audit", source)
    second = audit_as(reader, "prod-audit", source, previous=first)
    assert set(second.resources["basis"]) == {"reused"}
    assert second.drift.equals(first.drift)


def test_the_dry_run_auditor_has_a_replacement_proven_by_the_server(reader):
    changed = workload(
        name="web", selector={"matchLabels": {"app": "it"}, "matchExpressions": [{"key": "app", "operator": "Exists"}]}
    )
    audit = audit_as(reader, "prod-audit", kd.objects(changed, field_manager="ci"))
    assert verdicts(audit) == {"web": ("drifted", "replace")}
    assert set(audit.replacements["evidence"]) == {"server"}


@pytest.mark.parametrize("context", ["prod-audit", "read-only"])
@pytest.mark.parametrize(
    "command", ["label deploy/web a=b", "scale deploy/web --replicas=2", "create configmap new", "delete service/web"]
)
def test_no_auditor_can_write(reader, read_only, context, command):
    refused = reader.sh(f"kubectl --context {context} {command}", check=False)
    reader.forget_requests()
    assert re.search("(?i)forbidden|may only send dry-runs", refused.stderr)


@pytest.mark.parametrize("context", ["prod-audit", "read-only"])
@pytest.mark.parametrize("what", ["get pods --subresource=exec", "create serviceaccounts --subresource=token"])
def test_no_auditor_gets_a_shell_or_a_token(reader, read_only, context, what):
    assert reader.sh(f"kubectl --context {context} auth can-i {what}", check=False).stdout.startswith("no")
