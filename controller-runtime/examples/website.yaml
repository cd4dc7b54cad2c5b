# What website.rs needs: its kind, an account and rights.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Website, plural: websites}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [html]
            properties:
              html: {type: string}
              replicas: {type: integer, format: int32, minimum: 0}
          status:
            type: object
            properties:
              ready: {type: boolean}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: website
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: website
rules:
- {apiGroups: [example.com], resources: [websites], verbs: [get, list, watch]}
- {apiGroups: [example.com], resources: [websites/status, websites/finalizers], verbs: [update]}
- {apiGroups: [""], resources: [configmaps, services], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [website.example.com], verbs: [get, list, watch, update]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: website
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website}
subjects:
- {kind: ServiceAccount, name: website, namespace: default}
