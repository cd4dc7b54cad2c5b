//! What is shown of a pod.

use k8s_openapi::api::core::v1;
use oarlock_api::{metadata::Metadata, workload::label};
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Pod {
    pub name: String,
    /// As in the column STATUS of `kubectl get pods`.
    pub state: String,
    /// Why, if Kubernetes says.
    pub message: String,
    pub node: String,
    pub restarts: i32,
    #[serde(skip)]
    pub uid: String,
    #[serde(skip)]
    pub component: Option<usize>,
    /// Each with its latest run, if one has begun.
    #[serde(skip)]
    pub containers: Vec<(String, Option<Run>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub number: i32,
    pub is_running: bool,
}

impl Pod {
    /// `None` for one that belongs to an earlier wrapper of the same name.
    pub fn of(wrapper: &Metadata, pod: v1::Pod) -> Option<Self> {
        let (metadata, status) = (pod.metadata, pod.status.unwrap_or_default());
        let labels = metadata.labels.unwrap_or_default();
        if labels.get(label::WRAPPER_UID).is_some_and(|uid| *uid != wrapper.uid) {
            return None;
        }
        let inits = status.init_container_statuses.unwrap_or_default();
        let containers: Vec<_> = inits.iter().chain(status.container_statuses.iter().flatten()).collect();
        let trouble = containers.iter().find_map(|container| {
            let state = container.state.clone()?;
            let failed = state.terminated.filter(|end| end.exit_code != 0).map(|end| {
                let how = format!("{} exited with code {}", container.name, end.exit_code);
                let message = end.message.map_or(how.clone(), |message| format!("{how}: {}", message.trim()));
                (end.reason.unwrap_or_else(|| "Error".into()), Some(message))
            });
            failed.or_else(|| state.waiting.and_then(|waiting| Some((waiting.reason?, waiting.message))))
        });
        let mut conditions = status.conditions.into_iter().flatten();
        let unscheduled = conditions.find(|held| held.type_ == "PodScheduled" && held.status == "False");
        let (state, message) = (metadata.deletion_timestamp.map(|_| ("Terminating".into(), None)))
            .or(status.reason.map(|reason| (reason, status.message)))
            .or(trouble.filter(|_| status.phase.as_deref() != Some("Succeeded")))
            .or(unscheduled.and_then(|held| Some((held.reason?, held.message))))
            .unwrap_or((status.phase.unwrap_or_else(|| "Pending".into()), None));
        let run_of = |name: &String| {
            let container = containers.iter().find(|container| container.name == *name)?;
            let mut states = container.state.iter().chain(&container.last_state);
            let is_running = container.state.as_ref().is_some_and(|state| state.running.is_some());
            (is_running || states.any(|state| state.terminated.is_some()))
                .then_some(Run { number: container.restart_count, is_running })
        };
        let spec = pod.spec.unwrap_or_default();
        let names = spec.init_containers.into_iter().flatten().chain(spec.containers).map(|own| own.name);
        Some(Self {
            name: metadata.name?,
            state,
            message: message.unwrap_or_default(),
            node: spec.node_name.unwrap_or_default(),
            restarts: containers.iter().fold(0, |sum, container| sum.saturating_add(container.restart_count)),
            uid: metadata.uid?,
            component: labels.get(label::COMPONENT).and_then(|index| index.parse().ok()),
            containers: names.map(|name| (name.clone(), run_of(&name))).collect(),
        })
    }

    pub fn is_leaving(&self) -> bool {
        self.state == "Terminating"
    }

    pub fn is_well(&self) -> bool {
        ["Running", "Succeeded"].contains(&self.state.as_str())
    }
}
