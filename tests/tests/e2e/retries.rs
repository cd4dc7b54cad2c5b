//! Crash loops, what one attempt does differently from the last, and deadlines.

use std::time::Instant;

use futures::future::join_all;
use oarlock_api::workload::label;
use oarlock_tests::{Team, manifest::*};
use serde_json::{Value, json};

fn restarting(name: &str) -> Value {
    wrapper(name, [pod(name).with("/spec/restartPolicy", "OnFailure")])
}

/// The status of a container that has crashed so many times, the last after a second, and is in a state.
fn crashed(times: u32, state: Value) -> Value {
    let exit = json!({"exitCode": 9, "reason": "Error", "message": "no data", "startedAt": "2020-01-01T00:00:00Z", "finishedAt": "2020-01-01T00:00:01Z"});
    json!({"restartCount": times, "state": state, "lastState": {"terminated": exit}})
}

fn backing_off() -> Value {
    crashed(3, json!({"waiting": {"reason": "CrashLoopBackOff"}}))
}

fn running_again(times: u32) -> Value {
    crashed(times, json!({"running": {"startedAt": "2020-01-01T00:00:02Z"}}))
}

#[tokio::test]
async fn a_crash_loop_in_a_running_pod_ends_the_attempt_after_the_grace_period_and_is_recorded() {
    let team = Team::shared().await;
    let running = team.run(&restarting("it").impatient(0).setting("failureGracePeriodDuration", "1s")).await;
    let start = Instant::now();
    team.report_container("it", "Running", backing_off()).await;
    let ended = team.ended(&running).await;
    ended.assert_waited(start, 1);
    assert_eq!(ended.says("Unhealthy"), "True CrashLoop");
    team.gone(&pod("it")).await;
    assert_eq!(
        team.turned(0, "it", "QuotaReserved", "False").await.status("attempts/0/pod"),
        &json!({"name": "it", "node": "simulated", "container": "main", "exitCode": 9, "reason": "Error", "message": "no data"})
    );
}

#[tokio::test]
async fn a_crash_loop_that_ends_costs_no_reset() {
    let team = Team::shared().await;
    team.run(&restarting("it")).await;
    team.report_container("it", "Running", backing_off()).await;
    let unhealthy = team.turned(0, "it", "Unhealthy", "True").await;
    assert_eq!(unhealthy.says("Unhealthy"), "True CrashLoop");
    team.report_container("it", "Running", running_again(4)).await;
    team.turned(unhealthy.revision, "it", "Unhealthy", "False").await;
    assert_eq!(team.wrappers.phases("it"), ["Resuming", "Running"]);
}

#[tokio::test]
async fn one_restarted_or_deleted_member_restarts_the_whole_gang_only_if_asked() {
    let cases = [("true", true), ("true", false), ("false", true), ("false", false)];
    join_all(cases.map(async |(whole, is_deleted)| {
        let team = Team::shared().await;
        let workers = replicas(2).with("/template/spec/restartPolicy", "OnFailure");
        let torch = pytorch_job("it").with("/spec/pytorchReplicaSpecs/Worker", workers);
        team.create(&wrapper("it", [torch.clone()]).setting("restartWholeGang", whole)).await;
        team.phase("it", "Running").await;
        let make = async |role, name| {
            team.make_pod(&torch, &format!("/spec/pytorchReplicaSpecs/{role}/template"), name).await
        };
        for (role, name) in [("Master", "master"), ("Worker", "steady"), ("Worker", "shaky")] {
            make(role, name).await;
        }
        let running = team.ready_after(0, "it").await;
        match is_deleted {
            true => team.delete(&pod("shaky")).await,
            false => team.report_container("shaky", "Running", running_again(1)).await,
        }
        if whole == "false" {
            // The pods' watch shows this after the restart or deletion, so that has been judged by then.
            team.exit("master", 1).await;
            let noticed = team.turned(0, "it", "Unhealthy", "True").await;
            return assert_eq!(noticed.says("Unhealthy"), "True FoundFailedPods");
        }
        let ended = team.ended(&running).await;
        assert_eq!(ended.standing(), "Resetting, 1 retries, 0 disruptions");
        assert_eq!(
            ["reason", "pod/name"].map(|at| ended.status(&format!("attempts/0/{at}"))),
            ["MemberRestarted", "shaky"]
        );
        team.gone(&pod("steady")).await;
    }))
    .await;
}

#[tokio::test]
async fn a_retry_knows_its_number_and_avoids_the_node_that_failed_unless_told_not_to() {
    let away =
        json!({"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["simulated"]}]});
    let preferred = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": away}]}});
    join_all([("true", preferred), ("false", Value::Null)].map(async |(avoid, affinity)| {
        let team = Team::shared().await;
        let told = async || {
            let pod = team.get(&pod("it")).await.unwrap();
            json!([
                pod["metadata"]["labels"][label::ATTEMPT],
                pod["spec"]["containers"][0]["env"],
                pod["spec"]["affinity"]
            ])
        };
        let variables = |attempt| json!([{"name": "APPWRAPPER_ATTEMPT", "value": attempt}]);
        let first = team.run(&solo("it").impatient(1).setting("avoidFailedNode", avoid)).await;
        assert_eq!(told().await, json!(["1", variables("1"), null]));
        team.exit("it", 1).await;
        team.next_attempt(&first).await;
        assert_eq!(told().await, json!(["2", variables("2"), affinity]));
    }))
    .await;
}

/// Without its cap, the second case's second pause would be an hour.
#[tokio::test]
async fn the_pause_grows_by_its_factor_up_to_its_cap() {
    join_all([("3", "1h"), ("3600", "3s")].map(async |(factor, cap)| {
        let team = Team::shared().await;
        let growing = solo("it").impatient(2).setting("retryPausePeriodDuration", "1s");
        let mut running =
            team.run(&growing.setting("retryPauseFactor", factor).setting("retryPauseCap", cap)).await;
        for seconds in [1, 3] {
            let start = Instant::now();
            team.exit("it", 1).await;
            running = team.next_attempt(&running).await;
            running.assert_waited(start, seconds);
        }
    }))
    .await;
}

#[tokio::test]
async fn the_deadline_fails_a_wrapper_that_runs_or_pauses_with_retries_to_spare() {
    let crashing = pod("it").script("run-for", "1ms").script("exit-code", "1");
    join_all([pod("it"), crashing].map(async |component| {
        let (team, start) = (Team::shared().await, Instant::now());
        let slow = wrapper("it", [component]).impatient(5).setting("retryPausePeriodDuration", "1h");
        team.create(&slow.setting("activeDeadlineDuration", "3s")).await;
        let failed = team.phase("it", "Failed").await;
        failed.assert_waited(start, 3);
        assert_eq!(failed.says("Unhealthy"), "True DeadlineExceeded");
        team.turned(0, "it", "QuotaReserved", "False").await;
        team.assert_quota_covered().await;
    }))
    .await;
}

#[tokio::test]
async fn a_finished_wrapper_deletes_itself_after_its_time_to_live() {
    join_all([(0, "Succeeded"), (1, "Failed")].map(async |(code, phase)| {
        let team = Team::shared().await;
        team.run(&solo("it").impatient(0).setting("ttlAfterFinishedDuration", "2s")).await;
        let start = Instant::now();
        team.exit("it", code).await;
        team.phase("it", phase).await;
        team.reached("it", |wrapper| wrapper["metadata"]["deletionTimestamp"].is_string())
            .await
            .assert_waited(start, 2);
        team.gone(&solo("it")).await;
        assert_eq!(team.get(&pod("it")).await, None);
    }))
    .await;
}
