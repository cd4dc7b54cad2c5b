//! What the status keeps of each attempt.

use futures::future::join_all;
use oarlock_tests::{Team, manifest::*};
use serde_json::{Value, json};

#[tokio::test]
async fn each_failure_stays_readable_when_retries_have_run_out_and_the_pods_are_gone() {
    let team = Team::shared().await;
    team.create(&wrapper("it", [job("it", 1, pod_template())]).impatient(1)).await;
    let mut expected = Vec::new();
    for (attempt, code, reason, message) in
        [(1, 137, "OOMKilled", "no memory"), (2, 3, "Error", "loss is NaN")]
    {
        team.attempt_runs("it", attempt).await;
        let name = team.running_pod("it").await;
        let exit = json!({"exitCode": code, "reason": reason, "message": message});
        team.report_container(&name, "Failed", json!({"state": {"terminated": exit}})).await;
        expected.push(exit.with("/name", name).with("/node", "simulated").with("/container", "main"));
    }
    let released = team.turned(0, "it", "QuotaReserved", "False").await;
    assert_eq!(team.pods_of("it").await.len(), 0);
    let attempts = released.status("attempts").as_array().unwrap();
    assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| attempt["pod"].clone())), expected);
    let times =
        attempts.iter().flat_map(|attempt| ["startTime", "endTime"].map(|at| attempt[at].as_str().unwrap()));
    assert!(times.is_sorted());
}

#[tokio::test]
async fn the_pod_that_failed_first_is_named() {
    let team = Team::shared().await;
    let running = team.run(&gang("it").setting("failureGracePeriodDuration", "1h")).await;
    for (name, second) in [("it-0", 2), ("it-2", 1), ("it-1", 3)] {
        let exit = json!({"exitCode": second, "finishedAt": format!("2020-01-01T00:00:0{second}Z")});
        team.report_container(name, "Failed", json!({"state": {"terminated": exit}})).await;
    }
    team.try_patch(&running.object, json!({}).impatient(0)).await.unwrap();
    assert_eq!(team.ended(&running).await.status("attempts/0/pod/name"), "it-2");
}

#[tokio::test]
async fn only_the_latest_ten_attempts_are_kept() {
    let team = Team::shared().await;
    let doomed = pod("it").script("run-for", "1ms").script("exit-code", "1");
    team.create(&wrapper("it", [doomed]).impatient(11)).await;
    let failed = team.phase("it", "Failed").await;
    let numbers =
        failed.status("attempts").as_array().unwrap().iter().map(|attempt| attempt["attempt"].clone());
    assert_eq!(Value::from_iter(numbers), Value::from_iter(3..=12));
    assert_eq!(failed.standing(), "Failed, 11 retries, 0 disruptions");
}

#[tokio::test]
async fn a_pod_that_never_started_says_why() {
    let cases = [
        ("Unschedulable", "0/3 nodes are available: 3 Insufficient nvidia.com/gpu"),
        ("ImagePullBackOff", "Back-off pulling image"),
        ("CreateContainerConfigError", r#"secret "token" not found"#),
        ("FailedMount", r#"MountVolume.SetUp failed: secret "token" not found"#),
    ];
    join_all(cases.map(async |(reason, message)| {
        let team = Team::shared().await;
        team.create(&wrapper("it", [pod("fine"), pod("stuck").script("hold", "pending")])).await;
        let running = team.phase("it", "Running").await;
        team.running_pod("it").await;
        let why = json!({"reason": reason, "message": message});
        let wait = |why| team.report_container("stuck", "Pending", json!({}).with("/state/waiting", why));
        match reason {
            "Unschedulable" => {
                let unscheduled = why.with("/type", "PodScheduled").with("/status", "False");
                team.patch_status(&pod("stuck"), json!({"conditions": [unscheduled]})).await;
            }
            "FailedMount" => {
                wait(json!({"reason": "ContainerCreating"})).await;
                let uid = team.get(&pod("stuck")).await.unwrap()["metadata"]["uid"].take();
                let about = json!({"kind": "Pod", "namespace": team.namespace, "name": "stuck", "uid": uid});
                let event = config_map("mount").with("/kind", "Event").with("/type", "Warning");
                team.create(
                    &event.with("/involvedObject", about).with("/reason", reason).with("/message", message),
                )
                .await;
            }
            _ => wait(why).await,
        }
        team.try_patch(&running.object, json!({}).setting("warmupGracePeriodDuration", "0s")).await.unwrap();
        let ended = team.ended(&running).await;
        let shown = ["reason", "pod/name", "pod/reason", "pod/message"]
            .map(|at| ended.status(&format!("attempts/0/{at}")));
        assert_eq!(shown, ["InsufficientPodsReady", "stuck", reason, message]);
    }))
    .await;
}

#[tokio::test]
async fn a_job_that_gives_up_on_a_restarting_container_and_deletes_its_pod_leaves_the_exit_behind() {
    let team = Team::shared().await;
    let restarting = job("it", 1, pod_template().with("/spec/restartPolicy", "OnFailure"));
    team.run(&wrapper("it", [restarting]).setting("retryLimit", "0")).await;
    let name = team.running_pod("it").await;
    let exit = json!({"exitCode": 7, "reason": "Error", "message": "no data"});
    let restarted = json!({"restartCount": 1, "state": {"running": {}}, "lastState": {"terminated": exit}});
    team.report_container(&name, "Running", restarted).await;
    let released = team.turned(0, "it", "QuotaReserved", "False").await;
    let expected = exit.with("/name", name).with("/node", "simulated").with("/container", "main");
    assert_eq!(released.status("attempts/0/pod"), &expected);
}
