# An auditor that can read one namespace: kubectl apply -n NAMESPACE -f read-only.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kdrift-read-only
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kdrift-read-only
rules:
# Never "*" in the core group: `get` on pods/exec opens a shell.
- apiGroups: [""]
  resources: [configmaps, limitranges, namespaces, persistentvolumeclaims, pods, resourcequotas, serviceaccounts, services]
  verbs: [get, list]
# Helm keeps its releases in Secrets. Take this out if you audit no Secret and no release.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list]
# Add the groups of your custom resources.
- apiGroups: [apps, autoscaling, batch, networking.k8s.io, policy, rbac.authorization.k8s.io]
  resources: ["*"]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kdrift-read-only
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kdrift-read-only}
subjects:
- {kind: ServiceAccount, name: kdrift-read-only}
