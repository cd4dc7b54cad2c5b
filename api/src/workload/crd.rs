//! The CustomResourceDefinition, generated from the types.

use kube::core::ApiResource;
use serde_json::Value;

use super::{GROUP, KIND, PLURAL, Spec, Status, condition};
use crate::crd::{CustomKind, column, condition_column, structural};

const APP_WRAPPER: CustomKind =
    CustomKind { group: GROUP, version: "v1beta2", kind: KIND, plural: PLURAL, short_names: &["aw"] };

/// Where AppWrappers are served.
pub fn resource() -> ApiResource {
    APP_WRAPPER.resource()
}

/// The CustomResourceDefinition of AppWrappers.
pub fn crd() -> Value {
    let columns = [
        column("Status", "string", ".status.phase"),
        condition_column("Quota Reserved", condition::QUOTA_RESERVED, "status"),
        condition_column("Resources Deployed", condition::RESOURCES_DEPLOYED, "status"),
        condition_column("Unhealthy", condition::UNHEALTHY, "status"),
        column("Ready", "string", ".status.readyPods"),
        column("Retries", "integer", ".status.resettingCount"),
    ];
    let description = "Any Kubernetes resources, run as one queued, fault-tolerant gang.";
    APP_WRAPPER.crd(description, structural::<Spec>(), Some(structural::<Status>()), &columns)
}
