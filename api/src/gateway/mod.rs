//! The API group `gateway-operator.konghq.com`: Kong's proxies, and the controllers that configure them.

mod rights;
mod rules;
mod types;

use serde_json::{Value, json};

pub use self::{
    rights::{Scope, controller_rules},
    rules::{check_control_plane, check_data_plane, default_control_plane, default_data_plane},
    types::*,
};
use crate::crd::{CustomKind, column, condition_column, structural};

/// The API group, which is also the prefix of labels.
pub const GROUP: &str = "gateway-operator.konghq.com";

/// A Kong Ingress Controller.
pub const CONTROL_PLANE: CustomKind = CustomKind {
    group: GROUP,
    version: "v1beta1",
    kind: "ControlPlane",
    plural: "controlplanes",
    short_names: &["kocp"],
};
/// A Kong proxy.
pub const DATA_PLANE: CustomKind =
    CustomKind { kind: "DataPlane", plural: "dataplanes", short_names: &["kodp"], ..CONTROL_PLANE };
/// A namespace's consent to being watched from another.
pub const GRANT: CustomKind = CustomKind {
    group: GROUP,
    version: "v1alpha1",
    kind: "WatchNamespaceGrant",
    plural: "watchnamespacegrants",
    short_names: &[],
};

/// A ControlPlane's finalizers, in the order in which they come off.
pub const FINALIZERS: [&str; 3] = [
    "gateway-operator.konghq.com/cleanup-validatingwebhookconfiguration",
    "gateway-operator.konghq.com/cleanup-clusterrolebinding",
    "gateway-operator.konghq.com/cleanup-clusterrole",
];

/// The main container of a ControlPlane.
pub const CONTROLLER_CONTAINER: &str = "controller";
/// The main container of a DataPlane.
pub const PROXY_CONTAINER: &str = "proxy";
/// The variable that turns a ControlPlane's own admission webhook off.
pub const WEBHOOK_LISTEN: &str = "CONTROLLER_ADMISSION_WEBHOOK_LISTEN";
/// The variable with the DataPlane's Service. In this and the next two, a user's template has no say.
pub const PUBLISH_SERVICE: &str = "CONTROLLER_PUBLISH_SERVICE";
/// The variable with the name by which GatewayClasses choose it.
pub const CONTROLLER_NAME: &str = "CONTROLLER_GATEWAY_API_CONTROLLER_NAME";
/// The variable with the watched namespaces, unless that is all.
pub const WATCH_NAMESPACE: &str = "CONTROLLER_WATCH_NAMESPACE";

/// The CustomResourceDefinitions.
pub fn crds() -> Vec<Value> {
    let ready = condition_column("Ready", "Ready", "status");
    let mut data_plane = DATA_PLANE.crd(
        "A Kong proxy with no database.",
        structural::<DataPlaneSpec>(),
        Some(structural::<DataPlaneStatus>()),
        &[ready.clone(), column("Service", "string", ".status.service")],
    );
    data_plane["spec"]["versions"][0]["subresources"]["scale"] =
        json!({"specReplicasPath": ".spec.deployment.replicas", "statusReplicasPath": ".status.replicas"});
    vec![
        CONTROL_PLANE.crd(
            "A Kong Ingress Controller, which configures a DataPlane.",
            structural::<ControlPlaneSpec>(),
            Some(structural::<ControlPlaneStatus>()),
            &[ready, condition_column("Provisioned", "Provisioned", "status")],
        ),
        data_plane,
        GRANT.crd(
            "Lets ControlPlanes of other namespaces watch this one.",
            structural::<GrantSpec>(),
            None,
            &[],
        ),
    ]
}
