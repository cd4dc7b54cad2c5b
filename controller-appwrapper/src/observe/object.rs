//! What is kept of any object of a wrapper's.

use oarlock_api::{
    condition::Time,
    metadata::Owner,
    problem::cut,
    workload::kinds::{Kind, Verdict},
};
use oarlock_controller_runtime::Raw;
use serde::Deserialize;
use serde_json::{Value, json};

/// Others' text is cut to this, so that ten attempts' evidence stays small.
pub const LONGEST_DETAIL: usize = 1024;

/// A component or a pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub uid: Box<str>,
    /// The wrapper's name and UID and the component's index, from its labels.
    pub wrapper: Box<str>,
    pub wrapper_uid: Box<str>,
    pub component: Option<u16>,
    /// 0 if the Go operator made it.
    pub attempt: i64,
    pub controller_uid: Box<str>,
    pub life: Life,
    pub verdict: Option<Verdict>,
    pub succeeded_pods: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Life {
    #[default]
    Alive,
    /// Deleted, and a forced deletion would hasten its end.
    Leaving,
    /// Deleted with no grace left: only a finalizer keeps it.
    Forced,
}

#[derive(Deserialize)]
pub struct Document<Spec, Status> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub creation_timestamp: Option<Time>,
    uid: Box<str>,
    labels: Labels,
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: i64,
    finalizers: Vec<serde::de::IgnoredAny>,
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
    #[serde(rename = "workload.codeflare.dev/attempt")]
    attempt: String,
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
                other => other,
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
            attempt: metadata.labels.attempt.parse().unwrap_or(0),
            controller_uid: controller.unwrap_or_default().uid.into(),
            life: match (metadata.deletion_timestamp, metadata.deletion_grace_period_seconds) {
                (None, _) => Life::Alive,
                // A forced deletion is two writes. An API server that dies between them leaves a pod
                // with no grace and no finalizer, which stays until somebody deletes it again.
                (Some(_), 0) if !metadata.finalizers.is_empty() => Life::Forced,
                (Some(_), _) => Life::Leaving,
            },
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forced_deletion_counts_as_made_only_while_a_finalizer_explains_the_stay() {
        let deleted = |grace: i64, finalizers: &[&str]| json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "deletionGracePeriodSeconds": grace, "finalizers": finalizers});
        for (metadata, life) in [
            (json!({"finalizers": ["a"]}), Life::Alive),
            (deleted(30, &[]), Life::Leaving),
            (deleted(30, &["a"]), Life::Leaving),
            (deleted(0, &["a"]), Life::Forced),
            (deleted(0, &[]), Life::Leaving),
        ] {
            assert_eq!(Object::from(Metadata::deserialize(&metadata).unwrap()).life, life, "{metadata}");
        }
    }
}
