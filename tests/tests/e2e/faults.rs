//! The Go operator's faults that a healthy cluster shows. `outages` has those of a slow one.

use std::time::Instant;

use oarlock_api::workload::label;
use oarlock_tests::{Team, manifest::*};
use serde_json::{Value, json};

#[tokio::test]
async fn a_stranger_with_a_components_name_fails_the_wrapper_and_is_unharmed() {
    let team = Team::shared().await;
    let stranger = team.create(&job("taken", 1, pod_template()).label(label::WRAPPER, "late")).await;
    let late = wrapper("late", [job("taken", 1, pod_template())]);
    team.create(&late).await;
    let failed = team.phase("late", "Failed").await;
    assert_eq!(failed.says("Unhealthy"), "True CreateFailed");
    assert_eq!(failed.deployed(), ["False"]);

    team.delete(&late).await;
    team.gone(&late).await;
    assert_eq!(team.get(&stranger).await.unwrap()["metadata"]["uid"], stranger["metadata"]["uid"]);
}

#[tokio::test]
async fn a_strangers_pod_with_the_wrappers_label_is_neither_counted_nor_deleted() {
    let team = Team::shared().await;
    let stranger = team.create(&pod("stranger").label(label::WRAPPER, "gang")).await;
    team.running_pod("gang").await;
    let gang =
        wrapper("gang", [job_set("podless")]).impatient(0).setting("admissionGracePeriodDuration", "1s");
    team.create(&gang.setting("forcefulDeletionGracePeriodDuration", "0s")).await;
    let released = team.turned(0, "gang", "QuotaReserved", "False").await;
    assert_eq!(released.says("Unhealthy"), "True InsufficientPodsReady");
    assert_eq!(team.get(&stranger).await.unwrap()["metadata"]["deletionTimestamp"], Value::Null);
}

#[tokio::test]
async fn a_job_succeeds_only_with_its_last_completion() {
    let team = Team::shared().await;
    let serial = job("serial", 1, pod_template().script("run-for", "100ms")).with("/spec/completions", 3);
    team.create(&wrapper("serial", [serial.clone()])).await;
    team.phase("serial", "Succeeded").await;
    let job = team.get(&serial).await.unwrap();
    assert_eq!(job["status"]["succeeded"], 3);
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn a_job_that_completes_despite_a_failed_pod_succeeds() {
    let team = Team::shared().await;
    let retried = job("retried", 1, pod_template()).with("/spec/backoffLimit", 1);
    let running = team.run(&wrapper("retried", [retried])).await;
    for code in [1, 0] {
        team.exit(&team.running_pod("retried").await, code).await;
    }
    let ended = team.ended(&running).await;
    assert_eq!(ended.object["status"]["phase"], "Succeeded");
    assert_eq!(ended.says("Unhealthy"), "False FoundNoFailedPods");
}

#[tokio::test]
async fn a_job_removed_by_its_own_ttl_still_counts_as_succeeded() {
    let team = Team::shared().await;
    let brief = job("brief", 1, pod_template()).with("/spec/ttlSecondsAfterFinished", 0);
    let running = team.run(&wrapper("gang", [brief.clone(), pod("main")])).await;
    assert_eq!(team.get(&brief).await.unwrap()["spec"]["ttlSecondsAfterFinished"], Value::Null);
    let pods = team.pods_of("gang").await;
    let mut names = pods.iter().filter_map(|pod| pod["metadata"]["name"].as_str());
    team.exit(names.find(|name| *name != "main").unwrap(), 0).await;
    team.gone(&brief).await;
    team.exit("main", 0).await;
    assert_eq!(team.ended(&running).await.object["status"]["phase"], "Succeeded");
}

#[tokio::test]
async fn a_shortfall_after_readiness_gets_the_failure_grace_period() {
    let team = Team::shared().await;
    let web = deployment("web", 1, pod_template());
    let running = team.run(&wrapper("web", [web.clone()]).setting("failureGracePeriodDuration", "2s")).await;
    team.try_patch(&running.object, json!({}).setting("warmupGracePeriodDuration", "0s")).await.unwrap();
    let start = Instant::now();
    team.try_patch(&web, json!({"spec": {"replicas": 0}})).await.unwrap();
    let ended = team.ended(&running).await;
    ended.assert_waited(start, 2);
    assert_eq!(ended.says("Unhealthy"), "True InsufficientPodsReady");
}

#[tokio::test]
async fn null_fields_count_as_absent() {
    let team = Team::shared().await;
    let nulls = ["/spec/tolerations", "/spec/nodeSelector", "/spec/affinity", "/metadata/labels"];
    let odd = nulls.into_iter().fold(pod("odd"), |pod, field| pod.with(field, Value::Null));
    let info =
        json!([{"tolerations": [{"key": "spot", "operator": "Exists"}], "nodeSelector": {"zone": "a"}}]);
    team.run(&wrapper("odd", [odd.clone()]).with("/spec/components/0/podSetInfos", info)).await;
    assert_eq!(team.get(&odd).await.unwrap()["spec"]["tolerations"][0]["key"], "spot");
}

#[tokio::test]
async fn an_error_too_long_for_a_condition_is_cut_and_quota_is_freed() {
    let team = Team::shared().await;
    let keys: Value = (0..400).map(|index| (format!("not a key {index}"), "")).collect();
    team.create(&wrapper("long", [config_map("long").with("/data", keys), pod("long")])).await;
    let released = team.turned(0, "long", "QuotaReserved", "False").await;
    assert_eq!(released.says("Unhealthy"), "True CreateFailed");
    assert!(released.message("Unhealthy").starts_with("cannot create ConfigMap long"));
    assert_eq!(team.wrappers.phases("long"), ["Resuming", "Failed"]);
}
