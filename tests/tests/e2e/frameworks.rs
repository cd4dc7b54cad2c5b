//! The pod sets and verdicts of each framework.

use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use oarlock_api::workload::label;
use oarlock_tests::{Cluster, Team, assert_mentions, manifest::*};
use oarlock_xtask::root;
use serde_json::{Value, json};

/// A Kubeflow job whose roles have 1, 2, 3 and so on replicas.
fn kubeflow(kind: &str, field: &str, roles: &[&str]) -> Value {
    let roles: Value = roles.iter().zip(1..).map(|(role, count)| (*role, replicas(count))).collect();
    object("kubeflow.org/v1", kind, "it", json!({field: roles}))
}

fn ray_job() -> Value {
    let cluster = ray_cluster("", [replicas(2)])["spec"].take();
    object("ray.io/v1", "RayJob", "it", json!({"rayClusterSpec": cluster}))
}

fn ray_status(status: &str) -> Value {
    json!({"jobDeploymentStatus": status})
}

/// Runs a wrapper until it has these pod counts, gives its component a status, and returns the outcome.
async fn outcome(team: Team, component: &Value, counts: &[i64], status: &Value) -> String {
    team.create(&wrapper("it", [component.clone()])).await;
    let running = team.phase("it", "Running").await;
    assert_eq!(running.pod_counts(), counts, "{component}");
    team.patch_status(component, status.clone()).await;
    let ended = team.ended(&running).await;
    format!("{} {}", ended.status("phase"), ended.status("attempts/0/reason")).replace('"', "")
}

#[tokio::test]
async fn each_job_kind_is_counted_and_ends_by_its_own_status() {
    let conditions = || [verdict("Succeeded"), verdict("Failed")];
    let volcano =
        object("batch.volcano.sh/v1alpha1", "Job", "it", json!({"tasks": [replicas(1), replicas(4)]}));
    let tf_roles = ["Chief", "Master", "PS", "Worker", "Evaluator"];
    let cases = [
        (mpi_job("it"), vec![1, 3], conditions()),
        (kubeflow("TFJob", "tfReplicaSpecs", &tf_roles), vec![1, 2, 3, 4, 5], conditions()),
        (kubeflow("XGBoostJob", "xgbReplicaSpecs", &["Master", "Worker"]), vec![1, 2], conditions()),
        (kubeflow("PaddleJob", "paddleReplicaSpecs", &["Master", "Worker"]), vec![1, 2], conditions()),
        (kubeflow("JAXJob", "jaxReplicaSpecs", &["Worker"]), vec![1], conditions()),
        (volcano, vec![1, 4], ["Completed", "Failed"].map(|phase| json!({"state": {"phase": phase}}))),
        (
            ray_job().with("/spec/submitterPodTemplate", pod_template()),
            vec![1, 2, 1],
            ["Complete", "Failed"].map(ray_status),
        ),
    ];
    join_all(cases.map(async |(component, counts, ends)| {
        for (status, expected) in ends.iter().zip(["Succeeded Succeeded", "Resetting FailedComponent"]) {
            assert_eq!(
                outcome(Team::shared().await, &component, &counts, status).await,
                expected,
                "{component}"
            );
        }
    }))
    .await;
}

#[tokio::test]
async fn a_ray_job_that_someone_stopped_is_not_retried_even_after_a_disruption() {
    let team = Team::shared().await;
    team.create(&wrapper("it", [ray_job()])).await;
    let running = team.phase("it", "Running").await;
    assert_eq!(running.pod_counts(), [1, 2]);
    team.make_pod(&ray_job(), "/spec/rayClusterSpec/workerGroupSpecs/0/template", "worker").await;
    team.running_pod("it").await;
    team.evict("worker").await;
    team.reached("it", |wrapper| wrapper["status"]["lastDisruption"]["pod"]["name"] == "worker").await;
    team.patch_status(&ray_job(), ray_status("Complete").with("/jobStatus", "STOPPED")).await;
    assert_eq!(team.ended(&running).await.standing(), "Failed, 0 retries, 0 disruptions");
}

#[tokio::test]
async fn kinds_that_never_end_are_counted() {
    let groups = [
        replicas(2).with("/numOfHosts", 4),
        replicas(1).with("/minReplicas", 3),
        replicas(9).with("/maxReplicas", 2).with("/numOfHosts", 3),
        replicas(5).with("/suspend", true),
    ];
    let leaderless = json!({"size": 3, "workerTemplate": pod_template()});
    let cases = [
        (ray_cluster("it", groups), vec![1, 8, 3, 6, 0]),
        (leader_worker_set("it"), vec![2, 4]),
        (leader_worker_set("it").with("/spec/leaderWorkerTemplate", leaderless), vec![6]),
    ];
    join_all(cases.map(async |(component, counts)| {
        let team = Team::shared().await;
        team.create(&wrapper("it", [component])).await;
        assert_eq!(team.phase("it", "Running").await.pod_counts(), counts);
    }))
    .await;
}

#[tokio::test]
async fn a_replica_set_outlives_a_pod_that_succeeds_and_resets_for_one_that_fails() {
    let team = Team::shared().await;
    let set = deployment("it", 1, pod_template()).with("/kind", "ReplicaSet");
    let running = team.run(&wrapper("it", [set]).impatient(1)).await;
    assert_eq!(running.pod_counts(), [1]);
    for code in [0, 1] {
        team.exit(&team.running_pod("it").await, code).await;
    }
    assert_eq!(team.ended(&running).await.says("Unhealthy"), "True FoundFailedPods");
}

