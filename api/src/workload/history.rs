//! What the status keeps of past attempts. The doc comments are the descriptions in the CRD.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Time;

/// One attempt that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// Its number, or 0 if the Go operator started it.
    pub attempt: i64,
    /// When its components began to be created.
    pub start_time: Time,
    /// When it was ended.
    pub end_time: Time,
    /// Succeeded, Suspended, or the reason that Unhealthy had.
    pub reason: String,
    /// Why it ended, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// It ended for a disruption, and used up no retry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disrupted: bool,
    /// The first pod to fail or be disrupted, or one that never started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<Evidence>,
}

/// What happened to one pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    /// The pod's name.
    pub name: String,
    /// Its node, if it had one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub node: String,
    /// The container that ended first, or could not start.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub container: String,
    /// That container's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub exit_code: Option<i64>,
    /// Such as OOMKilled, Unschedulable, ImagePullBackOff or PreemptionByScheduler.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The container's termination message, or Kubernetes's explanation.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A pod lost through no fault of the workload's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Disruption {
    /// When.
    pub time: Time,
    /// Which pod, and why.
    pub pod: Evidence,
}
