# Lets an auditor take an inventory of the whole cluster. Put its namespace below, then: kubectl apply -f inventory.yaml
#
# `list` returns whole objects, so this account can read every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kdrift-inventory
rules:
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kdrift-inventory
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kdrift-inventory}
subjects:
- {kind: ServiceAccount, name: kdrift-read-only, namespace: shop}
- {kind: ServiceAccount, name: kdrift-dry-run, namespace: shop}
