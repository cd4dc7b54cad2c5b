//! Admits the Workloads that a running wrapper's components give rise to, on the wrapper's quota.
//!
//! The key is the wrapper's, so its children are judged one at a time. Whoever can create a job can
//! forge its owner, so descent alone is not enough: together the children must fit in the parent.

use std::sync::Arc;

use jiff::Timestamp;
use kube::Client;
use oarlock_api::{
    kueue::condition::{ADMITTED, EVICTED, FINISHED, QUOTA_RESERVED},
    metadata::Metadata,
    quantity::{self, Amounts},
    workload::AppWrapper,
};
use oarlock_controller_runtime::{
    Action, Discovery, EventType, Key, Manager, Objects, Reconciler, Recorder, describe, status_code,
};
use serde_json::json;

use crate::{
    AGGREGATION_LABEL,
    observe::{Observer, Snapshot, workload::Workload},
    plan::is_active,
    reconciler::{Writer, settled},
    status::{ON_PARENTS_QUOTA, admit_on_parents_quota},
};

/// As deep as Kueue itself looks.
const MOST_OWNERS: usize = 10;

pub struct ChildAdmitter {
    observer: Arc<Observer>,
    discovery: Discovery,
    client: Client,
    recorder: Recorder,
}

impl Reconciler for ChildAdmitter {
    type Error = String;

    async fn reconcile(&self, key: &Key) -> Result<Action, String> {
        settled(self.judge_children(key).await)
    }
}

impl ChildAdmitter {
    pub fn new(manager: &Manager, observer: Arc<Observer>) -> Self {
        Self {
            observer,
            discovery: Discovery::new(manager.client()),
            client: manager.client(),
            recorder: manager.recorder(),
        }
    }

    async fn judge_children(&self, key: &Key) -> kube::Result<()> {
        let Some((_, caches)) = self.observer.in_charge().await else { return Ok(()) };
        let children: Vec<_> =
            caches.by_claimed_parent.get(key).into_iter().map(|(_, child)| child).collect();
        let (lodgers, others): (Vec<_>, Vec<_>) = children.iter().partition(|child| is_lodger(child));
        let mut used = Amounts::new();
        lodgers.iter().for_each(|lodger| quantity::add(&mut used, &lodger.total(), 1));
        let cached = caches.snapshot(key);
        let has_work = match host(&cached) {
            Some((_, parent)) => {
                is_open(parent) && others.iter().any(|child| is_waiting(child) && fits(&used, child, parent))
            }
            None => lodgers.iter().any(|lodger| lodger.spec.active != Some(false)),
        };
        if !has_work {
            return Ok(());
        }
        let (live, writer) =
            (self.observer.live(key, &cached).await?, Writer { observer: &self.observer, caches });
        let Some((wrapper, parent)) = host(&live) else {
            // A real child went with its component. One that is left has cut its ties, and must not stay for free.
            for lodger in lodgers.iter().filter(|lodger| lodger.spec.active != Some(false)) {
                writer.patch(lodger, json!({"spec": {"active": false}})).await?;
            }
            return Ok(());
        };
        let cluster_queue = parent.status.admission.as_ref().map_or("", |admission| &admission.cluster_queue);
        let mut outcome = Ok(());
        for child in others.iter().filter(|child| is_open(parent) && is_waiting(child)) {
            if !fits(&used, child, parent) {
                continue;
            }
            // One that cannot be traced holds up no other, and is tried again: no event says that a right was granted.
            let traced = self.descends(&child.metadata, wrapper).await;
            if !matches!(traced, Ok(true)) {
                outcome = outcome.and(traced.map(drop));
                continue;
            }
            let current = self.observer.workloads.get(&child.key()).await?;
            if let Some(raw) = current.filter(|raw| raw.resource_version() == child.metadata.resource_version)
            {
                let child = Workload::live(&raw)?;
                writer
                    .apply(
                        &child,
                        admit_on_parents_quota(&child, cluster_queue, key.name(), Timestamp::now()),
                    )
                    .await?;
                quantity::add(&mut used, &child.total(), 1);
                let message = format!("Admitted Workload {} on this AppWrapper's quota", child.metadata.name);
                self.recorder.record(
                    wrapper.metadata.reference(),
                    EventType::Normal,
                    "AdmittedChild",
                    &message,
                );
            }
        }
        outcome
    }

