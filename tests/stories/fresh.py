"""Nobody touched the object, so what the server fills in, drops or respells is not drift."""

from tests.harness import CLIENT_SIDE, job, obj, service, template, workload
from tests.stories.story import Story

RBAC = "rbac.authorization.k8s.io/v1"
READ_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
EMPTIES = workload(
    container={
        "args": [],
        "stdin": False,
        "imagePullPolicy": "",
        "livenessProbe": {"exec": {"command": ["x"]}, "timeoutSeconds": 0},
    },
    pod={"hostPID": False, "nodeSelector": {}, "affinity": None, "hostname": ""},
    minReadySeconds=0,
)
STORIES = {
    "empty values, applied on the server": Story(EMPTIES, action="none"),
    "empty values, applied by the client": Story(EMPTIES, action="none", how=CLIENT_SIDE),
    "quantities in other spellings": Story(
        workload(container={"resources": {"limits": {"cpu": 0.0001, "memory": "0.5Gi", "ephemeral-storage": 1e9}}}),
        action="none",
    ),
    "allocated service values": Story(
        service(type="NodePort", clusterIP="", ports=[{"port": 80, "nodePort": 0}]), action="none", how=CLIENT_SIDE
    ),
    "a null list key": Story(
        service(ports=[{"port": 80, "protocol": None}], sessionAffinityConfig={}), action="none", how=CLIENT_SIDE
    ),
    "subjects with and without a group": Story(
        obj(
            "RoleBinding",
            api=RBAC,
            roleRef={"kind": "Role", "name": "x"},
            subjects=[{"kind": "User", "name": "u"}, {"kind": "ServiceAccount", "name": "s", "apiGroup": ""}],
        ),
        action="none",
        how=CLIENT_SIDE,
    ),
    "tolerations that admission appends": Story(
        obj("Pod", spec=template(tolerations=[{"key": "a", "operator": "Exists"}])["spec"]),
        action="none",
        how=CLIENT_SIDE,
    ),
    "a job made by kubectl create": Story(job(), action="none", how="kubectl create -f"),
    "the control plane fills a declared list": Story(
        obj(
            "ClusterRole",
            "$NS",
            RBAC,
            aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"into": "$NS"}}]},
            rules=[],
        ),
        provided=(obj("ClusterRole", "$NS-part", RBAC, metadata={"labels": {"into": "$NS"}}, rules=[READ_PODS]),),
        until="kubectl get clusterrole $NS -o json | grep pods",
        ignored={"rules[0].verbs[0]": "controller"},
    ),
}
