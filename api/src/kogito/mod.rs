//! The API group `app.kiegroup.org`: Kogito runtimes, their supporting services and infrastructure.

mod rules;
mod types;

use serde_json::{Value, json};

pub use self::{
    rules::{Backend, check_infra, check_service, default_service},
    types::*,
};
use crate::crd::{CustomKind, column, condition_column, structural};

/// The API group.
pub const GROUP: &str = "app.kiegroup.org";

const fn kind(kind: &'static str, plural: &'static str) -> CustomKind {
    CustomKind { group: GROUP, version: "v1beta1", kind, plural, short_names: &[] }
}

/// The ending of a service's ConfigMap with its `spec.config`.
pub const PROPERTIES: &str = "-properties";
/// An application.
pub const RUNTIME: CustomKind = kind("KogitoRuntime", "kogitoruntimes");
/// A service that the applications of a namespace share.
pub const SUPPORTING_SERVICE: CustomKind = kind("KogitoSupportingService", "kogitosupportingservices");
/// Settings that connect either to a broker or a database.
pub const INFRA: CustomKind = kind("KogitoInfra", "kogitoinfras");
/// All three.
pub const KINDS: [CustomKind; 3] = [RUNTIME, SUPPORTING_SERVICE, INFRA];

/// The condition of a KogitoInfra.
pub const CONFIGURED: &str = "Configured";

/// The CustomResourceDefinitions.
pub fn crds() -> Vec<Value> {
    let service = |kind: CustomKind, description, lacks: &[&str], more: &[Value]| {
        let mut spec = structural::<ServiceSpec>();
        let properties = spec.get_mut("properties").and_then(Value::as_object_mut);
        properties.into_iter().for_each(|all| all.retain(|name, _| !lacks.contains(&name.as_str())));
        if kind == SUPPORTING_SERVICE {
            spec.insert("required".into(), json!(["serviceType"]));
        }
        let columns = [
            column("Replicas", "integer", ".spec.replicas"),
            column("Image", "string", ".status.image"),
            column("Endpoint", "string", ".status.externalURI"),
            condition_column("Deployed", "Deployed", "status"),
        ];
        kind.crd(description, spec, Some(structural::<ServiceStatus>()), &[&columns, more].concat())
    };
    let infra_columns = [
        column("Resource Name", "string", ".spec.resource.name"),
        column("Kind", "string", ".spec.resource.kind"),
        condition_column("Status", CONFIGURED, "status"),
        condition_column("Reason", CONFIGURED, "reason"),
    ];
    vec![
        service(RUNTIME, "A Kogito application.", &["serviceType"], &[]),
        service(
            SUPPORTING_SERVICE,
            "A service that the Kogito applications of a namespace share.",
            &["runtime", "enableIstio"],
            &[column("Service Type", "string", ".spec.serviceType")],
        ),
        INFRA.crd(
            "Settings that connect Kogito services to a broker or a database.",
            structural::<InfraSpec>(),
            Some(structural::<InfraStatus>()),
            &infra_columns,
        ),
    ]
}
