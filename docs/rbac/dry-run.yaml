# An auditor that can also dry-run. Apply read-only.yaml first, then: kubectl apply -n NAMESPACE -f dry-run.yaml
#
# RBAC cannot tell a dry-run from a write, so an admission policy refuses this account's real writes. It needs
# Kubernetes 1.30 or later. On an older server the account can write.
#
# The last line names the namespace again. Change it if yours is not shop.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kdrift-dry-run
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: is-the-auditor
    expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:kdrift-dry-run$')
  - name: is-no-question-about-itself
    expression: "!(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])"
  validations:
  - expression: has(request.dryRun) && request.dryRun
    message: This account may only send dry-runs.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kdrift-dry-run
spec:
  policyName: kdrift-dry-run
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kdrift-dry-run
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdrift-dry-run
rules:
- apiGroups: [""]
  resources: [configmaps, limitranges, persistentvolumeclaims, pods, resourcequotas, secrets, serviceaccounts, services]
  verbs: [create, patch]
# Add the groups of your custom resources. Roles and their bindings are left to the local comparison, since the server
# lets an account dry-run only a grant of permissions that it has.
- apiGroups: [apps, autoscaling, batch, networking.k8s.io, policy]
  resources: ["*"]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kdrift-dry-run
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kdrift-dry-run}
subjects:
- {kind: ServiceAccount, name: kdrift-dry-run}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kdrift-dry-run-reads
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kdrift-read-only}
subjects:
- {kind: ServiceAccount, name: kdrift-dry-run}
---
# A second look reuses a dry-run only where it can see that these settings are unchanged. If one of your admission
# policies has a paramKind, add that kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kdrift-second-look
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: ["*"], verbs: [list]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
- {apiGroups: [""], resources: [namespaces], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kdrift-second-look
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kdrift-second-look}
subjects:
- {kind: ServiceAccount, name: kdrift-dry-run, namespace: shop}
