//! Our controller inherits wrappers, components and pods in the shape that the Go operator v1.2.1 writes.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use oarlock_api::workload::{API_VERSION, KIND, label};
use oarlock_testbed::{Integration, Kueue, eventually};
use oarlock_tests::{Cluster, History, Team, Version, manifest::*};
use oarlock_xtask::{Binary, NAMESPACE, stack::Replica};
use serde_json::{Value, json};

/// Each period under test is an hour, of which this many seconds are left. One that began anew would not end.
const LEFT: u64 = 5;

// A component's `ResourcesDeployed` condition.
const UNTOUCHED: &str = "";
const INITIATED: &str = "Unknown ComponentCreationInitiated";
const CREATED: &str = "True ComponentCreatedSuccessfully";
const DELETED: &str = "False CompononetDeleted";

// A wrapper's conditions, as changes to those with which an attempt begins.
const BEGUN: [&str; 4] =
    ["QuotaReserved True", "ResourcesDeployed True", "PodsReady False", "Unhealthy False"];
const READY: &str = "PodsReady True SufficientPodsReady 1 pods running; 0 pods succeeded";
const FAULTY: &str = "Unhealthy True FailedComponent Found 1 failed components";
const DELETING: &str = "DeletingResources True DeletionInitiated";
const CLEARED: &str = "DeletingResources False DeletionComplete";

/// Plays the Go operator.
struct Go {
    team: Team,
    jobs: History,
    /// Not after the moment from which `LEFT` counts.
    start: Instant,
    /// The time of every condition.
    then: String,
}

/// One wrapper as Go left it. Each component has its condition, and whether its object exists.
struct Left<'a> {
    phase: &'a str,
    resets: u32,
    conditions: &'a [&'a str],
    components: &'a [(&'a str, bool)],
}

impl Go {
    async fn on(cluster: &Arc<Cluster>) -> Self {
        let team = Team::on(cluster).await;
        let jobs = History::record(team.api("batch/v1", "Job")).await;
        let (start, then) = (Instant::now(), Timestamp::now() - Duration::from_secs(3600 - LEFT));
        Self { team, jobs, start, then: format!("{then:.0}") }
    }

    fn condition(&self, text: &str) -> Value {
        let mut words = text.splitn(4, ' ');
        let [type_, status, reason, message] = [(); 4].map(|()| words.next().unwrap_or_default());
        json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": self.then})
    }

    /// Creates a component with only the name label, and returns its name.
    async fn deploy(&self, owner: &Value, template: &Value) -> Value {
        let name = owner["metadata"]["name"].as_str().unwrap();
        let mut object = template.clone().label(label::WRAPPER, name);
        if let Some(pods) = object.pointer_mut("/spec/template") {
            *pods = pods.take().label(label::WRAPPER, name);
        }
        let made = self.team.create(&object.with("/metadata/ownerReferences", owned_by(owner))).await;
        made["metadata"]["name"].clone()
    }

