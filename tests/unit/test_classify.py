"""The rules that the recorded stories do not reach, and the reasons that rules give."""

import pytest

import kdrift_nb as kd
from kdrift_nb.analysis.classify import preview_apply
from kdrift_nb.deployers.terraform import Terraform
from kdrift_nb.model.markers import ENCRYPTED, UNKNOWN
from kdrift_nb.model.records import Refreshed
from tests.harness import config_map, drift, merged, row, service
from tests.unit.handmade import node_of, owning, record_of, snapshot_of

PLAIN = config_map(a="1")
DEPLOYER = owning("ci", ("data", "a"), is_apply=True)


def with_key(value):
    return merged(PLAIN, {"data": {"b": value}})


def judged(record, rules=None):
    found = row(snapshot_of(record).audit(rules), "data.b")
    return found["change"], found["ignored_as"], found["why"]


def test_a_value_that_is_known_after_apply_is_computed():
    record = record_of(with_key(UNKNOWN), with_key("x"), DEPLOYER)
    assert judged(record) == ("changed", "computed", "known only after apply")


def test_an_unknown_value_shows_in_terraforms_words():
    audit = snapshot_of(record_of(with_key(UNKNOWN), with_key("x"), DEPLOYER)).audit()
    assert row(audit, "data.b")["declared"] == "(known after apply)"


def test_the_same_words_in_a_source_are_text():
    record = record_of(with_key("(known after apply)"), with_key("x"), DEPLOYER)
    assert judged(record) == ("changed", None, "a declared field differs")


def test_what_only_the_dry_run_has_comes_from_admission():
    assert judged(record_of(PLAIN, PLAIN, DEPLOYER, dry_run=with_key("x"))) == (
        "missing",
        "controller",
        "added by admission",
    )


def test_an_undeclared_value_that_each_dry_run_changes_comes_from_admission():
    record = record_of(PLAIN, with_key("1"), DEPLOYER, dry_run=with_key("2"))
    assert judged(record) == ("changed", "controller", "rewritten by admission")


def test_an_undeclared_value_of_a_person_that_the_dry_run_resets_is_drift():
    record = record_of(PLAIN, with_key("1"), DEPLOYER, owning("kubectl-edit", ("data", "b")), dry_run=with_key("2"))
    assert judged(record) == ("changed", None, "the next apply resets it to its default")


def test_the_default_of_a_missing_element_is_drift_with_it():
    def with_ports(*ports):
        return service(ports=list(ports))

    record = record_of(with_ports({"port": 80}), with_ports(), dry_run=with_ports({"port": 80, "protocol": "TCP"}))
    found = row(snapshot_of(record).audit(), 'spec.ports[port=80,protocol="TCP"].protocol')
    assert (found["is_drift"], found["why"]) == (True, "a default of something that is missing")


def test_what_a_former_client_side_apply_never_declared_is_no_addition_by_hand():
    former = owning("kubectl-client-side-apply", ("spec", "ipFamilyPolicy"))
    deployer = owning("ci", ("spec", "selector"), is_apply=True)
    record = record_of(service(), service(ipFamilyPolicy="SingleStack"), deployer, former, last_applied=service())
    assert not row(snapshot_of(record).audit(), "spec.ipFamilyPolicy")["is_drift"]


@pytest.mark.parametrize(
    ("manager", "ruling"),
    [
        ("kubectl-edit", ("extra", None, "the next apply removes it")),
        ("k9s", ("extra", None, "added by a person")),
    ],
)
def test_flux_removes_what_kubectl_added(manager, ruling):
    flux = owning("kustomize-controller", ("data", "a"), is_apply=True)
    assert judged(record_of(PLAIN, with_key("1"), flux, owning(manager, ("data", "b")))) == ruling


def test_a_replace_removes_what_a_controller_added():
    argo = owning("argocd-application-controller", ("data", "a"))
    record = record_of(PLAIN, with_key("1"), argo, owning("agent", ("data", "b")))
    assert judged(record) == ("extra", None, "the next apply removes it")


def test_the_control_plane_may_write_a_declared_field():
    record = record_of(with_key("1"), with_key("2"), DEPLOYER, owning("kube-controller-manager", ("data", "b")))
    assert judged(record) == ("changed", "controller", "written by the control plane")


