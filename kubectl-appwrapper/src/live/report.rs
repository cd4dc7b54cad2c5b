//! What `list`, `status` and `wait` say of a wrapper, and `-o` prints.

use jiff::Timestamp;
use oarlock_api::{
    condition::Time,
    kueue::queue_name,
    workload::{
        AppWrapper, Attempt, ComponentStatus, Deadline,
        condition::{RESOURCES_DEPLOYED, SUCCEEDED},
        period,
    },
};
use serde::Serialize;

use super::{explain, pod::Pod, workload::Queueing};
use crate::output::span;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub namespace: String,
    pub name: String,
    pub created: Option<Time>,
    pub queue: String,
    /// `New` before the controller has given it one, and `Deleted` once it is gone.
    pub phase: String,
    pub reason: String,
    pub ready_pods: String,
    pub attempt: i64,
    pub retries: i64,
    pub disruptions: i64,
    pub next_deadline: Option<Deadline>,
    pub components: Vec<Component>,
    /// Those that do not say which component they are of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_pods: Vec<Pod>,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    pub kind: String,
    pub name: String,
    pub state: String,
    pub expected_pods: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<Pod>,
}

impl Report {
    pub fn new(wrapper: &AppWrapper, queueing: &Queueing, mut pods: Vec<Pod>, now: Timestamp) -> Self {
        let AppWrapper { metadata, status, .. } = wrapper;
        // Shorter first puts worker-2 before worker-10.
        pods.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
        let expected =
            status.component_status.iter().map(ComponentStatus::expected_pods).fold(0, i64::saturating_add);
        let is_met = |deadline: &Deadline| {
            deadline.setting == period::ADMISSION_GRACE
                && usize::try_from(expected).is_ok_and(|all| pods.len() >= all)
        };
        let next_deadline =
            status.deadlines.iter().find(|next| next.time.timestamp() > now && !is_met(next)).cloned();
        let reason = explain::reason(wrapper, queueing, &pods);
        let (mut components, mut other_pods): (Vec<_>, _) =
            (status.component_status.iter().map(Component::new).collect(), Vec::new());
        for pod in pods {
            let component = pod.component.and_then(|index| components.get_mut(index));
            component.map_or(&mut other_pods, |component| &mut component.pods).push(pod);
        }
        Self {
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            created: wrapper.metadata.creation_timestamp,
            queue: queue_name(metadata).unwrap_or_default().to_owned(),
            phase: status.phase.map_or("New".into(), |phase| phase.to_string()),
            reason,
            ready_pods: status.ready_pods.clone(),
            attempt: status.attempt,
            retries: status.resetting_count,
            disruptions: status.disruption_count,
            next_deadline,
            components,
            other_pods,
            attempts: status.attempts.clone(),
        }
    }

    /// The last word on a wrapper that is gone.
    pub fn deleted(self) -> Self {
        let (phase, reason) = ("Deleted".into(), String::new());
        Self { phase, reason, next_deadline: None, components: Vec::new(), other_pods: Vec::new(), ..self }
    }

    pub fn age(&self, now: Timestamp) -> String {
        self.created.map(|created| span(created.timestamp(), now)).unwrap_or_default()
    }
}

impl Component {
    fn new(entry: &ComponentStatus) -> Self {
        let deployment = entry.conditions.get(RESOURCES_DEPLOYED).map_or("NotCreated", |held| &held.reason);
        Self {
            kind: entry.kind.clone(),
            name: entry.name.clone(),
            state: if entry.conditions.is_true(SUCCEEDED) { SUCCEEDED } else { deployment }.to_owned(),
            expected_pods: entry.expected_pods(),
            pods: Vec::new(),
        }
    }
}
