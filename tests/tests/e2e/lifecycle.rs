//! The phases, and what leads from each to the next.

use std::time::Instant;

use oarlock_api::workload::FINALIZER;
use oarlock_tests::{Team, assert_mentions, condition, manifest::*};
use serde_json::{Value, json};

#[tokio::test]
async fn a_suspended_gang_keeps_its_quota_until_its_last_pod_is_gone() {
    let team = Team::shared().await;
    let gang = wrapper("gang", [service("gang"), pod("quick"), pod("slow").script("stop-after", "1s")]);
    team.run(&gang).await;

    team.suspend(&gang, true).await;
    let suspended = team.phase("gang", "Suspended").await;
    for type_ in ["QuotaReserved", "ResourcesDeployed", "PodsReady", "Unhealthy", "DeletingResources"] {
        assert_eq!(condition(&suspended.object, type_)["status"], "False", "{type_}");
    }
    assert_eq!(team.get(&service("gang")).await, None);
    assert_eq!(team.event("gang", "Suspending").await, "Suspended while Running");

    team.suspend(&gang, false).await;
    team.ready_after(suspended.revision, "gang").await;
    assert_eq!(
        team.wrappers.phases("gang"),
        ["Resuming", "Running", "Suspending", "Suspended", "Resuming", "Running"]
    );
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn a_wrapper_created_suspended_shows_its_pod_sets_and_deploys_only_when_resumed() {
    let team = Team::shared().await;
    let queued = wrapper("queued", [service("queued"), job("queued", 2, pod_template())]);
    team.create(&queued.clone().with("/spec/suspend", true)).await;
    let suspended = team.phase("queued", "Suspended").await;
    let entries = &suspended.object["status"]["componentStatus"];
    let index = json!({"workload.codeflare.dev.appwrapper/tas-pod-index-label": "batch.kubernetes.io/job-completion-index"});
    assert_eq!(entries[0]["podSets"], json!([]));
    assert_eq!(
        entries[1]["podSets"],
        json!([{"path": "template.spec.template", "replicas": 2, "annotations": index}])
    );
    assert_eq!(suspended.object["spec"]["components"], queued["spec"]["components"]);
    assert_eq!(team.get(&service("queued")).await, None);

    team.suspend(&queued, false).await;
    team.ready_after(0, "queued").await;
    let resuming = team.phase("queued", "Resuming").await;
    assert_eq!(
        ["QuotaReserved", "ResourcesDeployed", "PodsReady", "Unhealthy"].map(|type_| resuming.says(type_)),
        ["True Resuming", "True Resuming", "False Resuming", "False Resuming"]
    );
    assert_eq!(team.wrappers.phases("queued"), ["Suspended", "Resuming", "Running"]);
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn success_frees_quota_at_once_and_resources_after_a_ttl_counted_from_success() {
    let (team, start) = (Team::shared().await, Instant::now());
    let brief = wrapper("brief", [pod("brief").script("run-for", "2s")]);
    team.create(&brief.setting("successTTLDuration", "2s")).await;
    let succeeded = team.phase("brief", "Succeeded").await;
    assert_eq!(succeeded.says("QuotaReserved"), "False Succeeded");
    assert_eq!(succeeded.says("ResourcesDeployed"), "True Succeeded");

    let removal = team.pods.first("brief", |pod| pod.removed).await;
    removal.assert_waited(start, 4);
    assert!(team.turned(0, "brief", "ResourcesDeployed", "False").await.revision > removal.revision);
    assert_eq!(team.wrappers.phases("brief"), ["Resuming", "Running", "Succeeded"]);
    assert_eq!(team.list("v1", "Event").await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_reset_keeps_quota_and_pauses_and_the_retry_limit_ends_in_failed() {
    let team = Team::shared().await;
    let running = team.run(&gang("gang").impatient(1).setting("retryPausePeriodDuration", "2s")).await;
    let start = Instant::now();
    team.exit("gang-1", 1).await;
    let resetting = team.ended(&running).await;
    assert_eq!(resetting.object["status"]["resettingCount"], 1);
    let is_resuming = |wrapper: &Value| wrapper["status"]["phase"] == "Resuming";
    team.reached_after(resetting.revision, "gang", is_resuming).await.assert_waited(start, 2);

    team.ready_after(resetting.revision, "gang").await;
    team.exit("gang-2", 1).await;
    let released = team.turned(0, "gang", "QuotaReserved", "False").await;
    assert_eq!(released.object["status"]["phase"], "Failed");
    assert_eq!(released.object["status"]["resettingCount"], 1);
    assert_eq!(released.deployed(), ["False"; 4]);
    assert_eq!(
        team.wrappers.phases("gang"),
        ["Resuming", "Running", "Resetting", "Resuming", "Running", "Failed"]
    );
    assert!(team.event("gang", "Unhealthy").await.starts_with("FoundFailedPods: pod gang-"));
    team.assert_quota_covered().await;
}

#[tokio::test]
async fn a_suspend_cuts_the_retry_pause_short() {
    let team = Team::shared().await;
    let running = team.run(&solo("paused").impatient(1).setting("retryPausePeriodDuration", "1h")).await;
    team.exit("paused", 1).await;
    team.ended(&running).await;
    team.suspend(&running.object, true).await;
    assert_eq!(team.phase("paused", "Suspended").await.says("Unhealthy"), "False Suspended");
    assert_eq!(team.event("paused", "Suspending").await, "Suspended while Resetting");
}

#[tokio::test]
async fn a_failed_second_attempt_is_kept_for_the_whole_deletion_on_failure_period() {
    let team = Team::shared().await;
    let kept = solo("kept").impatient(1).setting("deletionOnFailureGracePeriodDuration", "2s");
    let first = team.run(&kept.setting("retryPausePeriodDuration", "2s")).await;
    team.exit("kept", 1).await;
    team.ready_after(team.ended(&first).await.revision, "kept").await;

    let start = Instant::now();
    team.exit("kept", 1).await;
    let failed = team.phase("kept", "Failed").await;
    assert_eq!(failed.says("DeletingResources"), "False DeletionPaused");
    team.pods
        .first("kept", |pod| pod.removed && pod.revision > failed.revision)
        .await
        .assert_waited(start, 2);
    team.turned(0, "kept", "QuotaReserved", "False").await.assert_waited(start, 2);
}

#[tokio::test]
async fn a_suspend_ends_the_deletion_on_failure_period() {
    let team = Team::shared().await;
    let kept = gang("kept").impatient(0).setting("deletionOnFailureGracePeriodDuration", "1h");
    team.run(&kept).await;
    team.exit("kept-0", 1).await;
    assert_eq!(team.phase("kept", "Failed").await.says("QuotaReserved"), "True Resuming");
    assert_eq!(team.pods_of("kept").await.len(), 3);

    team.suspend(&kept, true).await;
    assert_eq!(team.turned(0, "kept", "QuotaReserved", "False").await.object["status"]["phase"], "Failed");
    assert_eq!(team.pods_of("kept").await.len(), 0);
}

#[tokio::test]
async fn a_deleted_wrapper_outlasts_its_pods_which_are_forced_after_the_period() {
    let team = Team::shared().await;
    let stuck = wrapper("stuck", [job("stuck", 1, pod_template().script("stop-after", "never"))]);
    team.run(&stuck.clone().setting("forcefulDeletionGracePeriodDuration", "2s")).await;
    let (pod, start) = (team.running_pod("stuck").await, Instant::now());
    team.delete(&stuck).await;

    assert_eq!(team.phase("stuck", "Terminating").await.says("DeletingResources"), "True DeletionInitiated");
    let forced = team.pods.first(&pod, |pod| pod.removed).await;
    forced.assert_waited(start, 2);
    assert!(team.wrappers.first("stuck", |wrapper| wrapper.removed).await.revision > forced.revision);
}

#[tokio::test]
async fn a_wrapper_of_another_manager_is_left_alone_and_loses_our_finalizer() {
    let team = Team::shared().await;
    let theirs = solo("theirs").with("/spec/managedBy", "kueue.x-k8s.io/multikueue");
    assert_eq!(team.create(&theirs).await["metadata"]["finalizers"], Value::Null);
    team.try_patch(&theirs, json!({"metadata": {"finalizers": [FINALIZER, "example.com/other"]}}))
        .await
        .unwrap();
    let seen = team.reached("theirs", |w| w["metadata"]["finalizers"] == json!(["example.com/other"])).await;
    assert_eq!(seen.object["status"], Value::Null);
    assert_eq!(team.get(&pod("theirs")).await, None);

    team.run(&solo("ours").with("/spec/managedBy", "workload.codeflare.dev/appwrapper-controller")).await;
}

#[tokio::test]
async fn a_kind_that_is_no_longer_served_counts_as_gone() {
    let team = Team::shared().await;
    let (plane, group) = (&team.cluster.stack.plane, "scheduling.sigs.k8s.io");
    plane.stand_in_crd(group, "v1alpha1", "PodGroup", "podgroups").await.unwrap();
    let pod_group = object(&format!("{group}/v1alpha1"), "PodGroup", "old", json!({}));
    let old = wrapper("old", [pod_group, pod("old")]).setting("deletionOnFailureGracePeriodDuration", "1h");
    let running = team.run(&old).await;

    plane.kubectl(["delete", "crd", &format!("podgroups.{group}")]).await.unwrap().success().unwrap();
    assert_mentions(team.ended(&running).await.message("Unhealthy"), &["PodGroup old"]);
    team.delete(&old).await;
    team.gone(&old).await;
    assert_eq!(team.get(&pod("old")).await, None);
}
