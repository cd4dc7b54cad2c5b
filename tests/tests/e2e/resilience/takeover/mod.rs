//! Our controller inherits wrappers, components and pods in the shape that the Go operator v1.2.1 writes.

mod go;

use std::{collections::BTreeSet, sync::Arc};

use futures::future::join_all;
use oarlock_api::workload::label;
use oarlock_testbed::{Integration, Kueue, eventually};
use oarlock_tests::{Cluster, History, Version, manifest::*};
use oarlock_xtask::Binary;
use serde_json::{Value, json};

use self::go::*;

fn generated(prefix: &str) -> Value {
    job("", 1, pod_template()).with("/metadata", json!({"generateName": prefix}))
}

fn suspended(wrapper: Value) -> Value {
    wrapper.with("/spec/suspend", true)
}

/// Our webhook is serving, and no controller runs.
async fn switched(mut cluster: Cluster) -> Arc<Cluster> {
    let webhook = cluster.stack.start(Binary::Webhook, &[]).await.unwrap();
    cluster.stack.route_admission(webhook.admission_port).await.unwrap();
    cluster.replicas.push(webhook);
    Arc::new(cluster)
}

#[tokio::test]
async fn wrappers_in_every_phase_carry_on_with_their_pods_counts_and_deadlines() {
    let go = Go::on(&switched(Cluster::installed().await).await).await;
    let team = &go.team;
    let one = |phase, resets, conditions| Left { phase, resets, conditions, components: &[(CREATED, true)] };
    let second_try = job("pair", 1, pod_template())
        .with("/spec/backoffLimit", 1)
        .with("/spec/podReplacementPolicy", "Failed");
    let slow = |name| wrapper(name, [pod(name).script("stop-after", "1s")]);
    let cases = [
        (suspended(solo("waiting")), Left { components: &[(UNTOUCHED, false)], ..one("Suspended", 0, &[]) }),
        (
            gang("half"),
            Left {
                components: &[(CREATED, true), (CREATED, true), (INITIATED, true), (UNTOUCHED, false)],
                ..one("Resuming", 0, &[])
            },
        ),
        (solo("running").impatient(3), one("Running", 2, &[READY])),
        (
            wrapper("pair", [service("pair"), second_try, pod("helper")])
                .setting("failureGracePeriodDuration", "1h"),
            Left { components: &[(CREATED, true); 3], ..one("Running", 0, &[READY]) },
        ),
        (
            wrapper("cold", [pod("cold").script("hold", "pending")])
                .impatient(3)
                .setting("warmupGracePeriodDuration", "1h"),
            one("Running", 3, &[]),
        ),
        (
            solo("pausing").setting("retryPausePeriodDuration", "1h"),
            Left {
                components: &[(DELETED, false)],
                ..one(
                    "Resetting",
                    2,
                    &[
                        FAULTY,
                        CLEARED,
                        "ResourcesDeployed False Resetting Resources deleted for resetting AppWrapper",
                    ],
                )
            },
        ),
        (
            slow("held").setting("deletionOnFailureGracePeriodDuration", "1h"),
            one("Failed", 3, &[FAULTY, "DeletingResources False DeletionPaused"]),
        ),
        (
            solo("done").setting("successTTLDuration", "1h"),
            one(
                "Succeeded",
                1,
                &[READY, "QuotaReserved False Succeeded", "ResourcesDeployed True Succeeded"],
            ),
        ),
        (suspended(slow("leaving")), one("Suspending", 1, &[READY, DELETING])),
        (slow("deleted"), one("Terminating", 0, &[READY, DELETING])),
    ];
    join_all(cases.map(|(wrapper, left)| go.leave(wrapper, left))).await;
    team.delete(&solo("deleted")).await;
    team.running_pod("done").await;
    team.exit("done", 0).await;
    let (_controller, last_by_go) =
        go.hand_over(&["half", "running", "pair", "held", "leaving", "deleted"]).await;

    team.ready_after(0, "half").await;
    assert_eq!(go.released("leaving").await.object["status"]["resettingCount"], 1);
    go.released("deleted").await;
    team.gone(&solo("deleted")).await;

    // The Job completes on its second pod, and the failed one stays behind.
    let job_pod = async |other_than: &str| {
        let runs = |pod: &Version| {
            let metadata = &pod.object["metadata"];
            metadata["labels"]["job-name"] == "pair"
                && metadata["name"] != other_than
                && pod.object["status"]["phase"] == "Running"
        };
        let found = eventually("the Job's pod", || async { team.pods.matching(runs).pop() });
        found.await.unwrap().object["metadata"]["name"].as_str().unwrap().to_owned()
    };
    let first = job_pod("").await;
    team.exit(&first, 1).await;
    assert_eq!(team.turned(0, "pair", "Unhealthy", "True").await.says("Unhealthy"), "True FoundFailedPods");

    let resumed = team.phase("pausing", "Resuming").await;
    resumed.assert_waited(go.start, LEFT);
    go.assert_tracked_by_uid(resumed.revision, "pausing", 2).await;
    let failed = team.phase("cold", "Failed").await;
    failed.assert_waited(go.start, LEFT);
    assert_eq!(failed.says("Unhealthy"), "True InsufficientPodsReady");
    for name in ["held", "done"] {
        let is_deleted =
            |pod: &Version| pod.removed || !pod.object["metadata"]["deletionTimestamp"].is_null();
        team.pods.first(name, is_deleted).await.assert_waited(go.start, LEFT);
        team.turned(0, name, "ResourcesDeployed", "False").await;
    }
    assert_eq!(go.released("held").await.object["status"]["phase"], "Failed");

    // These needed nothing, and cost no write.
    for name in ["waiting", "running"] {
        assert!(team.wrappers.of(name).iter().all(|version| version.revision <= last_by_go), "{name}");
    }
    Go::assert_kept(&team.pods, "running", 1).await;
    team.exit("running", 1).await;
    go.assert_tracked_by_uid(last_by_go, "running", 3).await;
    team.suspend(&solo("waiting"), false).await;
    go.assert_tracked_by_uid(last_by_go, "waiting", 0).await;

    team.exit(&job_pod(&first).await, 0).await;
    team.exit("helper", 0).await;
    team.phase("pair", "Succeeded").await;
    assert_eq!(team.wrappers.phases("pair"), ["Running", "Succeeded"]);
    assert_eq!(team.wrappers.phases("half"), ["Resuming", "Running"]);
    Go::assert_kept(&team.pods, "pair", 3).await;
    Go::assert_kept(&team.pods, "half", 3).await;
}

