//! The AppWrapper. The doc comments of the spec and status are the descriptions in the CRD.

use std::{borrow::Cow, fmt};

use k8s_openapi::api::core::v1::ObjectReference;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de::IntoDeserializer};
use serde_json::{Value, json, value::RawValue};

use super::{API_VERSION, Attempt, CONTROLLER, Disruption, FINALIZER, KIND};
use crate::{
    StringMap,
    condition::{Conditions, Time},
    metadata::Metadata,
};

/// Every object that the CRD admits decodes as this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AppWrapper {
    /// Its metadata.
    pub metadata: Metadata,
    /// What is asked for.
    pub spec: Spec,
    /// What has happened.
    pub status: Status,
}

/// What holds of a wrapper's metadata alone.
impl Metadata {
    /// What an Event refers to, if this is a wrapper's.
    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(API_VERSION.into()),
            kind: Some(KIND.into()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.clone()),
            ..Default::default()
        }
    }

    /// The reference that makes a wrapper with this metadata an object's controller.
    pub fn controller_reference(&self) -> Value {
        let Self { name, uid, .. } = self;
        json!({"apiVersion": API_VERSION, "kind": KIND, "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true})
    }

    /// Whether it has the AppWrapper controller's finalizer.
    pub fn has_our_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }
}

/// Whether a wrapper with this `spec.managedBy` is our controller's to run.
pub fn is_managed_by_us(managed_by: Option<&str>) -> bool {
    managed_by.is_none_or(|manager| manager == CONTROLLER)
}

/// The resources to run as one gang.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["components"]))]
pub struct Spec {
    /// The wrapped resources. They cannot be changed after creation.
    #[serde(default)]
    pub components: Vec<Component>,
    /// While true, nothing is deployed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// The controller that runs this AppWrapper, if not workload.codeflare.dev/appwrapper-controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_by: Option<String>,
}

/// One wrapped resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    /// Free-form notes on the component.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// Where the resource keeps its pod templates. Not needed for the kinds that the controller knows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_sets: Vec<PodSet>,
    /// What the queue adds to each pod set on admission, in the order of the pod sets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_set_infos: Vec<PodSetInfo>,
    /// The resource's manifest.
    pub template: Template,
}

/// A manifest as raw JSON, so that fields newer than our bindings survive.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(pub Box<RawValue>);

impl Template {
    /// The manifest as a tree. Fails only if it is nested 128 deep or more.
    pub fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.0.get())
    }
}

/// As JSON values: the order of keys and the spacing do not count.
impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get() || matches!((self.parse(), other.parse()), (Ok(a), Ok(b)) if a == b)
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "x-kubernetes-embedded-resource": true,
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}

/// Pods made from one template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodSet {
    /// Free-form notes on the pod set.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// Where the pod template is, such as template.spec.template.
    pub path: String,
    /// How many of the pods run at a time; 1 if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub replicas: Option<i64>,
}

impl PodSet {
    /// The number of pods.
    pub fn count(&self) -> i64 {
        self.replicas.unwrap_or(1)
    }
}

/// Additions to one pod template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSetInfo {
    /// Merged into its annotations.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// Merged into its labels.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    /// Merged into its node selector.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    pub node_selector: StringMap,
    /// Added to its scheduling gates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scheduling_gates: Vec<SchedulingGate>,
    /// Appended to its tolerations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}

/// Keeps a pod from being scheduled until it is removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulingGate {
    /// The gate's name.
    pub name: String,
}

/// A toleration, as in a pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    /// The taint's effect; any if empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub effect: String,
    /// The taint's key; any if empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// Exists, or Equal if empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator: String,
    /// How long a NoExecute taint is tolerated; for ever if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
    /// The taint's value.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
}

/// What has happened to the gang.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// Suspended, Resuming, Running, Resetting, Suspending, Succeeded, Failed or Terminating.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Phase::if_known")]
    #[schemars(with = "Option<String>")]
    pub phase: Option<Phase>,
    /// How many retries have been used.
    #[schemars(with = "i32")]
    pub resetting_count: i64,
    /// How many resets were for disruptions, which use up no retry.
    #[serde(skip_serializing_if = "is_zero")]
    pub disruption_count: i64,
    /// When the phase was entered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase_time: Option<Time>,
    /// The pods that run or have succeeded, of those expected, such as 3/4. It may lag by a minute.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ready_pods: String,
    /// When readyPods last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_pods_time: Option<Time>,
    /// The number of the current or latest attempt, from 1. Each start is one, after a suspension too.
    #[serde(skip_serializing_if = "is_zero")]
    pub attempt: i64,
    /// The latest ten attempts that have ended, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// The latest disruption in the current attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_disruption: Option<Box<Disruption>>,
    /// The periods that were running when the status was written, the first to end first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deadlines: Vec<Deadline>,
    /// QuotaReserved, ResourcesDeployed, PodsReady, Unhealthy and DeletingResources.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// One entry for each component, in the same order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub component_status: Vec<ComponentStatus>,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

/// The end of a period.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Deadline {
    /// When it ends, unless an outage of the controller puts that off.
    pub time: Time,
    /// The setting that gives its length, such as warmupGracePeriodDuration.
    pub setting: String,
}

/// What has happened to one component.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["apiVersion", "kind", "name", "podSets"]))]
pub struct ComponentStatus {
    /// The resource's API version.
    pub api_version: String,
    /// The resource's kind.
    pub kind: String,
    /// The resource's name in the latest attempt.
    pub name: String,
    /// Its pod sets, declared or inferred.
    pub pod_sets: Vec<PodSet>,
    /// ResourcesDeployed, and Succeeded once the resource has reported success.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

impl ComponentStatus {
    /// How many of its pods should run at a time.
    pub fn expected_pods(&self) -> i64 {
        self.pod_sets.iter().fold(0, |sum, set| sum.saturating_add(set.count().max(0)))
    }
}

/// Where a wrapper is in its life. Clients throw on any other value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Nothing is deployed.
    Suspended,
    /// The components are being created.
    Resuming,
    /// The components are deployed and their health is watched.
    Running,
    /// Everything is being deleted for another attempt; quota is kept.
    Resetting,
    /// Everything is being deleted because `spec.suspend` turned true.
    Suspending,
    /// The work is done.
    Succeeded,
    /// There will be no further attempt.
    Failed,
    /// The wrapper was deleted, and everything is being deleted.
    Terminating,
}

impl Phase {
    fn if_known<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self::deserialize(IntoDeserializer::<D::Error>::into_deserializer(text)).ok())
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
