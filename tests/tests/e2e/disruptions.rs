//! Pods lost through no fault of the workload's.

use std::{sync::Arc, time::Instant};

use futures::future::join_all;
use oarlock_tests::{Cluster, Team, Version, assert_mentions, condition, manifest::*};
use oarlock_xtask::Binary;
use serde_json::{Value, json};

const EXCUSED: &str = "Resetting, 0 retries, 1 disruptions";

/// A bare Pod and a Job, each of one pod from this template.
fn bare_and_in_a_job(template: &Value) -> [Value; 2] {
    let bare = template.clone().with("/apiVersion", "v1").with("/kind", "Pod").with("/metadata/name", "it");
    [bare, job("it", 1, template.clone())]
}

/// Runs a wrapper of one held pod, with no retries, on the team's own node. Returns the pod's name too.
async fn run_apart(team: &Team, component: Value) -> (Version, String) {
    // Nothing can replace a bare Pod, so it must not need the grace period to end.
    let grace = if component["kind"] == "Pod" { "1h" } else { "0s" };
    team.create(&wrapper("it", [component]).impatient(0).setting("failureGracePeriodDuration", grace)).await;
    let made =
        oarlock_testbed::eventually("a pod", || async { team.pods_of("it").await.pop() }).await.unwrap();
    let name = made["metadata"]["name"].as_str().unwrap().to_owned();
    team.run_on_own_node(&name).await;
    (team.ready_after(0, "it").await, name)
}

#[tokio::test]
async fn eviction_and_preemption_use_no_retry_even_at_the_limit() {
    let causes = ["EvictionByEvictionAPI", "PreemptionByScheduler", "TerminationByKubelet"];
    let cases = causes.into_iter().flat_map(|cause| bare_and_in_a_job(&pod_template()).map(|it| (cause, it)));
    join_all(cases.map(async |(cause, component)| {
        let team = Team::shared().await;
        let limited =
            wrapper("it", [component.clone()]).setting("retryLimit", "0").setting("terminalExitCodes", "143");
        // With no pause and no pod left, Resetting would never be stored.
        let paused = limited.setting("retryPausePeriodDuration", "1s");
        let running = team.run(&paused.setting("failureGracePeriodDuration", "1h")).await;
        let name = team.running_pod("it").await;
        match cause {
            "EvictionByEvictionAPI" => team.evict(&name).await,
            "TerminationByKubelet" => evict_by_kubelet(&team, &name).await,
            _ => team.disrupt(&name, cause).await,
        }
        let ended = team.ended(&running).await;
        assert_eq!(ended.standing(), EXCUSED, "{cause}, {component}");
        assert_eq!(ended.says("Unhealthy"), "True Disrupted");
        let shown = ["name", "node", "reason"].map(|at| ended.status(&format!("attempts/0/pod/{at}")));
        assert_eq!(shown, [&name, "simulated", cause]);
        team.next_attempt(&running).await;
        team.assert_quota_covered().await;
    }))
    .await;
}

#[tokio::test]
async fn disruptions_have_their_own_limit_and_excuse_no_fault_of_a_later_attempt() {
    let team = Team::shared().await;
    let limited = wrapper("it", [job("it", 1, pod_template())]).impatient(1).setting("disruptionLimit", "2");
    team.create(&limited).await;
    for (attempt, is_fault) in (1..).zip([false, false, true, false]) {
        let running = team.attempt_runs("it", attempt).await;
        team.ready_after(running.revision - 1, "it").await;
        let name = team.running_pod("it").await;
        if is_fault { team.exit(&name, 1).await } else { team.evict(&name).await }
    }
    let failed = team.phase("it", "Failed").await;
    assert_eq!(failed.standing(), "Failed, 1 retries, 2 disruptions");
    assert_mentions(failed.message("Unhealthy"), &["disruptionLimit of 2"]);
    let reasons = [0, 1, 2, 3].map(|index| failed.status(&format!("attempts/{index}/disrupted")) == true);
    assert_eq!(reasons, [true, true, false, true]);
}

