//! The verdicts on a running gang.

use std::time::Instant;

use futures::future::join_all;
use oarlock_tests::{Team, assert_mentions, condition, manifest::*};
use serde_json::json;

#[tokio::test]
async fn a_component_deleted_from_outside_fails_the_wrapper_with_no_retry() {
    let cases = [service("lost"), pod("lost"), job("lost", 1, pod_template())].map(async |lost| {
        let team = Team::shared().await;
        let running = team.run(&wrapper("gang", [lost.clone(), pod("other")])).await;
        team.delete(&lost).await;
        let ended = team.ended(&running).await;
        assert_eq!(ended.object["status"]["phase"], "Failed");
        assert_eq!(ended.says("Unhealthy"), "True MissingComponent");
        assert_mentions(ended.message("Unhealthy"), &[&format!("{} lost", lost["kind"].as_str().unwrap())]);
    });
    join_all(cases).await;
}

#[tokio::test]
async fn a_failed_job_resets_with_no_grace_and_names_the_pod_that_failed() {
    let team = Team::shared().await;
    let patient = wrapper("job", [job("job", 1, pod_template())]).setting("failureGracePeriodDuration", "1h");
    let running = team.run(&patient).await;
    let pod = team.running_pod("job").await;
    team.node().finish_pod(&team.namespace, &pod, 137, "OOMKilled").await.unwrap();
    let ended = team.ended(&running).await;
    assert_eq!(ended.object["status"]["phase"], "Resetting");
    assert_eq!(ended.says("Unhealthy"), "True FailedComponent");
    assert_mentions(
        ended.message("Unhealthy"),
        &[&pod, "node simulated", "container main", "137", "OOMKilled"],
    );
}

#[tokio::test]
async fn job_sets_and_pytorch_jobs_end_by_their_own_conditions() {
    let cases = [
        (job_set("it"), "Completed", "Succeeded", "False Resuming"),
        (job_set("it"), "Failed", "Resetting", "True FailedComponent"),
        (pytorch_job("it"), "Succeeded", "Succeeded", "False Resuming"),
        (pytorch_job("it"), "Failed", "Resetting", "True FailedComponent"),
    ];
    join_all(cases.map(async |(component, type_, phase, unhealthy)| {
        let team = Team::shared().await;
        team.create(&wrapper("it", [component.clone()])).await;
        let running = team.phase("it", "Running").await;
        team.patch_status(&component, verdict(type_)).await;
        let ended = team.ended(&running).await;
        assert_eq!(ended.object["status"]["phase"], phase, "{component}");
        assert_eq!(ended.says("Unhealthy"), unhealthy, "{component}");
    }))
    .await;
}

