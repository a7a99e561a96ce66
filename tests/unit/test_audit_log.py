"""Reading audit logs and their exports."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.model.paths import parse_path
from kdrift_nb.results.audit_log import singular
from kdrift_nb.results.touched_paths import sums_that_set, touched_by
from tests.harness import records

pytestmark = pytest.mark.usefixtures("in_a_temporary_folder")
TIME = "2026-01-05T10:00:00.250000Z"


def event(**more):
    return {
        "stage": "ResponseComplete",
        "stageTimestamp": TIME,
        "verb": "patch",
        "requestURI": "/apis/apps/v1/namespaces/shop/deployments/web?fieldManager=kubectl-set",
        "user": {"username": "day-shift"},
        "userAgent": "kubectl/v1.34.3",
        "sourceIPs": ["192.0.2.1"],
        "objectRef": {"apiGroup": "apps", "resource": "deployments", "namespace": "shop", "name": "web"},
        "responseStatus": {"code": 200},
        "requestObject": {"password": "a-logged-body"},
    } | more


def gke(name="apps/v1/namespaces/shop/deployments/web", verb="patch", status=None, **more):
    payload = {
        "serviceName": "k8s.io",
        "methodName": f"io.k8s.apps.v1.deployments.{verb}",
        "resourceName": name,
        "authenticationInfo": {"principalEmail": "day-shift"},
        "status": status or {},
    }
    return {"timestamp": TIME, "protoPayload": payload} | more


def lines(*entries):
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


def read(data):
    Path("log").write_bytes(data)
    return kd.audit_log("log")


AKS_ROW = {
    "Stage": "ResponseComplete",
    "StageReceivedTime": TIME,
    "Verb": "patch",
    "RequestUri": "/",
    **{
        column: json.dumps(event()[key])
        for column, key in (("User", "user"), ("ObjectRef", "objectRef"), ("ResponseStatus", "responseStatus"))
    },
}
EKS = {"events": [{"message": "I0105 not JSON"}, {"message": json.dumps(event())}], "searchedLogStreams": []}
FORMS = {
    "lines": lines(event()),
    "gzip": gzip.compress(lines(event())),
    "crlf-and-bom": b"\xef\xbb\xbf" + lines(event()).replace(b"\n", b"\r\n\r\n"),
    "eks": json.dumps(EKS, indent=4).encode(),
    "eks-from-powershell": json.dumps(EKS, indent=4).encode("utf-16"),
    "gke": json.dumps([gke()], indent=2).encode(),
    "codes-as-text": lines(event(responseStatus={"code": "200"})),
    "gke-codes-as-text": lines(gke(status={"code": "0"})),
    "gke-lines": lines(gke()),
    "aks": lines({"category": "kube-audit", "properties": {"log": json.dumps(event())}}),
    "aks-table": json.dumps([AKS_ROW]).encode(),
    "webhook": lines({"kind": "EventList", "items": [event()]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_write(form):
    [row] = records(read(FORMS[form]))
    assert (row["user"], row["verb"], row["resource"]) == ("day-shift", "patch", "deployment.apps/shop/web")
    assert row["time"].isoformat() == "2026-01-05T10:00:00.250000+00:00"


def test_the_columns_have_no_body():
    log = read(lines(event()))
    assert " ".join(log.columns) == "time user acting_as verb resource manager user_agent source_ip subresource plural"
    assert "a-logged-body" not in f"{log.to_csv()} {log.facts}"


@pytest.mark.parametrize(
    "entry",
    [
        event(verb="get"),
        event(stage="RequestReceived"),
        event(responseStatus={"code": 403}),
        event(requestURI="/x?dryRun=All"),
        event(verb="delete", requestObject={"dryRun": ["All"]}),
        event(objectRef={"apiGroup": "authorization.k8s.io", "resource": "subjectaccessreviews"}),
        event(objectRef={"resource": "serviceaccounts", "name": "a", "subresource": "token"}),
        gke(status={"code": 7}),
        gke(labels={"command.gke.io/dryRun": "true"}),
    ],
)
def test_what_stored_nothing_is_left_out(entry):
    assert read(lines(entry)).empty


@pytest.mark.parametrize(
    ("entry", "resource", "subresource"),
    [
        (event(objectRef={"resource": "namespaces", "namespace": "shop", "name": "shop"}), "namespace/shop", None),
        (event(verb="deletecollection", objectRef={"resource": "pods", "namespace": "shop"}), "pod/shop/*", None),
        (gke("core/v1/namespaces/shop"), "namespace/shop", None),
        (gke("core/v1/namespaces/shop/finalize"), "namespace/shop", "finalize"),
        (gke("apps/v1/namespaces/shop/deployments/web/scale"), "deployment.apps/shop/web", "scale"),
        (gke("rbac.authorization.k8s.io/v1/clusterroles/a:b"), "clusterrole.rbac.authorization.k8s.io/a:b", None),
    ],
)
def test_the_resource(entry, resource, subresource):
    [row] = records(read(lines(entry)))
    assert (row["resource"], row["subresource"]) == (resource, subresource)


def test_the_singular_of_every_kind_in_the_demo():
    plurals = kd.demo("inventory").contents.plurals
    assert {singular(plural) for plural in plurals.values()} == {kind.partition(".")[0] for kind in plurals}


def test_with_no_field_manager_the_user_agent_names_it():
    assert read(lines(event(requestURI="/x")))["manager"].item() == "kubectl"


def test_files_that_overlap_give_each_write_once_and_in_order():
    Path("new").write_bytes(lines(event(), event(stageTimestamp="2026-01-06T00:00:00Z")))
    Path("old").write_bytes(lines(event(stageTimestamp="2026-01-04T00:00:00Z"), event()))
    assert kd.audit_log("new", "old")["time"].dt.day.tolist() == [4, 5, 6]


@pytest.mark.parametrize("indent", [None, 2])
def test_exports_that_were_appended_to_one_file(indent):
    pages = (
        {"events": [{"message": json.dumps(event(user={"username": name}))}], "searchedLogStreams": []} for name in "ab"
    )
    exports = [json.dumps(one, indent=indent) for one in (*pages, [gke()])]
    assert set(read("\n".join(exports).encode())["user"]) == {"a", "b", "day-shift"}


def test_an_array_that_is_longer_than_one_read():
    entries = [gke(f"apps/v1/namespaces/shop/deployments/web-{number}") for number in range(9000)]
    assert len(read(json.dumps(entries, indent=1).encode())) == 9000


MANY = lines(*(event(user={"username": f"user-{number}"}) for number in range(500)))


@pytest.mark.parametrize(
    "data",
    [MANY[:-20], json.dumps([gke(), gke()]).encode()[:-20], gzip.compress(MANY)[:-20]],
    ids=["lines", "array", "gzip"],
)
def test_a_cut_off_end_is_skipped_with_a_warning(demo, data):
    with pytest.warns(UserWarning, match="is cut off"):
        log = read(data)
    assert "is cut off" in demo.snapshot.audit(log=log).to_markdown()


def test_a_damaged_line_is_counted():
    with pytest.warns(UserWarning, match="2 entries cannot be read"):
        assert len(read(b"{oops\n" + lines(event(user={"username": 1}), event()))) == 1


@pytest.mark.filterwarnings("ignore:.*cut off")
@pytest.mark.parametrize(
    "data", [b"", b"I0105 10:00:00 a line of another log\n", b'{"kind": "Pod"}', b"[]", b"\x00\x01\xff"]
)
def test_a_file_that_is_no_audit_log(data):
    with pytest.raises(kd.KdriftError, match="is no audit log"):
        read(data)


def test_a_path_is_no_log(demo):
    with pytest.raises(kd.KdriftError, match=r"kd\.audit_log"):
        demo.snapshot.audit(log="audit.log")


@pytest.fixture(scope="module")
def logged():
    return kd.project(demo="inventory").audit()


def test_without_a_log_nobody_is_named(demo):
    assert demo.fields[["user", "written_at"]].isna().all(axis=None)
    with pytest.raises(kd.KdriftError, match="Only an audit log"):
        demo.select(user="day-shift")


def test_a_user_matches_where_several_are_named(logged):
    log = logged.result.log.copy()
    log.facts = log.facts._replace(touched={})
    found = logged.snapshot.audit(log=log).select(user="day-shift")
    assert set(found["user"]) == {"day-shift", "day-shift or night-shift"}


def test_the_sandbox_s_hotfix_has_one_user(logged):
    assert logged.select(name="web", path="**.image")["user"].item() == "night-shift"


def test_since_goes_by_the_log_and_else_by_the_cluster(demo, logged):
    deleted = ("networkpolicy.networking.k8s.io/shop/orders", ".")
    assert (deleted in logged.select(since="1h30m").index, deleted in demo.select(since="2h").index) == (True, False)
    assert logged.select(since="0s").empty


def test_since_refuses_what_it_cannot_read(demo):
    with pytest.raises(kd.KdriftError, match="such as 2h"):
        demo.select(since="yesterday")


def test_the_explorer_filters_by_user_and_keeps_the_log_after_an_ignore(logged):
    explorer = logged.explore("drift")
    tab = explorer._built["drift"]
    tab.bar.menus["user"].value = "night-shift"
    tab.bar.menus["since"].value = "1h"
    tab.bar.search.value = "debug"
    tab._on_detail({"ignore": b".".hex()})
    tab.rules_box._on_answer({"reason": "needed"})
    tab.bar.search.value = ""
    assert set(explorer.selection["name"]) == {"on-call", "mailer", "web"}


@pytest.mark.parametrize(
    ("start", "words"),
    [(lines(event()) + b'{"a": "', "log, line 2: it is longer than"), (b'[{"a": "', "is longer than")],
    ids=["lines", "array"],
)
def test_an_endless_entry_is_refused_in_bounded_memory(start, words):
    with Path("log").open("wb") as file:
        file.write(start)
        file.truncate(2**31)  # The file is sparse.
    tracemalloc.start()
    try:
        with pytest.raises(kd.KdriftError, match=f"{words} the limit of 64 MiB"):
            kd.audit_log("log")
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()


def test_a_long_entry_within_the_limit_is_read():
    assert len(read(lines(event(responseObject="x" * 2**23), event(verb="update")))) == 2


def test_a_glob_and_an_empty_rotated_log():
    Path("audit-1.log").write_bytes(lines(event()))
    Path("audit-2.log").touch()
    assert len(kd.audit_log("audit-*.log")) == 1


def test_a_message_that_cloudwatch_cut_off_is_counted():
    events = [{"message": json.dumps(event())[:-40]}, {"message": json.dumps(event())}]
    with pytest.warns(UserWarning, match="1 entries cannot be read"):
        assert len(read(json.dumps({"events": events}).encode())) == 1


def test_helm_is_named_in_gke_s_form(demo):
    key = ("deployment.apps/mail/mailer", 'metadata.labels["app.kubernetes.io/managed-by"]')
    entry = gke("apps/v1/namespaces/mail/deployments/mailer", timestamp=demo.fields.loc[key, "changed_at"].isoformat())
    entry["protoPayload"]["requestMetadata"] = {"callerSuppliedUserAgent": "Helm/4.0.0"}
    assert demo.snapshot.audit(log=read(lines(entry))).fields.loc[key, "user"] == "day-shift"


@pytest.mark.parametrize(
    ("body", "path", "is_reached"),
    [
        ([{"op": "replace", "path": "/spec/containers/0/image"}], 'spec.containers[name="a"].image', True),
        ([{"op": "test", "path": "/spec/replicas"}, {"op": "remove", "path": "/data/a"}], "spec.replicas", False),
        ({"spec": {"containers": [{"name": "b", "image": "x"}]}}, 'spec.containers[name="a"].image', False),
        ({"spec": {"ports": [{"name": "http", "port": 80, "targetPort": 1}]}}, "spec.ports[port=80].targetPort", True),
        ({"spec": {"$setElementOrder/env": [{"name": "A"}], "replicas": 1}}, 'spec.env[name="A"].name', False),
        ({"stringData": {"key": "x"}}, "data.key", True),
    ],
)
def test_the_paths_that_a_patch_touched(body, path, is_reached):
    assert touched_by(body).isdisjoint(sums_that_set(parse_path(path))) != is_reached
