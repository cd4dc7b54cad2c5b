image:
  repository: oarlock
  # The chart's version if empty.
  tag: ""
  # Such as sha256:..., to pin the image.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets in the release's namespace.
  pullSecrets: []

# The operator's settings; see docs/settings.md. A change restarts the pods one at a time.
# While this is empty and certManager is off, the ConfigMap is yours to create.
config: {}
#   appwrapper:
#     defaultQueueName: gpus

# For each binary, `resources` replaces those in base/ if it is not empty.
webhook:
  replicas: 2
  resources: {}
  extraArgs: []
controller-appwrapper:
  replicas: 2
  resources: {}
  extraArgs: []
controller-workload:
  # Not needed under Kueue's built-in integration, except for the slack queue.
  enabled: true
  replicas: 2
  resources: {}
  extraArgs: []

# These three are opt-in; each has a page in docs/. Set `crds` to false to keep CRDs that the cluster has.
controller-kogito:
  enabled: false
  crds: true
  replicas: 2
  resources: {}
  extraArgs: []
controller-gateway:
  enabled: false
  crds: true
  replicas: 2
  resources: {}
  extraArgs: []
controller-binding:
  enabled: false
  crds: true
  replicas: 2
  resources: {}
  extraArgs: []

# For the pods of every binary.
pods:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Each binary's replicas are spread over each of these.
  spread:
  - topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway

# Lets a drain take one replica of each binary at a time.
podDisruptionBudget:
  enabled: true

# Lets in nothing but admission requests, probes and scrapes. Each list is of NetworkPolicy peers,
# and an empty one means anyone. The API server often has no pod; name it by ipBlock.
networkPolicy:
  enabled: false
  admissionFrom: []
  metricsFrom: []

# Leaves the webhook's certificate to cert-manager.
certManager:
  enabled: false
  # An issuer that fills in ca.crt. If empty, the chart makes a CA of its own.
  issuerRef: {}

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, such as the label that your Prometheus selects by.
  labels: {}
