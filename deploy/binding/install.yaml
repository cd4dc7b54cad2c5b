# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-binding
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate
  failurePolicy: Fail
  name: binding.oarlock.dev
  rules:
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - verrazzanomodels
    scope: "*"
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - verrazzanobindings
    scope: "*"
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - verrazzanomanagedclusters
    scope: "*"
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-binding
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /validate
  failurePolicy: Fail
  matchConditions:
  - expression: request.operation != 'UPDATE' || !has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec
    name: spec-changed
  name: binding.oarlock.dev
  rules:
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - verrazzanomodels
    scope: "*"
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - verrazzanobindings
    scope: "*"
  - apiGroups:
    - verrazzano.io
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - verrazzanomanagedclusters
    scope: "*"
  sideEffects: None
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: oarlock-binding-viewer
rules:
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanomodels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanobindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanomanagedclusters
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: oarlock-binding-editor
rules:
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanomodels
  verbs:
  - get
  - list
  - watch
  - create
  - delete
  - patch
  - update
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanobindings
  verbs:
  - get
  - list
  - watch
  - create
  - delete
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-webhook-binding
rules:
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanobindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanomodels
  - verrazzanomanagedclusters
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-webhook-binding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-webhook-binding
subjects:
- kind: ServiceAccount
  name: oarlock-webhook
  namespace: appwrapper-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanobindings
  - verrazzanomanagedclusters
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanobindings/status
  - verrazzanobindings/finalizers
  - verrazzanomanagedclusters/status
  - verrazzanomanagedclusters/finalizers
  verbs:
  - update
- apiGroups:
  - verrazzano.io
  resources:
  - verrazzanomodels
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-controller-binding
subjects:
- kind: ServiceAccount
  name: oarlock-controller-binding
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
  namespace: appwrapper-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - controller-binding.oarlock.dev
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
  namespace: appwrapper-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oarlock-controller-binding
subjects:
- kind: ServiceAccount
  name: oarlock-controller-binding
  namespace: appwrapper-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding
  namespace: appwrapper-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: controller-binding
      app.kubernetes.io/name: oarlock
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller-binding
        app.kubernetes.io/name: oarlock
    spec:
      containers:
      - args:
        - --health-addr=:8081
        - --log-format=json
        - --leader-elect=true
        command:
        - /controller-binding
        image: oarlock:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 3
        name: controller-binding
        ports:
        - containerPort: 8081
          name: health
          protocol: TCP
        - containerPort: 8443
          name: metrics
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 3
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 50m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 1
          timeoutSeconds: 3
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: oarlock-controller-binding
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller-binding
            app.kubernetes.io/name: oarlock
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-binding-metrics
  namespace: appwrapper-system
spec:
  ports:
  - name: https
    port: 8443
    protocol: TCP
    targetPort: metrics
  selector:
    app.kubernetes.io/component: controller-binding
    app.kubernetes.io/name: oarlock
