# What the shop takes for granted. It is not audited.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: promotions.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Promotion, plural: promotions}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [code]
            properties:
              code:
                type: string
                description: What customers type at the till.
                x-kubernetes-validations: [{rule: self == oldSelf, message: a printed code cannot change}]
              percent: {type: integer, default: 10, description: The discount.}
              display:
                type: object
                description: Settings for the storefront's banner, which the server does not check.
                x-kubernetes-preserve-unknown-fields: true
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: orders-disk}
spec:
  storageClassName: standard
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: disk.shop.example, volumeHandle: orders}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive-disk}
spec:
  storageClassName: archive
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: disk.shop.example, volumeHandle: archive}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: Group, name: viewers}]