#[tokio::test]
async fn a_component_that_succeeds_but_leaves_pods_running_is_deleted_after_the_grace() {
    let team = Team::shared().await;
    team.create(&wrapper("torch", [pytorch_job("torch")]).setting("failureGracePeriodDuration", "2s")).await;
    team.phase("torch", "Running").await;
    let torch = team.get(&pytorch_job("torch")).await.unwrap();
    let labels = &torch["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["metadata"]["labels"];
    team.create(&pod("master").with("/metadata/labels", labels.clone())).await;
    let (running, start) = (team.ready_after(0, "torch").await, Instant::now());

    team.patch_status(&torch, verdict("Succeeded")).await;
    team.gone(&torch).await;
    assert!(start.elapsed().as_secs() >= 2);
    team.delete(&pod("master")).await;
    assert_eq!(team.ended(&running).await.object["status"]["phase"], "Succeeded");
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn a_failed_pod_is_reported_first_and_resets_after_the_failure_grace_period() {
    let team = Team::shared().await;
    let running = team.run(&gang("gang").setting("failureGracePeriodDuration", "2s")).await;
    let start = Instant::now();
    team.exit("gang-0", 7).await;
    assert_eq!(team.turned(0, "gang", "Unhealthy", "True").await.object["status"]["phase"], "Running");
    let ended = team.ended(&running).await;
    ended.assert_waited(start, 2);
    assert_eq!(ended.object["status"]["phase"], "Resetting");
    assert_eq!(ended.says("Unhealthy"), "True FoundFailedPods");
    assert_mentions(ended.message("Unhealthy"), &["gang-0", "simulated", "main", "code 7", "Error"]);
}

#[tokio::test]
async fn a_failure_that_clears_within_the_grace_period_costs_no_reset() {
    let team = Team::shared().await;
    team.run(&wrapper("web", [deployment("web", 1, pod_template())])).await;
    let failed = team.running_pod("web").await;
    team.exit(&failed, 1).await;
    let unhealthy = team.turned(0, "web", "Unhealthy", "True").await;
    team.delete(&pod(&failed)).await;
    let mended = team.turned(unhealthy.revision, "web", "Unhealthy", "False").await;
    assert_eq!(mended.says("Unhealthy"), "False FoundNoFailedPods");
    assert_eq!(team.wrappers.phases("web"), ["Resuming", "Running"]);
}

#[tokio::test]
async fn exit_codes_decide_whether_a_failure_is_retried() {
    let cases = [
        ("terminalExitCodes", "3, 10", 10, false, "Failed"),
        ("terminalExitCodes", "3, 10", 4, false, "Resetting"),
        ("terminalExitCodes", "3,10", 3, true, "Failed"),
        ("retryableExitCodes", "3, 10", 10, false, "Resetting"),
        ("retryableExitCodes", "3, 10", 4, false, "Failed"),
    ];
    join_all(cases.map(async |(setting, codes, code, in_init, phase)| {
        let team = Team::shared().await;
        let init = json!([{"name": "fetch", "image": "example.invalid/fetch:1"}]);
        let coded = wrapper("it", [pod("it").with("/spec/initContainers", init)]);
        let running = team.run(&coded.impatient(1).setting(setting, codes)).await;
        match in_init {
            true => team.node().fail_init_container(&team.namespace, "it", code).await.unwrap(),
            false => team.exit("it", code).await,
        }
        assert_eq!(team.ended(&running).await.object["status"]["phase"], phase, "{code}, {setting}");
    }))
    .await;
}

#[tokio::test]
async fn a_no_execute_mark_resets_only_users_of_the_resource_and_is_not_counted() {
    let team = Team::shared().await;
    // On a node of their own, so that the mark reaches no other test.
    for (name, pod) in [("cpu", pod("cpu")), ("gpu", gpu_pod("gpu"))] {
        team.create(&wrapper(name, [pod.script("hold", "pending")]).setting("retryLimit", "0")).await;
        team.phase(name, "Running").await;
        team.run_on_own_node(name).await;
    }
    let running = team.ready_after(0, "gpu").await;
    team.on_own_node("label", &["autopilot.ibm.com/gpuhealth=EVICT"]).await;
    let ended = team.ended(&running).await;
    assert_eq!(ended.object["status"]["phase"], "Resetting");
    assert_eq!(ended.says("Unhealthy"), "True AutopilotNoExecute");
    assert_eq!(ended.standing(), "Resetting, 0 retries, 1 disruptions");

    team.patch_status(&pod("cpu"), json!({"phase": "Succeeded"})).await;
    team.phase("cpu", "Succeeded").await;
    assert_eq!(team.wrappers.phases("cpu"), ["Resuming", "Running", "Succeeded"]);
}

#[tokio::test]
async fn running_and_succeeded_pods_together_make_a_gang_ready() {
    let team = Team::shared().await;
    let held = |name| pod(name).script("hold", "pending");
    team.create(&wrapper("pair", [held("done"), held("late")])).await;
    team.phase("pair", "Running").await;
    team.exit("done", 0).await;
    team.node().start_pod(&team.namespace, "late").await.unwrap();
    let (ready, started) = (
        team.ready_after(0, "pair").await,
        team.pods.first("late", |pod| pod.object["status"]["phase"] == "Running").await,
    );
    assert_eq!(ready.says("PodsReady"), "True SufficientPodsReady");
    assert!(ready.revision > started.revision);
}

#[tokio::test]
async fn absent_pods_get_the_admission_period_and_pending_ones_the_warmup_period() {
    let cases = [(job_set("absent"), "2s", "1h"), (pod("pending").script("hold", "pending"), "0s", "2s")];
    join_all(cases.map(async |(component, admission, warmup)| {
        let (team, start) = (Team::shared().await, Instant::now());
        let short = wrapper("short", [component]).setting("admissionGracePeriodDuration", admission);
        team.create(&short.setting("warmupGracePeriodDuration", warmup)).await;
        let reset = team.phase("short", "Resetting").await;
        reset.assert_waited(start, 2);
        assert_eq!(reset.says("Unhealthy"), "True InsufficientPodsReady");
    }))
    .await;
}

#[tokio::test]
async fn a_job_whose_next_pod_never_starts_does_not_hold_quota_for_ever() {
    let team = Team::shared().await;
    let in_turn = job("it", 1, pod_template().script("hold", "pending")).with("/spec/completions", 2);
    let it = wrapper("it", [in_turn]).impatient(0);
    team.create(&it).await;
    let first =
        oarlock_testbed::eventually("a pod", || async { team.pods_of("it").await.pop() }).await.unwrap();
    let first = first["metadata"]["name"].as_str().unwrap();
    team.node().start_pod(&team.namespace, first).await.unwrap();
    team.exit(first, 0).await;
    oarlock_testbed::eventually("the next pod", || async { team.pods_of("it").await.len() == 2 })
        .await
        .unwrap();
    team.try_patch(&it, serde_json::json!({}).setting("warmupGracePeriodDuration", "1s")).await.unwrap();
    let failed = team.phase("it", "Failed").await.object;
    assert!(
        condition(&failed, "Unhealthy")["message"]
            .as_str()
            .unwrap()
            .contains("the next pod is still pending")
    );
}
