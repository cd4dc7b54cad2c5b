//! What is kept of a pod.

use std::sync::Arc;

use oarlock_api::{
    condition::Time, config::AppWrapperConfig, pod_template, problem::cut, workload::Evidence,
};
use oarlock_controller_runtime::Raw;
use serde::Deserialize;
use serde_json::Value;

use super::object::{Document, LONGEST_DETAIL, Life, Object};

/// The reasons with which a kubelet, or the node controller, ends a pod that did nothing wrong.
/// `Evicted` alone is not one: a pod that broke its own limit has no DisruptionTarget condition.
const DISRUPTIONS: [&str; 5] = ["Preempting", "NodeLost", "NodeShutdown", "Shutdown", "Terminated"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub object: Arc<Object>,
    pub phase: PodPhase,
    pub node: Box<str>,
    pub created: Option<Time>,
    /// It runs and is not ready, as every pod is whose node has stopped answering.
    pub is_unready: bool,
    /// The resources with an Autopilot rule that it uses.
    pub watched_resources: Box<[String]>,
    /// Empty for a pod with which all is well. Of each kind, the earliest comes first.
    pub troubles: Box<[Trouble]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum PodPhase {
    Running,
    Succeeded,
    Failed,
    /// Also a pod whose state is unknown.
    #[default]
    #[serde(other)]
    Pending,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub time: Option<Time>,
    /// Without the pod's name and node.
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TroubleKind {
    /// It was preempted or evicted, or its node was lost.
    Disrupted,
    /// It has failed: one for each container that ended with a code other than 0, or else one for the pod.
    Failed,
    /// A container has ended and been, or is to be, started again.
    Restarted(Restarts),
    /// It is pending, for a reason that it gives.
    Blocked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Restarts {
    pub count: i64,
    pub is_backing_off: bool,
    /// When the run that ended last began.
    pub last_began: Option<Time>,
    /// `None` while the container is down.
    pub running_since: Option<Time>,
    pub is_sidecar: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Box<str>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_policy: String,
    resources: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: PodPhase,
    reason: String,
    message: String,
    conditions: Vec<Detail>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: i64,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<Detail>,
    running: Option<Detail>,
    terminated: Option<Detail>,
}

/// A condition, or a container's state.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    reason: String,
    message: String,
    exit_code: Option<i64>,
    started_at: Option<Time>,
    #[serde(alias = "lastTransitionTime")]
    finished_at: Option<Time>,
}

impl Pod {
    pub fn read(raw: &Raw, config: &AppWrapperConfig) -> serde_json::Result<Self> {
        let Document::<Spec, Status> { metadata, spec, status } = raw.decode()?;
        let (created, mut object) = (metadata.creation_timestamp, Object::from(metadata));
        // A pod that is told to stop may well exit with 0.
        let disruption = status.disruption().filter(|_| {
            object.life != Life::Alive || !matches!(status.phase, PodPhase::Pending | PodPhase::Running)
        });
        let phase = if status.phase == PodPhase::Succeeded && disruption.is_some() {
            PodPhase::Failed
        } else {
            status.phase
        };
        if phase == PodPhase::Succeeded && object.life == Life::Alive {
            object = Object::read(raw, config.kinds.find("v1", "Pod"))?;
        }
        let mut troubles = match phase {
            PodPhase::Failed => status.failures(&spec),
            PodPhase::Running => status.restarts(&spec),
            PodPhase::Pending => Vec::from_iter(status.blockage()),
            PodPhase::Succeeded => Vec::new(),
        };
        troubles.sort_by_key(|trouble| (trouble.time.is_none(), trouble.time));
        troubles.extend(disruption);
        let containers = || spec.containers.iter().chain(&spec.init_containers);
        let uses =
            |name: &&String| containers().any(|container| pod_template::uses(&container.resources, name));
        Ok(Self {
            watched_resources: config.autopilot.resource_taints.keys().filter(uses).cloned().collect(),
            object: Arc::new(object),
            troubles: troubles.into(),
            is_unready: phase == PodPhase::Running && status.condition("Ready", "False").is_some(),
            node: spec.node_name,
            phase,
            created,
        })
    }

    /// A deleted pod without the exit codes that its deletion may have caused.
    pub fn before_it_was_killed(&self) -> Self {
        Self {
            troubles: self
                .troubles
                .iter()
                .filter(|trouble| trouble.kind != TroubleKind::Failed)
                .cloned()
                .collect(),
            ..self.clone()
        }
    }

    pub fn was_disrupted(&self) -> bool {
        self.troubles.iter().any(|trouble| trouble.kind == TroubleKind::Disrupted)
    }

    /// Whether it may still hold its node's resources.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, PodPhase::Pending | PodPhase::Running)
    }
}

impl Spec {
    fn is_sidecar(&self, name: &str) -> bool {
        self.init_containers
            .iter()
            .any(|container| container.name == name && container.restart_policy == "Always")
    }
}

impl Status {
    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }

    fn condition(&self, type_: &str, status: &str) -> Option<&Detail> {
        self.conditions.iter().find(|condition| condition.type_ == type_ && condition.status == status)
    }

    fn own_word(&self, kind: TroubleKind) -> Trouble {
        Detail { reason: self.reason.clone(), message: self.message.clone(), ..Detail::default() }
            .trouble(kind, "")
    }

    fn disruption(&self) -> Option<Trouble> {
        let marked =
            self.condition("DisruptionTarget", "True").map(|mark| mark.trouble(TroubleKind::Disrupted, ""));
        marked.or_else(|| {
            DISRUPTIONS.contains(&self.reason.as_str()).then(|| self.own_word(TroubleKind::Disrupted))
        })
    }

    fn failures(&self, spec: &Spec) -> Vec<Trouble> {
        // A sidecar is killed when its pod ends, so its code says nothing.
        let exits =
            self.containers().filter(|container| !spec.is_sidecar(&container.name)).filter_map(|container| {
                let exit = container.state.terminated.as_ref().filter(|exit| exit.exit_code != Some(0))?;
                Some(exit.trouble(TroubleKind::Failed, &container.name))
            });
        let exits: Vec<_> = exits.collect();
        if exits.is_empty() { vec![self.own_word(TroubleKind::Failed)] } else { exits }
    }

    fn restarts(&self, spec: &Spec) -> Vec<Trouble> {
        let sidecars =
            self.init_container_statuses.iter().filter(|container| spec.is_sidecar(&container.name));
        let restarted = sidecars.chain(&self.container_statuses).filter_map(|container| {
            let ContainerStatus { name, restart_count, state, last_state } = container;
            let is_backing_off =
                state.waiting.as_ref().is_some_and(|waiting| waiting.reason == "CrashLoopBackOff");
            // One that has done its work beside others that still run is not down.
            let is_done = state.terminated.as_ref().is_some_and(|exit| exit.exit_code == Some(0));
            let last_end = state.terminated.as_ref().or(last_state.terminated.as_ref());
            let restarts = Restarts {
                count: *restart_count,
                is_backing_off,
                last_began: last_end.and_then(|end| end.started_at),
                running_since: state.running.as_ref().and_then(|run| run.started_at),
                is_sidecar: spec.is_sidecar(name),
            };
            let detail = last_end.or(state.waiting.as_ref());
            let trouble =
                || detail.unwrap_or(&Detail::default()).trouble(TroubleKind::Restarted(restarts), name);
            ((*restart_count > 0 || is_backing_off) && !is_done).then(trouble)
        });
        restarted.collect()
    }

    fn blockage(&self) -> Option<Trouble> {
        let unscheduled =
            self.condition("PodScheduled", "False").map(|why| why.trouble(TroubleKind::Blocked, ""));
        unscheduled.or_else(|| {
            self.containers().find_map(|container| {
                let is_routine = |waiting: &&Detail| {
                    ["", "ContainerCreating", "PodInitializing"].contains(&waiting.reason.as_str())
                };
                let waiting = container.state.waiting.as_ref().filter(|waiting| !is_routine(waiting))?;
                Some(
                    container
                        .last_state
                        .terminated
                        .as_ref()
                        .unwrap_or(waiting)
                        .trouble(TroubleKind::Blocked, &container.name),
                )
            })
        })
    }
}

impl Detail {
    fn trouble(&self, kind: TroubleKind, container: &str) -> Trouble {
        let [reason, message] =
            [&self.reason, &self.message].map(|text| cut(text, LONGEST_DETAIL).to_owned());
        let evidence = Evidence {
            container: container.to_owned(),
            exit_code: self.exit_code,
            reason,
            message,
            ..Evidence::default()
        };
        Trouble { kind, time: self.finished_at, evidence }
    }
}