#[tokio::test]
async fn a_component_that_go_created_but_did_not_record_is_adopted() {
    let go = Go::on(&switched(Cluster::installed().await).await).await;
    let team = &go.team;
    let first = |components| Left { phase: "Resuming", resets: 0, conditions: &[], components };
    let retry = || Left { resets: 1, conditions: &[FAULTY, CLEARED], ..first(&[(DELETED, true)]) };
    let cases = [
        (
            wrapper("twins", [generated("twin-"), generated("twin-")]),
            first(&[(CREATED, true), (INITIATED, true)]),
        ),
        (wrapper("unmade", [generated("unmade-")]), first(&[(INITIATED, false)])),
        (wrapper("retried", [generated("retried-")]), retry()),
        (wrapper("named", [job("named", 1, pod_template())]), retry()),
        (suspended(wrapper("evicted", [generated("evicted-")])), first(&[(INITIATED, true)])),
        (wrapper("deleted", [generated("deleted-")]), retry()),
    ];
    join_all(cases.map(|(wrapper, left)| go.leave(wrapper, left))).await;
    team.delete(&solo("deleted")).await;
    let stranger = team.create(&generated("unmade-").label(label::WRAPPER, "unmade")).await;
    let _controller = go.hand_over(&["twins", "retried", "named", "evicted", "deleted"]).await;

    go.released("evicted").await;
    go.released("deleted").await;
    for (name, count) in [("twins", 2), ("retried", 1), ("named", 1), ("unmade", 1)] {
        let ready = team.ready_after(0, name).await;
        let entries = ready.object["status"]["componentStatus"].as_array().unwrap();
        let recorded: BTreeSet<_> = entries.iter().map(|entry| entry["name"].as_str()).collect();
        let jobs = team.list("batch/v1", "Job").await;
        let owned = jobs.iter().filter(|job| job["metadata"]["ownerReferences"][0]["name"] == name);
        assert_eq!(owned.map(|job| job["metadata"]["name"].as_str()).collect::<BTreeSet<_>>(), recorded);
        assert_eq!((recorded.len(), team.pods_of(name).await.len()), (count, count), "{name}");
        assert!(!recorded.contains(&stranger["metadata"]["name"].as_str()));
    }
    for (name, count) in [("twins", 2), ("retried", 1), ("named", 1)] {
        Go::assert_kept(&go.jobs, name, count).await;
        Go::assert_kept(&team.pods, name, count).await;
    }
}

