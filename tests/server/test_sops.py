"""Files that SOPS has encrypted, of objects that were decrypted before they were applied."""

import pytest

from tests.harness import (
    APPLY,
    CLIENT_SIDE,
    MAIN,
    config_map,
    drift,
    everything_shown,
    obj,
    row,
    verdicts,
    warned,
    workload,
)

CIPHER = "ENC[AES256_GCM,data:bWFkZQ==,iv:aXY=,tag:dGFn,type:str]"
SOPS = {"sops": {"mac": CIPHER, "version": "3.9.0"}}


@pytest.mark.parametrize("how", [APPLY, CLIENT_SIDE])
@pytest.mark.parametrize("compare", ["server", "local"])
def test_encrypted_values_are_ignored_and_hidden(space, how, compare):
    secret = obj("Secret", type="kubernetes.io/basic-auth", immutable=True)
    space.deploy(
        secret | {"stringData": {"password": "hush-1"}},
        workload(container={"env": [{"name": "A", "value": "hush-2"}], "args": ["hush-3"]}),
        how=how,
    )
    space.declare(
        secret | {"stringData": {"password": CIPHER}} | SOPS,
        workload(container={"env": [{"name": CIPHER, "value": CIPHER}], "args": [CIPHER]}) | SOPS,
    )
    audit = space.audit(compare=compare)
    assert audit.resources[["status", "action"]].to_numpy().tolist() == [["in-sync", "none"]] * 2
    assert {row(audit, path)["ignored_as"] for path in ("data.password", f"{MAIN}.args[0]")} == {"encrypted"}
    assert audit.warnings["code"].tolist() == ["not-compared"] * 2
    assert "hush" not in everything_shown(audit, space.folder)


def test_keys_and_clear_values_are_compared(space):
    space.deploy(config_map(kept="x", clear="1", added="x"), how=CLIENT_SIDE)
    space.declare(config_map(kept=CIPHER, clear="2", absent=CIPHER) | SOPS)
    audit = space.audit()
    assert drift(audit, "change") == {"data.clear": "changed", "data.absent": "missing", "data.added": "extra"}
    assert not warned(audit, "not-reverted")


def test_an_absent_object_is_missing_and_not_rejected(space):
    space.declare(obj("Secret", type="kubernetes.io/tls", data={"tls.crt": CIPHER, "tls.key": CIPHER}) | SOPS)
    audit = space.audit()
    assert (verdicts(audit), len(audit.warnings)) == ({"it": ("missing", "create")}, 0)


def test_an_encrypted_name_is_an_error(space):
    space.declare(obj(CIPHER, CIPHER, CIPHER) | SOPS)
    assert "--encrypted-regex" in space.audit().resources["error"].item()