#[tokio::test]
async fn a_pod_that_is_replaced_in_time_costs_no_reset_and_excuses_a_failure_that_follows() {
    let team = Team::shared().await;
    let tolerant = job("it", 1, pod_template()).with(
        "/spec/podFailurePolicy/rules",
        json!([{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]),
    );
    let running = team.run(&wrapper("it", [tolerant]).setting("retryLimit", "0")).await;
    team.evict(&team.running_pod("it").await).await;
    let short = team.turned(running.revision, "it", "PodsReady", "False").await;
    assert_eq!(team.ready_after(short.revision, "it").await.status("attempt"), 1);

    team.exit(&team.running_pod("it").await, 1).await;
    assert_eq!(team.ended(&running).await.standing(), EXCUSED);
}

#[tokio::test]
async fn a_pod_on_a_deleted_node_uses_no_retry_and_does_not_wait_out_the_forceful_period() {
    join_all(bare_and_in_a_job(&pod_template().script("hold", "pending")).map(async |component| {
        let team = Team::shared().await;
        let (running, name) = run_apart(&team, component).await;
        team.on_own_node("delete", &[]).await;
        let ended = team.ended(&running).await;
        assert_eq!(ended.standing(), EXCUSED);
        let shown = ["name", "node", "reason"].map(|at| ended.status(&format!("attempts/0/pod/{at}")));
        assert_eq!(shown, [&name, &team.namespace, "NodeLost"]);
        let removal = team.pods.first(&name, |pod| pod.removed).await;
        assert!(team.attempt_runs("it", 2).await.revision > removal.revision);
    }))
    .await;
}

#[tokio::test]
async fn autopilot_evacuates_a_job_at_its_retry_limit() {
    let team = Team::shared().await;
    let template = json!({"spec": gpu_pod("")["spec"]}).script("hold", "pending");
    let (running, _) = run_apart(&team, job("it", 1, template)).await;
    team.on_own_node("label", &["autopilot.ibm.com/gpuhealth=EVICT"]).await;
    let ended = team.ended(&running).await;
    assert_eq!([ended.standing(), ended.says("Unhealthy")], [EXCUSED, "True AutopilotNoExecute"]);
}

#[tokio::test]
async fn a_worker_on_a_node_that_is_powered_off_is_forced_out_and_the_job_restarts() {
    let (team, place) = (Team::shared().await, "/spec/pytorchReplicaSpecs/Master/template");
    let template = pod_template().script("hold", "pending").with("/spec/restartPolicy", "OnFailure");
    let torch = pytorch_job("it").with(place, template);
    team.create(
        &wrapper("it", [torch.clone()]).impatient(0).setting("forcefulDeletionGracePeriodDuration", "2s"),
    )
    .await;
    team.phase("it", "Running").await;
    team.make_pod(&torch, place, "worker").await;
    team.run_on_own_node("worker").await;
    let (running, start) = (team.ready_after(0, "it").await, Instant::now());
    team.try_patch(&running.object, json!({}).setting("warmupGracePeriodDuration", "0s")).await.unwrap();

    team.disrupt("worker", "DeletionByTaintManager").await;
    assert_eq!(team.ended(&running).await.standing(), EXCUSED);
    let removal = team.pods.first("worker", |pod| pod.removed).await;
    removal.assert_waited(start, 2);
    assert!(
        team.reached("it", |wrapper| wrapper["status"]["attempt"] == 2).await.revision > removal.revision
    );
}

#[tokio::test]
async fn a_bare_pod_that_went_while_the_controller_was_down_counts_as_disrupted() {
    let cluster = Arc::new(Cluster::installed().await);
    let start = async |binary| cluster.stack.start(binary, &["--leader-elect=false"]).await.unwrap();
    let (webhook, controller) = tokio::join!(start(Binary::Webhook), start(Binary::AppWrapper));
    cluster.stack.route_admission(webhook.admission_port).await.unwrap();
    let team = Team::on(&cluster).await;
    let running = team.run(&solo("it").setting("retryLimit", "0")).await;
    drop(controller);
    team.delete(&pod("it")).await;
    team.gone(&pod("it")).await;
    let _successor = start(Binary::AppWrapper).await;
    assert_eq!(team.ended(&running).await.standing(), EXCUSED);
}

/// Under node pressure, the kubelet leaves the pod in the API as a failed one.
async fn evict_by_kubelet(team: &Team, name: &str) {
    let mark = json!({"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"});
    team.patch_status(&pod(name), json!({"phase": "Failed", "reason": "Evicted", "conditions": [mark]}))
        .await;
}

#[tokio::test]
async fn an_evicted_pod_that_is_replaced_is_no_failure_but_one_that_broke_its_own_limit_is() {
    let team = Team::shared().await;
    let it = wrapper("it", [deployment("it", 1, pod_template())]).setting("retryLimit", "0");
    team.run(&it).await;
    evict_by_kubelet(&team, &team.running_pod("it").await).await;
    let noted = team.reached("it", |wrapper| wrapper["status"]["lastDisruption"].is_object()).await;
    let replaced = team.ready_after(noted.revision - 1, "it").await;
    assert_eq!(condition(&replaced.object, "Unhealthy")["status"], "False");

    team.run(&wrapper("greedy", [pod("greedy")]).impatient(0)).await;
    team.patch_status(&pod("greedy"), json!({"phase": "Failed", "reason": "Evicted"})).await;
    assert_eq!(
        condition(&team.phase("greedy", "Failed").await.object, "Unhealthy")["reason"],
        "FoundFailedPods"
    );
}

#[tokio::test]
async fn a_peer_that_fails_of_a_dead_node_uses_no_retry() {
    let team = Team::shared().await;
    let name = format!("{}-dead", team.namespace);
    let silent = json!([{"type": "Ready", "status": "Unknown"}]);
    let node = object("v1", "Node", &name, json!({})).with("/status/conditions", silent).to_string();
    team.cluster
        .stack
        .plane
        .kubectl_with_stdin(["create", "-f", "-"], &node)
        .await
        .unwrap()
        .success()
        .unwrap();
    team.create(&wrapper("it", [pod("cut-off").with("/spec/nodeName", name), pod("peer")]).impatient(0))
        .await;
    team.phase("it", "Running").await;
    team.patch_status(
        &pod("cut-off"),
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}),
    )
    .await;
    team.ready_after(0, "it").await;
    team.exit("peer", 1).await;
    let status = team.phase("it", "Resetting").await.object["status"].take();
    assert_eq!(
        (&status["disruptionCount"], &status["attempts"][0]["pod"]["name"]),
        (&json!(1), &json!("cut-off"))
    );
}