#[tokio::test]
async fn a_declared_count_that_is_too_low_warns_and_the_true_one_is_reserved() {
    let team = Team::shared().await;
    let declared = json!([
        {"path": "template.spec.headGroupSpec.template", "replicas": 1},
        {"path": "template.spec.workerGroupSpecs[0].template", "replicas": 2},
    ]);
    let low = wrapper("it", [ray_cluster("it", [replicas(2).with("/numOfHosts", 4)])]);
    let output = team.kubectl(&["create"], &low.with("/spec/components/0/podSets", declared)).await;
    assert_mentions(&output.stderr, &["Warning", "podSets[1].replicas", "8 are reserved"]);
    assert_eq!(team.phase("it", "Running").await.pod_counts(), [1, 8]);
}

#[tokio::test]
async fn a_job_set_that_completes_with_one_of_its_two_jobs_succeeds() {
    let team = Team::shared().await;
    let set =
        job_set("it").with("/spec/replicatedJobs/0/replicas", 2).with("/spec/successPolicy/operator", "Any");
    team.create(&wrapper("it", [set.clone()]).impatient(1)).await;
    team.phase("it", "Running").await;
    for name in ["winner", "loser"] {
        team.make_pod(&set, "/spec/replicatedJobs/0/template/spec/template", name).await;
    }
    let running = team.ready_after(0, "it").await;
    team.exit("winner", 0).await;
    team.patch_status(&set, verdict("Completed")).await;
    team.delete(&pod("loser")).await;
    assert_eq!(team.ended(&running).await.standing(), "Succeeded, 0 retries, 0 disruptions");
}

#[tokio::test]
async fn a_ray_cluster_with_a_generated_name_is_tracked_through_a_passing_failure_and_deleted() {
    let team = Team::shared().await;
    let gang = wrapper("it", [ray_cluster("", []).with("/metadata", json!({"generateName": "ray-"}))]);
    team.create(&gang.clone().impatient(0)).await;
    let running = team.phase("it", "Running").await;
    let ray = ray_cluster(running.status("componentStatus/0/name").as_str().unwrap(), []);
    team.patch_status(&ray, json!({"state": "failed"})).await;
    team.make_pod(&ray, "/spec/headGroupSpec/template", "head").await;
    team.ready_after(0, "it").await;
    team.patch_status(&ray, json!({"state": "ready"})).await;

    team.delete(&gang).await;
    team.wrappers.first("it", |wrapper| wrapper.removed).await;
    assert_eq!(team.wrappers.phases("it"), ["Resuming", "Running", "Terminating"]);
    assert_eq!(team.list("ray.io/v1", "RayCluster").await, [] as [Value; 0]);
}

const CONFIG: &str = "
appwrapper:
  queueName: main
  kinds:
  - apiVersion: example.com/v1
    kind: Sweep
    resource: sweeps
    podSets: [{template: .spec.trial.template, count: {product: [2, {field: .spec.trial.replicas}]}}]
    succeeded: [{field: .status.state, is: [Done]}]
    failed: [{condition: Broken}]
";

/// On a cluster with [`CONFIG`], which serves the added kind and MPIJob v1, and no other third-party kind.
async fn configured() -> Team {
    static SHARED: OnceLock<Arc<Cluster>> = OnceLock::new();
    let start = async || {
        let cluster = Cluster::installed().await;
        let plane = &cluster.stack.plane;
        plane.stand_in_crd("example.com", "v1", "Sweep", "sweeps").await.unwrap();
        plane.stand_in_crd("kubeflow.org", "v1", "MPIJob", "mpijobs").await.unwrap();
        let role = std::fs::read_to_string(root().join("deploy/examples/added-kind-role.yaml")).unwrap();
        plane.apply(&role.replace("secrets", "sweeps").replace(r#"[""]"#, "[example.com]")).await.unwrap();
        cluster.start(CONFIG).await
    };
    let started = move || SHARED.get_or_init(|| Cluster::on_own_thread(start)).clone();
    Team::on(&tokio::task::spawn_blocking(started).await.unwrap()).await
}

#[tokio::test]
async fn a_kind_added_in_the_config_map_is_counted_and_judged_beside_the_built_in_ones() {
    let sweep = object("example.com/v1", "Sweep", "it", json!({"trial": replicas(3)}));
    let old_mpi = mpi_job("it").with("/apiVersion", "kubeflow.org/v1");
    for (component, counts, status, expected) in [
        (&sweep, &[6][..], json!({"state": "Done"}), "Succeeded Succeeded"),
        (&sweep, &[6], verdict("Broken"), "Resetting FailedComponent"),
        (&old_mpi, &[1, 3], verdict("Succeeded"), "Succeeded Succeeded"),
    ] {
        assert_eq!(outcome(configured().await, component, counts, &status).await, expected);
    }
}

#[tokio::test]
async fn a_wrapper_of_a_kind_that_is_not_installed_fails_and_can_be_deleted() {
    let (team, torch) = (configured().await, wrapper("it", [pytorch_job("it")]));
    team.create(&torch).await;
    assert_eq!(team.turned(0, "it", "QuotaReserved", "False").await.status("phase"), "Failed");
    team.delete(&torch).await;
    team.gone(&torch).await;
}

#[tokio::test]
async fn a_retired_config_key_still_applies_and_is_named_in_a_warning() {
    let team = configured().await;
    assert_eq!(team.run(&solo("it")).await.object["metadata"]["labels"][label::QUEUE], "main");
    for replica in &team.cluster.replicas {
        assert_mentions(&replica.process.logs(), &["appwrapper.queueName"]);
    }
}