    async fn entry(&self, owner: &Value, template: &Value, (state, exists): (&str, bool)) -> Value {
        let sets = match template["kind"].as_str().unwrap() {
            "Pod" => json!([{"path": "template", "replicas": 1}]),
            "Job" => {
                let index = json!({"workload.codeflare.dev.appwrapper/tas-pod-index-label": "batch.kubernetes.io/job-completion-index"});
                json!([{"path": "template.spec.template", "replicas": 1, "annotations": index}])
            }
            _ => json!([]),
        };
        if state == UNTOUCHED {
            return json!({"apiVersion": "", "kind": "", "name": "", "podSets": sets});
        }
        let made = if exists { Some(self.deploy(owner, template).await) } else { None };
        // Only the write after a create has the generated name. Until then, that of the last attempt stays.
        let stale = if state == INITIATED { "" } else { "earlier-bcdfg" };
        let name = made.filter(|_| state == CREATED).or(template["metadata"].get("name").cloned());
        let conditions = [self.condition(&format!("ResourcesDeployed {state}"))];
        json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "name": name.unwrap_or(stale.into()), "podSets": sets, "conditions": conditions})
    }

    async fn leave(&self, wrapper: Value, left: Left<'_>) {
        self.act_on(self.team.create(&wrapper).await, left).await;
    }

    async fn act_on(&self, stored: Value, left: Left<'_>) {
        let mut entries = Vec::new();
        for (component, state) in stored["spec"]["components"].as_array().unwrap().iter().zip(left.components)
        {
            entries.push(self.entry(&stored, &component["template"], *state).await);
        }
        let mut status =
            json!({"phase": left.phase, "resettingCount": left.resets, "componentStatus": entries});
        if left.phase == "Suspended" {
            // Go adds its finalizer, and the first conditions, only when it resumes a wrapper.
            self.team.try_patch(&stored, json!({"metadata": {"finalizers": null}})).await.unwrap();
        } else {
            let stays = |text: &&str| {
                left.conditions.iter().all(|new| new.split(' ').next() != text.split(' ').next())
            };
            let begun =
                BEGUN.into_iter().filter(stays).map(|text| format!("{text} Resuming Suspend is false"));
            let texts = begun.chain(left.conditions.iter().map(ToString::to_string));
            status["conditions"] = texts.map(|text| self.condition(&text)).collect();
        }
        self.team.patch_status(&stored, status).await;
    }

    /// Starts our controller while Go holds the Lease, then frees that. Also returns Go's last revision.
    async fn hand_over(&self, running: &[&str]) -> (Replica, u64) {
        let (team, stack) = (&self.team, &self.team.cluster.stack);
        join_all(running.iter().map(|name| team.running_pod(name))).await;
        let now = format!("{:.6}", Timestamp::now());
        let spec = json!({"holderIdentity": "go", "leaseDurationSeconds": 3600, "acquireTime": now, "renewTime": now});
        let lease = object("coordination.k8s.io/v1", "Lease", "f134c674.codeflare.dev", spec);
        stack.plane.apply(&lease.with("/metadata/namespace", NAMESPACE).to_string()).await.unwrap();
        let before = team.list(API_VERSION, KIND).await;
        let controller = stack.start(Binary::AppWrapper, &[]).await.unwrap();
        assert_eq!(team.list(API_VERSION, KIND).await, before, "acted under Go's Lease");
        let release = r#"--patch={"spec":{"holderIdentity":"","leaseDurationSeconds":1}}"#;
        let patch = ["patch", "-n", NAMESPACE, "lease/f134c674.codeflare.dev", "--type=merge", release];
        stack.plane.kubectl(patch).await.unwrap().success().unwrap();
        let revision = |wrapper: &Value| wrapper["metadata"]["resourceVersion"].as_str()?.parse().ok();
        (controller, before.iter().filter_map(revision).max().unwrap())
    }

    /// Panics unless a wrapper has had exactly so many objects in a history, and none was deleted.
    async fn assert_kept(history: &History, name: &str, count: usize) {
        let heard = eventually("the history to catch up", || async {
            let versions =
                history.matching(|version| version.object["metadata"]["labels"][label::WRAPPER] == name);
            let uids: BTreeSet<_> =
                versions.iter().map(|version| version.object["metadata"]["uid"].to_string()).collect();
            (uids.len() >= count).then_some((versions, uids))
        });
        let (versions, uids) = heard.await.unwrap();
        assert_eq!(uids.len(), count, "{name}");
        let is_kept =
            |version: &Version| !version.removed && version.object["metadata"]["deletionTimestamp"].is_null();
        assert!(versions.iter().all(is_kept), "{name}");
    }

    /// Waits until a wrapper gives up its quota, which must be after all its pods have gone.
    async fn released(&self, name: &str) -> Version {
        let is_free =
            |wrapper: &Version| wrapper.removed || wrapper.says("QuotaReserved").starts_with("False");
        let free = self.team.wrappers.first(name, is_free).await;
        let pods = self.team.pods.matching(|pod| pod.object["metadata"]["labels"][label::WRAPPER] == name);
        assert!(!pods.is_empty(), "{name}");
        for pod in pods {
            let gone =
                self.team.pods.first(pod.object["metadata"]["name"].as_str().unwrap(), |pod| pod.removed);
            assert!(gone.await.revision < free.revision, "{name}");
        }
        free
    }

    /// Waits for an attempt of ours, and shows that a stranger's pod with the wrapper's name is no part of it.
    async fn assert_tracked_by_uid(&self, after: u64, name: &str, resets: u32) {
        let team = &self.team;
        let ready = team.ready_after(after, name).await;
        assert_eq!(
            ready.object["status"]["resettingCount"].as_u64().unwrap_or(0),
            u64::from(resets),
            "{name}"
        );
        let pods = team.pods_of(name).await;
        assert_eq!(pods[0]["metadata"]["labels"][label::WRAPPER_UID], ready.object["metadata"]["uid"]);
        let stranger = team.create(&pod(&format!("{name}-stranger")).label(label::WRAPPER, name)).await;
        team.suspend(&ready.object, true).await;
        team.reached_after(ready.revision, name, |wrapper| wrapper["status"]["phase"] == "Suspended").await;
        let left = team.pods_of(name).await;
        assert_eq!(
            left.iter().map(|pod| &pod["metadata"]["uid"]).collect::<Vec<_>>(),
            [&stranger["metadata"]["uid"]]
        );
    }
}

fn owned_by(wrapper: &Value) -> Value {
    let (name, uid) = (&wrapper["metadata"]["name"], &wrapper["metadata"]["uid"]);
    json!([{"apiVersion": API_VERSION, "kind": KIND, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}])
}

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
