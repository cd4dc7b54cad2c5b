//! A ControlPlane's account and rights. No I/O.

use std::collections::BTreeSet;

use oarlock_api::gateway::{Scope, controller_rules};
use oarlock_controller_runtime::rbac;
use serde_json::{Value, json};

use super::desired::parent;
use crate::world::ControlPlane;

pub fn account(plane: &ControlPlane) -> Value {
    json!({"metadata": parent(plane).metadata(parent(plane).name(), &[])})
}

/// The ClusterRole and its binding. It has the rules on namespaced kinds only if all are watched.
pub fn cluster_wide(plane: &ControlPlane, watched: Option<&BTreeSet<&str>>) -> (Value, Value) {
    role(
        plane,
        None,
        if watched.is_some() { &[Scope::Cluster] } else { &[Scope::Cluster, Scope::Namespaced] },
    )
}

/// A Role and its binding in each watched namespace.
pub fn namespaced(plane: &ControlPlane, watched: Option<&BTreeSet<&str>>) -> (Vec<Value>, Vec<Value>) {
    watched.into_iter().flatten().map(|namespace| role(plane, Some(namespace), &[Scope::Namespaced])).unzip()
}

fn role(plane: &ControlPlane, namespace: Option<&str>, scopes: &[Scope]) -> (Value, Value) {
    let metadata = parent(plane).distant_metadata(namespace);
    let rules: Vec<_> = scopes.iter().copied().flat_map(controller_rules).collect();
    let (kind, account) = (
        if namespace.is_some() { "Role" } else { "ClusterRole" },
        plane.key().sibling(&parent(plane).name()),
    );
    let mut binding = rbac::binding(kind, metadata["name"].as_str().unwrap_or_default(), &account);
    binding["metadata"] = metadata.clone();
    (json!({"metadata": metadata, "rules": rules}), binding)
}
