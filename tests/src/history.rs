//! Every stored version of some objects, in etcd's order.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::{
    Api,
    api::{DynamicObject, ListParams, TypeMeta, VersionMatch, WatchEvent, WatchParams},
};
use oarlock_api::{
    kueue::{condition::FINISHED, key},
    workload::{condition::QUOTA_RESERVED, label},
};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::condition;

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Version {
    /// The object as it was stored.
    pub object: Value,
    /// Its resourceVersion. One etcd holds every kind, so this orders versions of any two objects.
    pub revision: u64,
    /// This version is its removal.
    pub removed: bool,
    /// When the test heard of it, which is never before it happened.
    pub heard_at: Instant,
}

impl Version {
    /// A condition's status and reason, such as `True FoundFailedPods`.
    pub fn says(&self, type_: &str) -> String {
        ["status", "reason"]
            .map(|field| condition(&self.object, type_)[field].as_str().unwrap_or("-"))
            .join(" ")
    }

    /// A condition's message.
    pub fn message(&self, type_: &str) -> &str {
        condition(&self.object, type_)["message"].as_str().unwrap_or_default()
    }

    /// A field of the status, such as `attempts/0/reason`, or null.
    pub fn status(&self, path: &str) -> &Value {
        self.object.pointer(&format!("/status/{path}")).unwrap_or(&Value::Null)
    }

    /// A wrapper's phase and what it has used up, such as `Resetting, 1 retries, 0 disruptions`.
    pub fn standing(&self) -> String {
        let (phase, retries) = (self.status("phase").as_str().unwrap(), self.status("resettingCount"));
        let disruptions = self.status("disruptionCount").as_i64().unwrap_or(0);
        format!("{phase}, {retries} retries, {disruptions} disruptions")
    }

    /// The count of each of a wrapper's pod sets.
    pub fn pod_counts(&self) -> Vec<i64> {
        let entries = self.status("componentStatus").as_array().unwrap().iter();
        let sets = entries.flat_map(|entry| entry["podSets"].as_array().into_iter().flatten());
        sets.map(|set| set["replicas"].as_i64().unwrap()).collect()
    }

    /// The status of each component's `ResourcesDeployed` condition.
    pub fn deployed(&self) -> Vec<&str> {
        let entries = self.object["status"]["componentStatus"].as_array().unwrap().iter();
        let held = entries.map(|entry| {
            entry["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|held| held["type"] == "ResourcesDeployed")
        });
        held.map(|held| held.and_then(|held| held["status"].as_str()).unwrap_or("-")).collect()
    }

    /// Panics if this came sooner than so many seconds after `start`.
    #[track_caller]
    pub fn assert_waited(&self, start: Instant, seconds: u64) {
        let waited = self.heard_at - start;
        assert!(waited.as_secs() >= seconds, "after only {waited:?}: {}", self.object);
    }
}

/// The versions by the object's name, or why there is a gap.
type Recorded = Arc<Mutex<Result<HashMap<String, Vec<Version>>, String>>>;

/// Records a watch, with no gap even across a restart of the API server, or else fails the test.
pub struct History {
    recorded: Recorded,
    task: JoinHandle<()>,
}

impl History {
    /// Records what happens to these objects from now on.
    pub async fn record(api: Api<DynamicObject>) -> Self {
        let one = ListParams::default().limit(1);
        let list = oarlock_testbed::eventually("a list", || api.list_metadata(&one)).await.unwrap();
        let revision = list.metadata.resource_version.unwrap().parse().unwrap();
        let recorded = Arc::new(Mutex::new(Ok(HashMap::new())));
        let task = tokio::spawn(Recorder { api, revision, listed: None, recorded: recorded.clone() }.run());
        Self { recorded, task }
    }

    /// The versions that `chosen` picks, the oldest first.
    pub fn matching(&self, chosen: impl Fn(&Version) -> bool) -> Vec<Version> {
        let recorded = self.recorded.lock().unwrap();
        let all = recorded.as_ref().expect("a history with no gap").values().flatten();
        let mut versions: Vec<_> = all.filter(|version| chosen(version)).cloned().collect();
        versions.sort_by_key(|version| version.revision);
        versions
    }

    /// The versions of the objects with this name.
    pub fn of(&self, name: &str) -> Vec<Version> {
        self.read(name, <[_]>::to_vec)
    }

    /// Looks at the versions of the objects with this name, without copying them.
    pub fn read<T>(&self, name: &str, look: impl FnOnce(&[Version]) -> T) -> T {
        let recorded = self.recorded.lock().unwrap();
        look(recorded.as_ref().expect("a history with no gap").get(name).map_or(&[], Vec::as_slice))
    }

    /// Waits for a version of an object with this name that meets a test, and returns the first.
    pub async fn first(&self, name: &str, test: impl Fn(&Version) -> bool) -> Version {
        let find = || self.read(name, |versions| versions.iter().find(|version| test(version)).cloned());
        oarlock_testbed::eventually(name, || async { find() }).await.unwrap()
    }

