//! A wrapper as the controller keeps it.

use oarlock_api::{
    config::AppWrapperConfig,
    kueue,
    metadata::Metadata,
    problem::Problem,
    workload::{
        ANNOTATION_PREFIX, AppWrapper, ComponentStatus, Phase, Settings, Spec, Status, condition,
        kinds::Kinds, label,
    },
};
use oarlock_controller_runtime::{Key, Packed, Raw};

/// The reasons of a component's `ResourcesDeployed` condition.
pub mod deployment {
    pub const CREATING: &str = "Creating";
    pub const CREATED: &str = "Created";
    pub const DELETED: &str = "Deleted";
    pub const NAME_TAKEN: &str = "NameTaken";
    /// The Go operator's words for `CREATING`, `CREATED` and `DELETED`, as it spells them.
    pub const CREATING_BY_GO: &str = "ComponentCreationInitiated";
    pub const CREATED_BY_GO: &str = "ComponentCreatedSuccessfully";
    pub const DELETED_BY_GO: &str = "CompononetDeleted";
}

/// A wrapper in the cache, compressed but for what mappers read.
#[derive(PartialEq)]
pub struct Stored {
    pub phase: Option<Phase>,
    pub attempt: i64,
    object: Packed<AppWrapper>,
}

impl Stored {
    pub fn read(raw: &Raw) -> serde_json::Result<Self> {
        let mut object: AppWrapper = raw.decode()?;
        let metadata = &mut object.metadata;
        metadata.labels.clear();
        metadata.owner_references.clear();
        metadata
            .annotations
            .retain(|key, _| key.starts_with(ANNOTATION_PREFIX) || key == kueue::key::ADMISSION_GATED_BY);
        Ok(Self { phase: object.status.phase, attempt: object.status.attempt, object: Packed::new(&object)? })
    }

    pub fn open(&self, config: &AppWrapperConfig) -> serde_json::Result<Wrapper> {
        Ok(Wrapper::new(self.object.unpack()?, config))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wrapper {
    /// Without labels, owners or others' annotations.
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
    pub settings: Settings,
    pub kinds: Kinds,
    /// Set while the webhook's admission gate is on it: the other gates, as their annotation lists them.
    pub gates_beside_ours: Option<String>,
    /// Settings that were stored while no webhook checked them, and are at their defaults.
    pub malformed_settings: Vec<Problem>,
}

impl Wrapper {
    pub fn new(AppWrapper { metadata, spec, status }: AppWrapper, config: &AppWrapperConfig) -> Self {
        let (settings, findings) = Settings::resolve(&metadata.annotations, &config.fault_tolerance);
        let (ours, others): (Vec<_>, Vec<_>) =
            kueue::gates(&metadata).into_iter().partition(|gate| *gate == kueue::POD_SETS_GATE);
        let gates_beside_ours = (!ours.is_empty()).then(|| others.join(","));
        Self {
            metadata,
            spec,
            status,
            settings,
            kinds: config.kinds.clone(),
            gates_beside_ours,
            malformed_settings: findings.problems,
        }
    }

    pub fn key(&self) -> Key {
        self.key_of(&self.metadata.name)
    }

    /// The key of an object in the wrapper's namespace.
    pub fn key_of(&self, name: &str) -> Key {
        Key::new(&self.metadata.namespace, name)
    }

    /// The number of the attempt, as its pods are told.
    pub fn attempt(&self) -> String {
        self.status.attempt.max(1).to_string()
    }

    /// The node on which the last attempt first failed, if this one should stay off it.
    pub fn node_to_avoid(&self) -> Option<&str> {
        let failed =
            self.status.attempts.last().filter(|last| self.settings.avoid_failed_node && !last.disrupted)?;
        Some(failed.pod.as_ref()?.node.as_str()).filter(|node| !node.is_empty())
    }

    /// The labels of a component and of its pods.
    pub fn labels(&self, component: usize) -> [(&'static str, String); 4] {
        let Metadata { name, uid, .. } = &self.metadata;
        [
            (label::WRAPPER, name.clone()),
            (label::WRAPPER_UID, uid.clone()),
            (label::COMPONENT, component.to_string()),
            (label::ATTEMPT, self.attempt()),
        ]
    }
}

/// Whether the Go operator had a hand in the current attempt. Its pods carry no UID label, so they
/// are known by the wrapper's name alone. The reasons tell, since it overwrites ours and we its.
pub fn started_by_go(status: &Status) -> bool {
    use deployment::*;
    let deployments = status
        .component_status
        .iter()
        .filter_map(|entry| entry.conditions.get(condition::RESOURCES_DEPLOYED));
    status.conditions.is_true(condition::RESOURCES_DEPLOYED)
        && deployments
            .into_iter()
            .any(|held| ![CREATING, CREATED, DELETED, NAME_TAKEN].contains(&held.reason.as_str()))
}

/// Whether the status leaves open that a component exists.
pub fn may_exist(entry: &ComponentStatus) -> bool {
    entry.conditions.get(condition::RESOURCES_DEPLOYED).is_some()
        && entry.conditions.having(condition::RESOURCES_DEPLOYED, false).is_none()
}