#[tokio::test]
async fn an_admitted_workload_that_go_made_is_kept_and_finished() {
    const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
    let cluster = Cluster::installed().await;
    let _kueue =
        Kueue::builder().integration(Integration::External).start(&cluster.stack.plane).await.unwrap();
    let go = Go::on(&switched(cluster).await).await;
    let (team, stack) = (&go.team, &go.team.cluster.stack);
    let flavors = json!([{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 1}]}]);
    let quota = json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]});
    for shared in
        [object(KUEUE, "ResourceFlavor", "any", json!({})), object(KUEUE, "ClusterQueue", "all", quota)]
    {
        stack.plane.apply(&shared.to_string()).await.unwrap();
    }
    team.create(&object(KUEUE, "LocalQueue", "queue", json!({"clusterQueue": "all"}))).await;

    // As v0.30 makes it: with none of a pod's defaults, and under a name that we need not arrive at.
    let workloads = History::record(team.api(KUEUE, "Workload")).await;
    let stored = team.create(&suspended(solo("queued")).label("kueue.x-k8s.io/queue-name", "queue")).await;
    let (name, uid) = ("appwrapper-queued-0a1b2", stored["metadata"]["uid"].as_str().unwrap());
    let spec = json!({"queueName": "queue", "priority": 0, "podSets": [{"name": "queued-0", "count": 1, "template": pod_template()}]});
    let workload = object(KUEUE, "Workload", name, spec)
        .label("kueue.x-k8s.io/job-uid", uid)
        .with("/metadata/finalizers", json!(["kueue.x-k8s.io/resource-in-use"]))
        .with("/metadata/ownerReferences", owned_by(&stored));
    team.create(&workload).await;
    workloads.first(name, |held| held.says("Admitted").starts_with("True")).await;
    let components = stored["spec"]["components"].clone().with("/0/podSetInfos", json!([{}]));
    let start = json!({"spec": {"suspend": false, "components": components}});
    let started =
        eventually("the webhook to see the admission", || team.try_patch(&stored, start.clone())).await;
    let left = Left { phase: "Running", resets: 0, conditions: &[READY], components: &[(CREATED, true)] };
    go.act_on(started.unwrap(), left).await;

    let _controllers = (go.hand_over(&["queued"]).await, stack.start(Binary::Workload, &[]).await.unwrap());
    workloads.first(name, |held| held.says("PodsReady").starts_with("True")).await;
    team.exit("queued", 0).await;
    workloads.first(name, |held| held.says("Finished") == "True Succeeded").await;
    assert!(workloads.matching(|held| held.removed || held.object["metadata"]["name"] != name).is_empty());
    team.phase("queued", "Succeeded").await;
    assert_eq!(team.wrappers.phases("queued"), ["Running", "Succeeded"]);
    Go::assert_kept(&team.pods, "queued", 1).await;
}
