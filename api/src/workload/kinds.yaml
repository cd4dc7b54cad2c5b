# What the webhook and the controllers know of each kind. `kinds.rs` describes the fields.
# The controller's role is generated from this table.

- {apiVersion: v1, kind: ConfigMap, resource: configmaps}
- {apiVersion: v1, kind: PersistentVolumeClaim, resource: persistentvolumeclaims}
- {apiVersion: v1, kind: Service, resource: services, longestName: 63}
- {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, resource: podgroups}
- {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, resource: podgroups}

- apiVersion: v1
  kind: Pod
  resource: pods
  podSets: [{template: ""}]
  # A failed Pod has the failure grace period, like any other failed pod.
  succeeded: [{field: .status.phase, is: [Succeeded]}]

- apiVersion: apps/v1
  kind: Deployment
  resource: deployments
  podSets: &replicas
  - {template: .spec.template, count: {field: .spec.replicas, default: 1}}
  neverEnds: true

- apiVersion: apps/v1
  kind: StatefulSet
  resource: statefulsets
  podSets: *replicas
  neverEnds: true

- apiVersion: batch/v1
  kind: Job
  resource: jobs
  longestName: 63
  podSets:
  - template: .spec.template
    count: {min: [{field: .spec.parallelism, default: 1}, {field: .spec.completions}]}
    podIndexLabel: batch.kubernetes.io/job-completion-index
  # The second of each pair is as final as the first, and does not wait for pods to terminate.
  succeeded: [{condition: Complete}, {condition: SuccessCriteriaMet}]
  failed: [{condition: Failed}, {condition: FailureTarget}]
  succeededPods: .status.succeeded
  ttl: .spec.ttlSecondsAfterFinished

- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  resource: jobsets
  longestName: 63
  podSets:
  - each: .spec.replicatedJobs
    template: .template.spec.template
    count:
      product:
      - {field: .replicas, default: 1}
      - min: [{field: .template.spec.parallelism, default: 1}, {field: .template.spec.completions}]
    podIndexLabel: batch.kubernetes.io/job-completion-index
    subGroups: {indexLabel: jobset.sigs.k8s.io/job-index, count: {field: .replicas, default: 1}}
  succeeded: [{condition: Completed}]
  failed: [{condition: Failed}]
  ttl: .spec.ttlSecondsAfterFinished

- apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  resource: pytorchjobs
  longestName: 63
  podSets:
  - &replicaSpec
    at: .spec.pytorchReplicaSpecs.Master
    template: .template
    count: {field: .replicas, default: 1}
    podIndexLabel: training.kubeflow.org/replica-index
  - {<<: *replicaSpec, at: .spec.pytorchReplicaSpecs.Worker}
  succeeded: [{condition: Succeeded}]
  failed: [{condition: Failed}]
  ttl: .spec.runPolicy.ttlSecondsAfterFinished

# A RayCluster's `failed` state can pass, so it is no verdict.
- apiVersion: ray.io/v1
  kind: RayCluster
  resource: rayclusters
  podSets:
  - {template: .spec.headGroupSpec.template}
  - &rayWorkers {each: .spec.workerGroupSpecs, template: .template, count: {field: .replicas, default: 1}}
  neverEnds: true

- apiVersion: ray.io/v1
  kind: RayJob
  resource: rayjobs
  podSets:
  - {template: .spec.rayClusterSpec.headGroupSpec.template}
  - {<<: *rayWorkers, each: .spec.rayClusterSpec.workerGroupSpecs}