@pytest.mark.parametrize(
    ("live", "expected"),
    [({"a": "x"}, ("changed", "encrypted", False)), ({"b": "x"}, ("missing", None, True))],
    ids=["there", "absent"],
)
def test_of_an_encrypted_value_only_the_key_is_compared(live, expected):
    found = row(snapshot_of(record_of(config_map(a=ENCRYPTED), config_map(**live))).audit(), "data.a")
    assert (found["change"], found["ignored_as"], found["is_drift"]) == expected


def test_a_declared_label_that_helm_always_overwrites_is_bookkeeping():
    def managed_by(tool):
        return merged(PLAIN, {"metadata": {"labels": {"app.kubernetes.io/managed-by": tool}}})

    audit = snapshot_of(record_of(managed_by("Tiller"), managed_by("Helm"), DEPLOYER)).audit()
    assert row(audit, 'metadata.labels["app.kubernetes.io/managed-by"]')["ignored_as"] == "bookkeeping"
    assert audit.resources["action"].tolist() == ["none"]


@pytest.mark.parametrize(
    ("rules", "ignored_as", "why"),
    [
        (None, None, "added by a person"),
        (kd.Rules(ignore=[{"name": "it", "reason": "a trial"}]), "rule", "a trial"),
        (kd.Rules(ignore=[{"name": "other"}, {"name": "it"}]), "rule", "ignore entry 2"),
        (kd.Rules(computed_fields=["data.b"]), "computed", "in computed_fields"),
    ],
)
def test_why_names_the_users_rule(rules, ignored_as, why):
    record = record_of(PLAIN, with_key("1"), DEPLOYER, owning("kubectl-edit", ("data", "b")))
    assert judged(record, rules) == ("extra", ignored_as, why)


def test_an_encrypted_value_that_a_person_holds_is_drift():
    record = record_of(with_key(ENCRYPTED), with_key("x"), DEPLOYER, owning("kubectl-edit", ("data", "b")))
    assert judged(record) == ("changed", None, "its declared value is encrypted, and it was edited by hand")


def test_of_an_object_that_is_declared_in_part_only_that_part_is_compared():
    deploy = Terraform.part_settings("ci", False, Refreshed.PREVIOUS)
    record = record_of(PLAIN, with_key("x"), DEPLOYER, owning("kubectl-edit", ("data", "b")), deploy=deploy)
    assert snapshot_of(record).audit().status == "in-sync"


def test_the_other_fields_of_an_edited_atomic_map_show_no_edit_in_a_refreshed_state():
    declared, live = (service(selector={"app": app, "tier": "web"}) for app in ("a", "b"))
    deploy = Terraform.typed_settings(Refreshed.DECLARED)
    record = record_of(declared, live, owning("kubectl-edit", ("spec", "selector")), deploy=deploy)
    assert list(drift(snapshot_of(record).audit())) == ["spec.selector.app"]


def test_a_field_that_only_its_creator_owns_may_be_a_default():
    record = record_of(PLAIN, with_key("x"), owning("kubectl-create", ("data", "a"), ("data", "b")))
    doubtful = preview_apply(record, node_of(PLAIN)).doubtful_defaults
    assert [finding.leaf.trail.text for finding in doubtful] == ["data.b"]


def test_no_leaf_of_an_untouched_object_is_judged_until_its_fields_are_asked_for():
    record = record_of(PLAIN, PLAIN, DEPLOYER)
    assert preview_apply(record, node_of(PLAIN)).findings == []
    assert row(snapshot_of(record).audit(), "data.a")["change"] == "same"


def test_every_difference_has_a_reason_and_nothing_else_does(demo):
    assert demo.fields["why"].notna().equals(demo.fields["change"] != "same")


def test_a_bug_in_the_analysis_is_not_blamed_on_the_snapshot(monkeypatch):
    def broken(*_):
        raise KeyError("a bug")

    monkeypatch.setattr("kdrift_nb.analysis.classify.classify", broken)
    with pytest.raises(KeyError, match="a bug"):
        kd.demo().audit(kd.Rules(people=["nobody"]))  # No earlier audit has judged a record under these.
