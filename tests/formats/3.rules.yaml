ignore:
- kind: Secret
  reason: 'Rotated each night.'
