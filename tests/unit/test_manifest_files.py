"""Files that must be neither read nor skipped: links that lead outside, pointers, and encrypted files."""

import json
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.sources.helm.values import gathered
from tests.harness import config_map, loaded

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 120\n"
CIPHER_TEXT = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
STAND_INS = {
    "lfs": (POINTER.encode(), "a Git LFS pointer"),
    "lfs-utf-16": (POINTER.replace("\n", "\r\n").encode("utf-16"), "a Git LFS pointer"),
    "sops-json": (json.dumps({"data": CIPHER_TEXT, "sops": {"mac": CIPHER_TEXT}}).encode(), "with SOPS"),
    "sops-yaml": (f"data: {CIPHER_TEXT}\nsops:\n  mac: {CIPHER_TEXT}\n".encode(), "with SOPS"),
    "git-crypt": (b"\0GITCRYPT\0\x93\xff\x01", "with git-crypt"),
    "age": (b"age-encryption.org/v1\n-> X25519 AAAA\nAAAA\n--- AAAA\n\x93\xff", "with age"),
    "age-armor": (b"-----BEGIN AGE ENCRYPTED FILE-----\nAAAA\n-----END AGE ENCRYPTED FILE-----\n", "with age"),
    "vault": (b"$ANSIBLE_VAULT;1.1;AES256\n3030303030\n", "with Ansible Vault"),
    "pgp-armor": (b"\n-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----\n", "with PGP"),
    "pgp-public-key": (b"\x85\x01\x0c\x03\x93\xff", "with PGP"),
    "pgp-passphrase": (b"\x8c\x0d\x04\x09\x03\x02\x93\xff", "with PGP"),
    "transcrypt": (b"U2FsdGVkX18AAAAA\n", "with OpenSSL or transcrypt"),
}


def write(name, data=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data or json.dumps(config_map(Path(name).stem)).encode())


def names(*paths, **options):
    return sorted(one.ref.name for one in loaded(kd.manifests(*paths, **options)).objects)


@pytest.fixture(autouse=True)
def a_folder(in_a_temporary_folder):
    write("deploy/own.yaml")


@pytest.mark.parametrize("path", ["deploy", "deploy/*.yaml", "deploy/db.yaml"])
@pytest.mark.parametrize(("data", "words"), STAND_INS.values(), ids=STAND_INS)
def test_a_pointer_or_an_encrypted_manifest_is_an_error(path, data, words):
    write("deploy/db.yaml", data)
    with pytest.raises(kd.KdriftError, match=rf"deploy/db\.yaml is .*{words}"):
        names(path)
    assert names("deploy", exclude="db.yaml") == ["own"]


@pytest.mark.parametrize(("data", "words"), STAND_INS.values(), ids=STAND_INS)
def test_so_is_such_a_values_file_or_plan(data, words):
    write("file.json", data)
    with pytest.raises(kd.KdriftError, match=rf"file\.json is .*{words}"):
        gathered(["file.json"])
    with pytest.raises(kd.KdriftError, match=rf"file\.json is .*{words}"):
        loaded(kd.terraform("file.json"))


def test_values_that_sops_encrypted_one_by_one_are_no_manifest_and_no_values():
    write("deploy/values.yaml", f"db: {{pass: '{CIPHER_TEXT}'}}\nsops: {{mac: '{CIPHER_TEXT}'}}".encode())
    assert names("deploy") == ["own"]
    with pytest.raises(kd.KdriftError, match=r"values\.yaml is encrypted with SOPS.*Decrypt it first"):
        gathered(["deploy/values.yaml"])


def test_a_manifest_may_hold_encrypted_text():
    write("deploy/db.yaml", json.dumps(config_map("db", key=STAND_INS["pgp-armor"][0].decode())).encode())
    assert names("deploy") == ["db", "own"]


@pytest.mark.parametrize("path", ["deploy", "deploy/*"])
def test_an_encrypted_copy_needs_its_decrypted_manifest(path):
    write("deploy/db.yaml.gpg", STAND_INS["pgp-passphrase"][0])
    with pytest.raises(kd.KdriftError, match=r"no decrypted file beside it: deploy/db\.yaml\.gpg"):
        names(path)
    write("deploy/db.yaml")
    assert names(path) == ["db", "own"]


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([[config_map()]], "is not a Kubernetes object"),
        ([config_map(), {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}], "no metadata"),
    ],
)
def test_a_file_that_has_an_object_is_never_skipped(documents, words):
    write("deploy/db.json", "\n".join(map(json.dumps, documents)).encode())
    with pytest.raises(kd.KdriftError, match=rf"db\.json, line .*{words}"):
        names("deploy")


@pytest.fixture
def link_to_a_sibling():
    write("shared/common.yaml")
    Path("deploy/linked.yaml").symlink_to("../shared/common.yaml")


@pytest.mark.parametrize("path", ["deploy", "deploy/*.yaml", "deploy/**/*.yaml", "deploy/link*"])
def test_a_link_that_leads_outside_is_refused(link_to_a_sibling, path):
    with pytest.raises(kd.KdriftError, match=r"leads out of the folder deploy, .*deploy/linked\.yaml.*\(-f\)"):
        names(path)


@pytest.mark.parametrize("more", ["shared", "shared/common.yaml", "deploy/linked.yaml", "."])
def test_a_link_may_lead_to_what_the_user_named(link_to_a_sibling, more):
    assert names("deploy", more) == ["common", "own"]


def test_a_link_may_be_named_or_excluded(link_to_a_sibling):
    assert names("deploy/linked.yaml") == ["common"]
    assert names("deploy", exclude="linked.yaml") == ["own"]


@pytest.mark.parametrize("path", ["deploy/*", "deploy/*/*.yaml"])
def test_a_glob_does_not_leave_through_a_linked_folder(path):
    write("shared/common.yaml")
    Path("deploy/more").symlink_to("../shared")
    with pytest.raises(kd.KdriftError, match=r"is not read: deploy/more/common\.yaml"):
        names(path)


def test_a_folder_may_be_named_through_a_link():
    Path("current").symlink_to("deploy")
    assert names("current") == names("current/*.yaml") == ["own"]


def test_a_loop_of_links_is_a_message():
    Path("deploy/loop.yaml").symlink_to("loop.yaml")
    with pytest.raises(kd.KdriftError, match=r"Cannot read deploy/loop\.yaml"):
        names("deploy")


def test_a_mounted_config_map_is_read():
    write("mount/..2031_01_01/a.yaml")
    write("mount/..2031_01_01/more/b.yaml")
    for name, target in {"..data": "..2031_01_01", "a.yaml": "..data/a.yaml", "more": "..data/more"}.items():
        Path("mount", name).symlink_to(target)
    assert names("mount") == names("mount/*.yaml") == ["a"]
    [warning] = loaded(kd.manifests("mount")).notices
    assert "mount/more links to a folder" in warning.message
    assert names("mount/more") == ["b"]
