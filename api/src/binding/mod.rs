//! The API group `verrazzano.io`: an application's model, and its binding to managed clusters.

mod model;
mod rules;
mod types;

use serde_json::Value;

pub use self::{
    model::*,
    rules::{check_binding, check_cluster, check_model, default_model},
    types::*,
};
use crate::crd::{CustomKind, column, condition_column, structural};

/// The API group.
pub const GROUP: &str = "verrazzano.io";

const fn kind(kind: &'static str, plural: &'static str, short_names: &'static [&'static str]) -> CustomKind {
    CustomKind { group: GROUP, version: "v1beta1", kind, plural, short_names }
}

/// The components of an application.
pub const MODEL: CustomKind = kind("VerrazzanoModel", "verrazzanomodels", &["vm", "vms"]);
/// Where the components of a model run.
pub const BINDING: CustomKind = kind("VerrazzanoBinding", "verrazzanobindings", &["vb", "vbs"]);
/// A cluster that they can run on.
pub const CLUSTER: CustomKind =
    kind("VerrazzanoManagedCluster", "verrazzanomanagedclusters", &["vmc", "vmcs"]);

/// Keeps a binding or a managed cluster until what was made for it is gone.
pub const FINALIZER: &str = "vb.verrazzano.io";
/// The name of the binding that every cluster has.
pub const SYSTEM_BINDING: &str = "system";
/// The namespaces of that binding: for the micro-operators, the pushers and logs.
pub const SYSTEM_NAMESPACES: [&str; 3] = ["verrazzano-system", "monitoring", "logging"];

/// The CustomResourceDefinitions.
pub fn crds() -> Vec<Value> {
    let ready = [condition_column("Ready", "Ready", "status"), condition_column("Reason", "Ready", "reason")];
    vec![
        MODEL.crd("The components of an application.", structural::<ModelSpec>(), None, &[]),
        BINDING.crd(
            "Places the components of a model on managed clusters.",
            structural::<BindingSpec>(),
            Some(structural::<BindingStatus>()),
            &[&[column("Model", "string", ".spec.modelName")], &ready[..]].concat(),
        ),
        CLUSTER.crd(
            "A cluster that the bindings of this namespace can place components on.",
            structural::<ClusterSpec>(),
            Some(structural::<ClusterStatus>()),
            &ready,
        ),
    ]
}
