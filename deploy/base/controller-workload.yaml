# Written by `cargo xtask manifests`. Change its source in xtask/src/manifests, or patch it in an overlay.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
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
  - apiextensions.k8s.io
  resourceNames:
  - workloads.kueue.x-k8s.io
  - resourceflavors.kueue.x-k8s.io
  - workloadpriorityclasses.kueue.x-k8s.io
  - clusterqueues.kueue.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kueue-manager-config
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  - resourceflavors
  - workloadpriorityclasses
  - clusterqueues
  verbs:
  - list
  - watch
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - workload.codeflare.dev
  resources:
  - appwrappers/finalizers
  verbs:
  - update
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - get
  - create
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads/status
  - clusterqueues
  verbs:
  - patch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  - replicasets
  verbs:
  - get
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
- apiGroups:
  - batch.volcano.sh
  resources:
  - jobs
  verbs:
  - get
- apiGroups:
  - jobset.x-k8s.io
  resources:
  - jobsets
  verbs:
  - get
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - paddlejobs
  - jaxjobs
  - mpijobs
  verbs:
  - get
- apiGroups:
  - leaderworkerset.x-k8s.io
  resources:
  - leaderworkersets
  verbs:
  - get
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  - rayjobs
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-controller-workload
subjects:
- kind: ServiceAccount
  name: oarlock-controller-workload
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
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
  - controller-workload.oarlock.dev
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
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
  namespace: appwrapper-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: oarlock-controller-workload
subjects:
- kind: ServiceAccount
  name: oarlock-controller-workload
  namespace: appwrapper-system
---
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      workload.codeflare.dev/aggregate-to-workload-controller: "true"
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload-added-kinds
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload-added-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oarlock-controller-workload-added-kinds
subjects:
- kind: ServiceAccount
  name: oarlock-controller-workload
  namespace: appwrapper-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload
  namespace: appwrapper-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: controller-workload
      app.kubernetes.io/name: oarlock
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller-workload
        app.kubernetes.io/name: oarlock
    spec:
      containers:
      - args:
        - --health-addr=:8081
        - --log-format=json
        - --leader-elect=true
        command:
        - /controller-workload
        image: oarlock:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 3
        name: controller-workload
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
      serviceAccountName: oarlock-controller-workload
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: controller-workload
            app.kubernetes.io/name: oarlock
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
  name: oarlock-controller-workload-metrics
  namespace: appwrapper-system
spec:
  ports:
  - name: https
    port: 8443
    protocol: TCP
    targetPort: metrics
  selector:
    app.kubernetes.io/component: controller-workload
    app.kubernetes.io/name: oarlock
