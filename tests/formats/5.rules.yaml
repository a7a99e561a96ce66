ignore:
- kind: ConfigMap
  namespace: t0
  name: stray
  paths:
  - '.'
  value: '(write:03a6da2e15c631ae)'
  change: extra
