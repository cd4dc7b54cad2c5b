# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-kogito
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: appwrapper-webhook-service
      namespace: appwrapper-system
      path: /mutate
  failurePolicy: Fail
  name: kogito.oarlock.dev
  rules:
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - kogitoruntimes
    scope: "*"
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - kogitosupportingservices
    scope: "*"
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    resources:
    - kogitoinfras
    scope: "*"
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-kogito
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
  name: kogito.oarlock.dev
  rules:
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - kogitoruntimes
    scope: "*"
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - kogitosupportingservices
    scope: "*"
  - apiGroups:
    - app.kiegroup.org
    apiVersions:
    - v1beta1
    operations:
    - CREATE
    - UPDATE
    resources:
    - kogitoinfras
    scope: "*"
  sideEffects: None
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: oarlock-kogito-viewer
rules:
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitoruntimes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitosupportingservices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitoinfras
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: oarlock-kogito-editor
rules:
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitoruntimes
  verbs:
  - get
  - list
  - watch
  - create
  - delete
  - patch
  - update
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitosupportingservices
  verbs:
  - get
  - list
  - watch
  - create
  - delete
  - patch
  - update
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitoinfras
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
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-webhook-kogito
rules:
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitosupportingservices
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-webhook-kogito
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-webhook-kogito
subjects:
- kind: ServiceAccount
  name: oarlock-webhook
  namespace: appwrapper-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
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
  - app.kiegroup.org
  resources:
  - kogitoruntimes
  - kogitosupportingservices
  - kogitoinfras
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - app.kiegroup.org
  resources:
  - kogitoruntimes/status
  - kogitoruntimes/finalizers
  - kogitosupportingservices/status
  - kogitosupportingservices/finalizers
  - kogitoinfras/status
  - kogitoinfras/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  - services
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resourceNames:
  - kogito-service-viewer
  resources:
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kogito-service-viewer
  resources:
  - roles
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kogito-service-viewer
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - image.openshift.io
  resources:
  - imagestreams
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - monitoring.coreos.com
  resources:
  - servicemonitors
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - integreatly.org
  resources:
  - grafanadashboards
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - kafka.strimzi.io
  resources:
  - kafkas
  verbs:
  - list
  - watch
- apiGroups:
  - infinispan.org
  resources:
  - infinispans
  verbs:
  - list
  - watch
- apiGroups:
  - mongodbcommunity.mongodb.com
  resources:
  - mongodbcommunity
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - routes.route.openshift.io
  - imagestreams.image.openshift.io
  - servicemonitors.monitoring.coreos.com
  - grafanadashboards.integreatly.org
  - kafkas.kafka.strimzi.io
  - infinispans.infinispan.org
  - mongodbcommunity.mongodbcommunity.mongodb.com
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-controller-kogito
subjects:
- kind: ServiceAccount
  name: oarlock-controller-kogito
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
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
  - controller-kogito.oarlock.dev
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
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
  namespace: appwrapper-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oarlock-controller-kogito
subjects:
- kind: ServiceAccount
  name: oarlock-controller-kogito
  namespace: appwrapper-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito
  namespace: appwrapper-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: controller-kogito
      app.kubernetes.io/name: oarlock
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller-kogito
        app.kubernetes.io/name: oarlock
    spec:
      containers:
      - args:
        - --health-addr=:8081
        - --log-format=json
        - --leader-elect=true
        command:
        - /controller-kogito
        image: oarlock:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 3
        name: controller-kogito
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
      serviceAccountName: oarlock-controller-kogito
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller-kogito
            app.kubernetes.io/name: oarlock
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-kogito-metrics
  namespace: appwrapper-system
spec:
  ports:
  - name: https
    port: 8443
    protocol: TCP
    targetPort: metrics
  selector:
    app.kubernetes.io/component: controller-kogito
    app.kubernetes.io/name: oarlock
