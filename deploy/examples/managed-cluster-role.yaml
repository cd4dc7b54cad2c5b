# Apply this on a managed cluster, and put a token of the account in its kubeconfig; see docs/binding.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oarlock-binding
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oarlock-binding
rules:
- apiGroups: [""]
  resources: [namespaces, secrets, serviceaccounts, services]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings, clusterroles, clusterrolebindings]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings, clusterroles, clusterrolebindings]
  resourceNames: [verrazzano-system]
  verbs: [get, create, update, patch, delete, escalate, bind]
# To see that a namespace holds nothing of anyone else's. Without this, none is deleted.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oarlock-binding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: oarlock-binding}
subjects:
- {kind: ServiceAccount, name: oarlock-binding, namespace: kube-system}
