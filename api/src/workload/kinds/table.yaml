# What the webhook and the controllers know of each kind. docs/kinds.md describes the fields.
# The controller's role is generated from this table.

- {apiVersion: v1, kind: ConfigMap, resource: configmaps}
- {apiVersion: v1, kind: PersistentVolumeClaim, resource: persistentvolumeclaims}
- {apiVersion: v1, kind: Service, resource: services, longestName: 63}
- {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: PodGroup, resource: podgroups}
- {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, resource: podgroups}

- apiVersion: v1
  kind: Pod
  resource: pods
  exact: true
  podSets: [{template: ""}]
  # A failed Pod has the failure grace period, like any other failed pod.
  succeeded: [{field: .status.phase, is: [Succeeded]}]

- apiVersion: apps/v1
  kind: Deployment
  resource: deployments
  exact: true
  podSets: &replicas
  - {template: .spec.template, count: {field: .spec.replicas, default: 1}}
  neverEnds: true

- apiVersion: apps/v1
  kind: StatefulSet
  resource: statefulsets
  staged: true
  exact: true
  podSets: *replicas
  neverEnds: true

- apiVersion: apps/v1
  kind: ReplicaSet
  resource: replicasets
  podSets: *replicas
  neverEnds: true

- apiVersion: batch/v1
  kind: Job
  resource: jobs
  exact: true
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
  exact: true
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

- &kubeflow
  apiVersion: kubeflow.org/v1
  kind: TFJob
  resource: tfjobs
  longestName: 63
  podSets:
  - &role
    at: .spec.tfReplicaSpecs.Chief
    template: .template
    count: {field: .replicas, default: 1}
    podIndexLabel: training.kubeflow.org/replica-index
  - {<<: *role, at: .spec.tfReplicaSpecs.Master}
  - {<<: *role, at: .spec.tfReplicaSpecs.PS}
  - {<<: *role, at: .spec.tfReplicaSpecs.Worker}
  - {<<: *role, at: .spec.tfReplicaSpecs.Evaluator}
  succeeded: [{condition: Succeeded}]
  failed: [{condition: Failed}]
  ttl: .spec.runPolicy.ttlSecondsAfterFinished

- <<: *kubeflow
  kind: PyTorchJob
  resource: pytorchjobs
  exact: true
  podSets:
  - {<<: *role, at: .spec.pytorchReplicaSpecs.Master}
  - {<<: *role, at: .spec.pytorchReplicaSpecs.Worker}

- <<: *kubeflow
  kind: XGBoostJob
  resource: xgboostjobs
  podSets:
  - {<<: *role, at: .spec.xgbReplicaSpecs.Master}
  - {<<: *role, at: .spec.xgbReplicaSpecs.Worker}

- <<: *kubeflow
  kind: PaddleJob
  resource: paddlejobs
  podSets:
  - {<<: *role, at: .spec.paddleReplicaSpecs.Master}
  - {<<: *role, at: .spec.paddleReplicaSpecs.Worker}

- <<: *kubeflow
  kind: JAXJob
  resource: jaxjobs
  podSets:
  - {<<: *role, at: .spec.jaxReplicaSpecs.Worker}

- &mpi
  <<: *kubeflow
  kind: MPIJob
  resource: mpijobs
  staged: true
  podSets:
  - {<<: *role, at: .spec.mpiReplicaSpecs.Launcher}
  - {<<: *role, at: .spec.mpiReplicaSpecs.Worker, count: {field: .replicas, default: 0}}

- {<<: *mpi, apiVersion: kubeflow.org/v2beta1}

- apiVersion: leaderworkerset.x-k8s.io/v1
  kind: LeaderWorkerSet
  resource: leaderworkersets
  longestName: 63
  staged: true
  podSets:
  - template: .spec.leaderWorkerTemplate.leaderTemplate
    count: &groups {field: .spec.replicas, default: 1}
    unless: {absent: .spec.leaderWorkerTemplate.leaderTemplate}
  # With no template of its own, the leader is made from the workers'.
  - template: .spec.leaderWorkerTemplate.workerTemplate
    count:
      product:
      - *groups
      - sum:
        - {field: .spec.leaderWorkerTemplate.size, default: 1}
        - {if: {absent: .spec.leaderWorkerTemplate.leaderTemplate}, then: 0, else: -1}
  neverEnds: true

# Aborted is no verdict: such a job can be resumed.
- apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  resource: jobs
  longestName: 63
  staged: true
  podSets: [{each: .spec.tasks, template: .template, count: {field: .replicas, default: 0}}]
  succeeded: [{field: .status.state.phase, is: [Completed]}]
  failed: [{field: .status.state.phase, is: [Failed, Terminated]}]
  succeededPods: .status.succeeded
  ttl: .spec.ttlSecondsAfterFinished

# A RayCluster's `failed` state can pass, so it is no verdict.
- apiVersion: ray.io/v1
  kind: RayCluster
  resource: rayclusters
  podSets:
  - {template: .spec.headGroupSpec.template}
  - &rayWorkers
    each: .spec.workerGroupSpecs
    template: .template
    count:
      if: {field: .suspend, is: [true]}
      then: 0
      else:
        product:
        - {field: .numOfHosts, default: 1}
        - min: [{max: [{field: .replicas, default: 0}, {field: .minReplicas}]}, {field: .maxReplicas}]
  neverEnds: true

- apiVersion: ray.io/v1
  kind: RayJob
  resource: rayjobs
  staged: true
  podSets:
  - {at: .spec.rayClusterSpec, template: .headGroupSpec.template}
  - {<<: *rayWorkers, each: .spec.rayClusterSpec.workerGroupSpecs}
  - at: .spec.submitterPodTemplate
    template: ""
    unless: {field: .spec.submissionMode, is: [HTTPMode, InteractiveMode, SidecarMode]}
  succeeded: [&complete {field: .status.jobDeploymentStatus, is: [Complete]}]
  failed: [{field: .status.jobDeploymentStatus, is: [Failed, ValidationFailed]}]
  stopped: [{all: [*complete, {field: .status.jobStatus, is: [STOPPED]}]}]