    /// Whether a chain of controllers, each checked by UID, leads to one of the wrapper's components.
    async fn descends(&self, child: &Metadata, wrapper: &AppWrapper) -> kube::Result<bool> {
        let mut next = child.controller().cloned();
        for _ in 0..MOST_OWNERS {
            let Some(owner) = next else { break };
            let Some(served) = self
                .discovery
                .resolve(&owner.api_version, &owner.kind)
                .await?
                .filter(|served| served.namespaced)
            else {
                break;
            };
            let objects = Objects::new(self.client.clone(), served.resource.clone());
            let found = match objects.get_metadata(&Key::new(&child.namespace, &owner.name)).await {
                Err(error) if status_code(&error) == Some(403) => {
                    let remedy =
                        format!("An admin can grant that in a ClusterRole labelled {AGGREGATION_LABEL}=true");
                    let message =
                        format!("Cannot trace Workload {}: {}. {remedy}", child.name, describe(&error));
                    self.recorder.record(
                        wrapper.metadata.reference(),
                        EventType::Warning,
                        "Forbidden",
                        &message,
                    );
                    return Err(error);
                }
                found => found?,
            };
            let Some(raw) = found.filter(|raw| raw.uid() == owner.uid) else { break };
            next = raw.metadata::<Metadata>().map_err(kube::Error::SerdeError)?.controller().cloned();
            if next.as_ref().is_some_and(|above| above.uid == wrapper.metadata.uid) {
                return Ok(wrapper
                    .status
                    .component_status
                    .iter()
                    .any(|entry| entry.kind == owner.kind && entry.name == owner.name));
            }
        }
        Ok(false)
    }
}

/// The wrapper and its Workload, while the one uses quota that the other holds in its own right.
fn host(snapshot: &Snapshot) -> Option<(&AppWrapper, &Workload)> {
    let wrapper = snapshot.wrapper.as_deref().filter(|wrapper| is_active(wrapper))?;
    let is_own =
        |workload: &Workload| workload.wrapper().is_some_and(|owner| owner.uid == wrapper.metadata.uid);
    Some((
        wrapper,
        snapshot
            .workloads
            .iter()
            .find(|workload| is_own(workload) && workload.holds_quota() && !is_lodger(workload))?,
    ))
}

/// Whether a parent takes new children.
fn is_open(parent: &Workload) -> bool {
    parent.is(ADMITTED) && !parent.is(EVICTED) && !parent.metadata.is_deleting()
}

/// Whether we admitted it, and it still runs on its parent's quota.
fn is_lodger(child: &Workload) -> bool {
    child.holds_quota()
        && child.status.conditions.get(QUOTA_RESERVED).is_some_and(|held| held.reason == ON_PARENTS_QUOTA)
}

fn is_waiting(child: &Workload) -> bool {
    !child.is(QUOTA_RESERVED)
        && !child.is(FINISHED)
        && !child.metadata.is_deleting()
        && child.spec.active != Some(false)
}

fn fits(used: &Amounts, child: &Workload, parent: &Workload) -> bool {
    let (mut total, room) = (used.clone(), parent.total());
    quantity::add(&mut total, &child.total(), 1);
    let claims = |of: &Workload| of.spec.pod_sets.iter().map(|set| set.extras.1).max();
    claims(child) <= claims(parent)
        && total.iter().all(|(resource, amount)| *amount <= room.get(resource).copied().unwrap_or_default())
}
