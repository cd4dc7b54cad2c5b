//! Writes what the Go operator leaves behind.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use oarlock_api::workload::{API_VERSION, KIND, label};
use oarlock_testbed::eventually;
use oarlock_tests::{Cluster, History, Team, Version, manifest::*};
use oarlock_xtask::{Binary, NAMESPACE, stack::Replica};
use serde_json::{Value, json};

/// Each period under test is an hour, of which this many seconds are left. One that began anew would not end.
pub const LEFT: u64 = 5;

// A component's `ResourcesDeployed` condition.
pub const UNTOUCHED: &str = "";
pub const INITIATED: &str = "Unknown ComponentCreationInitiated";
pub const CREATED: &str = "True ComponentCreatedSuccessfully";
pub const DELETED: &str = "False CompononetDeleted";

// A wrapper's conditions, as changes to those with which an attempt begins.
pub const BEGUN: [&str; 4] =
    ["QuotaReserved True", "ResourcesDeployed True", "PodsReady False", "Unhealthy False"];
pub const READY: &str = "PodsReady True SufficientPodsReady 1 pods running; 0 pods succeeded";
pub const FAULTY: &str = "Unhealthy True FailedComponent Found 1 failed components";
pub const DELETING: &str = "DeletingResources True DeletionInitiated";
pub const CLEARED: &str = "DeletingResources False DeletionComplete";

/// Plays the Go operator.
pub struct Go {
    pub team: Team,
    pub jobs: History,
    /// Not after the moment from which `LEFT` counts.
    pub start: Instant,
    /// The time of every condition.
    pub then: String,
}

/// One wrapper as Go left it. Each component has its condition, and whether its object exists.
pub struct Left<'a> {
    pub phase: &'a str,
    pub resets: u32,
    pub conditions: &'a [&'a str],
    pub components: &'a [(&'a str, bool)],
}

impl Go {
    pub async fn on(cluster: &Arc<Cluster>) -> Self {
        let team = Team::on(cluster).await;
        let jobs = History::record(team.api("batch/v1", "Job")).await;
        let (start, then) = (Instant::now(), Timestamp::now() - Duration::from_secs(3600 - LEFT));
        Self { team, jobs, start, then: format!("{then:.0}") }
    }

    pub fn condition(&self, text: &str) -> Value {
        let mut words = text.splitn(4, ' ');
        let [type_, status, reason, message] = [(); 4].map(|()| words.next().unwrap_or_default());
        json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": self.then})
    }

    /// Creates a component with only the name label, and returns its name.
    pub async fn deploy(&self, owner: &Value, template: &Value) -> Value {
        let name = owner["metadata"]["name"].as_str().unwrap();
        let mut object = template.clone().label(label::WRAPPER, name);
        if let Some(pods) = object.pointer_mut("/spec/template") {
            *pods = pods.take().label(label::WRAPPER, name);
        }
        let made = self.team.create(&object.with("/metadata/ownerReferences", owned_by(owner))).await;
        made["metadata"]["name"].clone()
    }

    pub async fn entry(&self, owner: &Value, template: &Value, (state, exists): (&str, bool)) -> Value {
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

    pub async fn leave(&self, wrapper: Value, left: Left<'_>) {
        self.act_on(self.team.create(&wrapper).await, left).await;
    }

    pub async fn act_on(&self, stored: Value, left: Left<'_>) {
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
    pub async fn hand_over(&self, running: &[&str]) -> (Replica, u64) {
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
    pub async fn assert_kept(history: &History, name: &str, count: usize) {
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
    pub async fn released(&self, name: &str) -> Version {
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
    pub async fn assert_tracked_by_uid(&self, after: u64, name: &str, resets: u32) {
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

pub fn owned_by(wrapper: &Value) -> Value {
    let (name, uid) = (&wrapper["metadata"]["name"], &wrapper["metadata"]["uid"]);
    json!([{"apiVersion": API_VERSION, "kind": KIND, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}])
}
