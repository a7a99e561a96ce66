computed_fields:
- spec.replicas
ignore:
- kind: Deployment
  namespace: mail
  name: 'mail*'
  paths:
  - 'spec.template.spec.containers[0].resources'
  managers:
  - kubectl-set
  reason: 'raised for the sale'
people:
- 'dns-*'
subresources: all
