//! What is kept of a Workload.

use std::collections::BTreeSet;

use oarlock_api::{
    StringMap,
    condition::Conditions,
    kueue::{self, condition, key},
    metadata::{Metadata, Owner},
    pod_template,
    quantity::{self, Amounts},
    workload::{PodSetInfo, label},
};
use oarlock_controller_runtime::{Key, Raw};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
    /// The whole object. Only a live read has it, for the writes that must echo fields unknown to us.
    #[serde(skip)]
    pub whole: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub pod_sets: Vec<Shape>,
    pub queue_name: String,
    pub priority_class_ref: Option<ClassRef>,
    pub active: Option<bool>,
    pub maximum_execution_time_seconds: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClassRef {
    pub group: String,
    pub kind: String,
    pub name: String,
}

/// What a pod set asks for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct Shape {
    pub name: String,
    pub count: i64,
    /// The requests of each container, then of each init container.
    pub containers: Vec<Vec<(String, quantity::Quantity)>>,
    /// What one pod takes, sidecars and pod-level resources included.
    pub per_pod: Vec<(String, quantity::Quantity)>,
    /// Whether it has a runtime class, and how many resource claims.
    pub extras: (bool, usize),
    pub has_topology_mode: bool,
    /// The wrapper that its template's label names.
    pub wrapper: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Conditions,
    pub admission: Option<Admission>,
    pub admission_checks: Vec<Check>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Admission {
    pub cluster_queue: String,
    pub pod_set_assignments: Vec<Assignment>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    pub name: String,
    pub flavors: StringMap,
    pub topology_assignment: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Check {
    pub name: String,
    pub state: String,
    pub message: String,
    pub pod_set_updates: Vec<PodSetUpdate>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct PodSetUpdate {
    pub name: String,
    #[serde(flatten)]
    pub additions: PodSetInfo,
}

impl From<Value> for Shape {
    fn from(set: Value) -> Self {
        let (template, topology) = (&set["template"], &set["topologyRequest"]);
        let spec = &template["spec"];
        Self {
            name: set["name"].as_str().unwrap_or_default().to_owned(),
            count: set["count"].as_i64().unwrap_or(1),
            containers: pod_template::containers(spec)
                .map(|(.., c)| Vec::from_iter(pod_template::requests(&c["resources"])))
                .collect(),
            per_pod: Vec::from_iter(pod_template::pod_requests(spec)),
            extras: (
                spec["runtimeClassName"].is_string(),
                spec["resourceClaims"].as_array().map_or(0, Vec::len),
            ),
            has_topology_mode: ["required", "preferred", "unconstrained"]
                .iter()
                .any(|mode| !topology[mode].is_null()),
            wrapper: template["metadata"]["labels"][label::WRAPPER].as_str().map(str::to_owned),
        }
    }
}

impl Workload {
    /// `None` for one that can have nothing to do with any wrapper.
    pub fn cached(raw: &Raw) -> serde_json::Result<Option<Self>> {
        let mut workload: Self = raw.decode()?;
        workload.metadata.annotations.retain(|name, _| name == key::ADMISSION_GATED_BY);
        let may_be_prebuilt = workload.metadata.controller().is_none();
        Ok(Some(workload).filter(|workload| {
            may_be_prebuilt || workload.wrapper().is_some() || workload.claimed_parent().is_some()
        }))
    }

    pub fn live(raw: &Raw) -> kube::Result<Self> {
        raw.decode()
            .and_then(|workload| Ok(Self { whole: raw.decode()?, ..workload }))
            .map_err(kube::Error::SerdeError)
    }

    pub fn key(&self) -> Key {
        Key::new(&self.metadata.namespace, &self.metadata.name)
    }

    /// The wrapper that controls it.
    pub fn wrapper(&self) -> Option<&Owner> {
        self.metadata.controlling_wrapper()
    }

    /// The wrapper from which it seems to descend. Anyone can write that label, so it is only a lead.
    pub fn claimed_parent(&self) -> Option<&str> {
        let named = self.spec.pod_sets.iter().find_map(|set| set.wrapper.as_deref());
        named.filter(|name| self.wrapper().is_none_or(|owner| owner.name != *name))
    }

    pub fn is(&self, type_: &str) -> bool {
        self.status.conditions.is_true(type_)
    }

    /// Whether Kueue counts it against quota.
    pub fn holds_quota(&self) -> bool {
        self.is(condition::QUOTA_RESERVED) && !self.is(condition::FINISHED)
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == kueue::FINALIZER)
    }

    /// What all its pods ask for together, with their number as `pods`.
    pub fn total(&self) -> Amounts {
        let mut total = Amounts::new();
        for set in &self.spec.pod_sets {
            let one = set.per_pod.iter().cloned().chain([("pods".to_owned(), quantity::Quantity::ONE)]);
            quantity::add(&mut total, &one.collect(), set.count);
        }
        total
    }
}

impl Assignment {
    pub fn distinct_flavors(&self) -> BTreeSet<&String> {
        self.flavors.values().collect()
    }
}
