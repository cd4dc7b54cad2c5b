# Lets the controller run one more kind as a component: here, Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-secrets
  labels:
    workload.codeflare.dev/aggregate-to-appwrapper-controller: "true"
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
