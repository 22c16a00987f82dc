apiVersion: v1
kind: Namespace
metadata:
  name: rooftune
  labels:
    pod-security.kubernetes.io/enforce: restricted