    /// The phases that a wrapper has been stored in, without repeats in a row.
    pub fn phases(&self, name: &str) -> Vec<String> {
        let versions = self.of(name);
        let mut phases: Vec<_> =
            versions.iter().filter_map(|v| v.object["status"]["phase"].as_str().map(str::to_owned)).collect();
        phases.dedup();
        phases
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.task.abort();
    }
}

type Objects = HashMap<Option<String>, DynamicObject>;

struct Recorder {
    api: Api<DynamicObject>,
    /// Everything up to here is recorded.
    revision: u64,
    /// The last list that was read, and its revision.
    listed: Option<(u64, Objects)>,
    recorded: Recorded,
}

impl Recorder {
    async fn run(mut self) {
        loop {
            let result = match self.watch().await {
                Err(kube::Error::Api(status)) if status.code == 410 => self.replay_one_revision().await,
                other => other,
            };
            match result {
                Ok(()) => {}
                Err(kube::Error::Api(status)) if status.code == 410 => {
                    return *self.recorded.lock().unwrap() = Err(status.to_string());
                }
                Err(kube::Error::SerdeError(error)) if error.to_string().starts_with("recursion limit") => {
                    return *self.recorded.lock().unwrap() = Err(error.to_string());
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    async fn watch(&mut self) -> kube::Result<()> {
        let mut events = self.api.watch(&WatchParams::default(), &self.revision.to_string()).await?.boxed();
        while let Some(event) = events.next().await {
            let (object, removed) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(mark) => {
                    self.revision = mark.metadata.resource_version.parse().unwrap();
                    continue;
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            self.revision = object.metadata.resource_version.as_ref().unwrap().parse().unwrap();
            self.note(&object, removed);
        }
        Ok(())
    }

    /// A restarted API server cannot watch from before its start, but etcd still has every revision.
    async fn replay_one_revision(&mut self) -> kube::Result<()> {
        let before = match self.listed.take() {
            Some((revision, objects)) if revision == self.revision => objects,
            _ => self.list_at(self.revision).await?,
        };
        let after = self.list_at(self.revision + 1).await?;
        self.revision += 1;
        for (uid, object) in &before {
            if !after.contains_key(uid) {
                self.note(object, true);
            }
        }
        let written_now = Some(self.revision.to_string());
        for object in after.values().filter(|object| object.metadata.resource_version == written_now) {
            self.note(object, false);
        }
        self.listed = Some((self.revision, after));
        Ok(())
    }

    async fn list_at(&self, revision: u64) -> kube::Result<Objects> {
        let exactly = ListParams::default().at(&revision.to_string()).matching(VersionMatch::Exact);
        let list = self.api.list(&exactly).await?;
        // The items of a built-in kind's list do not say their kind.
        let kind = list.types.kind.trim_end_matches("List").to_owned();
        let types = Some(TypeMeta { kind, ..list.types });
        let typed = list.items.into_iter().map(|item| DynamicObject { types: types.clone(), ..item });
        Ok(typed.map(|object| (object.metadata.uid.clone(), object)).collect())
    }

    fn note(&self, object: &DynamicObject, removed: bool) {
        if let Ok(by_name) = &mut *self.recorded.lock().unwrap() {
            let versions = by_name.entry(object.metadata.name.clone().unwrap()).or_default();
            let object = serde_json::to_value(object).unwrap();
            versions.push(Version { object, revision: self.revision, removed, heard_at: Instant::now() });
        }
    }
}

/// Panics if a pod of a wrapper was ever pending or running while that wrapper's quota was free, as
/// told by the versions of the wrappers or by those of their Workloads.
pub fn assert_quota_covered(wrappers: Vec<Version>, mut pods: Vec<Version>) {
    // What the wrappers did after their last known version is not known.
    pods.retain(|pod| wrappers.last().is_some_and(|last| pod.revision < last.revision));
    let mut timeline = [wrappers, pods].concat();
    timeline.sort_by_key(|version| version.revision);
    let (mut holds_quota, mut active_pods) = (HashMap::new(), HashMap::new());
    for Version { object, removed, revision, .. } in &timeline {
        let (metadata, is_pod) = (&object["metadata"], object["kind"] == "Pod");
        let wrapper = match object["kind"].as_str() {
            Some("Pod") => &metadata["labels"][label::WRAPPER_UID],
            Some("Workload") => &metadata["labels"][key::JOB_UID],
            _ => &metadata["uid"],
        };
        let pods: &mut HashMap<_, _> = active_pods.entry(wrapper).or_default();
        if !is_pod {
            let is = |type_| condition(object, type_)["status"] == "True";
            holds_quota.insert(wrapper, !removed && is(QUOTA_RESERVED) && !is(FINISHED));
        } else if *removed
            || object["status"]["phase"] == "Succeeded"
            || object["status"]["phase"] == "Failed"
        {
            pods.remove(&metadata["uid"]);
        } else {
            pods.insert(&metadata["uid"], &metadata["name"]);
        }
        let covered = pods.is_empty() || holds_quota.get(wrapper) != Some(&false);
        assert!(covered, "at revision {revision}, quota was free under pods {:?}", pods.values());
    }
}
