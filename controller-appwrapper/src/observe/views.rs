//! What is kept of components and pods.

use std::{fmt, sync::Arc};

use oarlock_api::{
    config::Autopilot,
    problem::cut,
    workload::{
        Owner,
        kinds::{self, Kind, Verdict},
        pod_template,
    },
};
use oarlock_controller_runtime::Raw;
use serde::Deserialize;
use serde_json::{Value, json};

const LONGEST_DETAIL: usize = 512;

/// A component or a pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub uid: Box<str>,
    /// The wrapper's name and UID and the component's index, from its labels.
    pub wrapper: Box<str>,
    pub wrapper_uid: Box<str>,
    pub component: Option<u16>,
    pub controller_uid: Box<str>,
    pub life: Life,
    pub verdict: Option<Verdict>,
    pub succeeded_pods: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Life {
    #[default]
    Alive,
    /// Deleted, and within its grace period.
    Leaving,
    /// Deleted with no grace left: only a finalizer keeps it.
    Forced,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub object: Arc<Object>,
    pub phase: PodPhase,
    pub node: Box<str>,
    /// The resources with an Autopilot rule that it uses.
    pub watched_resources: Box<[String]>,
    /// Set for a pod that failed.
    pub failure: Option<Box<Failure>>,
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    /// The containers that ended with a code other than 0, the earliest first.
    pub exits: Vec<Exit>,
    /// The pod's own reason and message, such as those of an eviction.
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    #[serde(skip)]
    pub container: String,
    pub exit_code: i32,
    pub reason: String,
    /// In RFC 3339 and UTC, so it sorts as text.
    pub finished_at: Option<String>,
}

#[derive(Deserialize)]
struct Document<Spec, Status> {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    uid: Box<str>,
    labels: Labels,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "workload.codeflare.dev/appwrapper")]
    wrapper: Box<str>,
    #[serde(rename = "workload.codeflare.dev/appwrapper-uid")]
    wrapper_uid: Box<str>,
    #[serde(rename = "workload.codeflare.dev/component")]
    component: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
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
struct PodStatus {
    phase: PodPhase,
    reason: String,
    message: String,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    terminated: Option<Exit>,
}

impl Object {
    /// Reads a component, and its verdict if the table knows where that is.
    pub fn read(raw: &Raw, kind: Option<&Kind>) -> serde_json::Result<Self> {
        let document: Document<serde::de::IgnoredAny, Value> = raw.decode()?;
        let (mut object, status) = (Self::from(document.metadata), json!({"status": document.status}));
        if let Some(kind) = kind {
            object.succeeded_pods = kind.succeeded_pods(&status);
            object.verdict = kind.verdict(&status).map(|verdict| match verdict {
                Verdict::Failed(why) => Verdict::Failed(cut(&why, LONGEST_DETAIL).to_owned()),
                succeeded => succeeded,
            });
        }
        Ok(object)
    }

    /// A component stays ours if it loses its label or its owner reference, but not both.
    pub fn is_component_of(&self, wrapper_uid: &str) -> bool {
        let claim = if self.controller_uid.is_empty() { &self.wrapper_uid } else { &self.controller_uid };
        **claim == *wrapper_uid
    }
}

impl From<Metadata> for Object {
    fn from(metadata: Metadata) -> Self {
        let controller = metadata.owner_references.into_iter().find(|owner| owner.controller);
        Self {
            uid: metadata.uid,
            wrapper: metadata.labels.wrapper,
            wrapper_uid: metadata.labels.wrapper_uid,
            component: metadata.labels.component.parse().ok(),
            controller_uid: controller.unwrap_or_default().uid.into(),
            life: match (metadata.deletion_timestamp, metadata.deletion_grace_period_seconds) {
                (None, _) => Life::Alive,
                (Some(_), 0) => Life::Forced,
                (Some(_), _) => Life::Leaving,
            },
            ..Self::default()
        }
    }
}

impl Pod {
    pub fn read(raw: &Raw, autopilot: &Autopilot) -> serde_json::Result<Self> {
        let Document::<PodSpec, PodStatus> { metadata, spec, status } = raw.decode()?;
        let (mut object, phase) = (Object::from(metadata), status.phase);
        // A pod that is told to stop may well exit with 0.
        if phase == PodPhase::Succeeded && object.life == Life::Alive {
            object = Object::read(raw, kinds::find("v1", "Pod"))?;
        }
        let containers = || spec.containers.iter().chain(&spec.init_containers);
        let uses =
            |name: &&String| containers().any(|container| pod_template::uses(&container.resources, name));
        Ok(Self {
            object: Arc::new(object),
            phase,
            watched_resources: autopilot.resource_taints.keys().filter(uses).cloned().collect(),
            failure: (phase == PodPhase::Failed).then(|| Box::new(Failure::of(&spec, status))),
            node: spec.node_name,
        })
    }

    /// Whether it may still hold its node's resources.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, PodPhase::Pending | PodPhase::Running)
    }
}

impl Failure {
    fn of(spec: &PodSpec, status: PodStatus) -> Self {
        // A sidecar is killed when its pod ends, so its code says nothing.
        let is_sidecar =
            |name: &str| spec.init_containers.iter().any(|c| c.name == name && c.restart_policy == "Always");
        let containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
        let mut exits: Vec<_> = containers
            .filter(|container| !is_sidecar(&container.name))
            .filter_map(|container| Some(Exit { container: container.name, ..container.state.terminated? }))
            .filter(|exit| exit.exit_code != 0)
            .collect();
        exits.sort_by(|a, b| {
            (a.finished_at.is_none(), &a.finished_at).cmp(&(b.finished_at.is_none(), &b.finished_at))
        });
        let words = [status.reason, status.message].into_iter().filter(|word| !word.is_empty());
        Self { exits, detail: cut(&words.collect::<Vec<_>>().join(": "), LONGEST_DETAIL).to_owned() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Exit { container, exit_code, reason, .. }) = self.exits.first() {
            write!(f, ": container {container} exited with code {exit_code}")?;
            if !reason.is_empty() {
                write!(f, " ({})", cut(reason, LONGEST_DETAIL))?;
            }
        }
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}
