//! The rights that Kong Ingress Controller 3.4 needs.

use k8s_openapi::api::rbac::v1::PolicyRule;

/// Where a rule's resources are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// In the namespaces that are watched.
    Namespaced,
    /// In none.
    Cluster,
}

const READ: &str = "get list watch";
const STATUS: &str = "get patch update";
const KONG: &str = "configuration.konghq.com";
const GATEWAY: &str = "gateway.networking.k8s.io";

/// The group, the resources, the verbs on them, and those on their status.
type Row = (&'static str, &'static str, &'static str, &'static str);

const NAMESPACED: [Row; 14] = [
    ("", "secrets configmaps pods", READ, ""),
    ("", "services", READ, STATUS),
    ("", "events", "create patch", ""),
    ("coordination.k8s.io", "leases", "get list watch create update patch delete", ""),
    ("discovery.k8s.io", "endpointslices", READ, ""),
    ("networking.k8s.io", "ingresses", READ, STATUS),
    (KONG, "ingressclassparameterses", READ, ""),
    (
        KONG,
        "tcpingresses udpingresses kongconsumergroups kongconsumers kongcustomentities kongingresses kongplugins kongupstreampolicies",
        READ,
        STATUS,
    ),
    ("incubator.ingress-controller.konghq.com", "kongservicefacades", READ, STATUS),
    (GATEWAY, "gateways", "get list watch update", "get update"),
    (GATEWAY, "referencegrants", READ, "get"),
    (GATEWAY, "backendtlspolicies", READ, "patch update"),
    (GATEWAY, "httproutes tcproutes tlsroutes udproutes", READ, "get update"),
    (GATEWAY, "grpcroutes", READ, STATUS),
];

const CLUSTER: [Row; 6] = [
    ("", "namespaces", READ, ""),
    ("", "nodes", "list watch", ""),
    ("apiextensions.k8s.io", "customresourcedefinitions", "list watch", ""),
    ("networking.k8s.io", "ingressclasses", READ, ""),
    (KONG, "kongclusterplugins konglicenses kongvaults", READ, STATUS),
    (GATEWAY, "gatewayclasses", READ, "get update"),
];

/// What a ControlPlane's account is given, and so what its author must have.
pub fn controller_rules(scope: Scope) -> Vec<PolicyRule> {
    let rows = if scope == Scope::Cluster { &CLUSTER[..] } else { &NAMESPACED };
    let rules = rows.iter().flat_map(|&(group, resources, verbs, on_status)| {
        [(verbs, ""), (on_status, "/status")].into_iter().filter(|(verbs, _)| !verbs.is_empty()).map(
            move |(verbs, part)| PolicyRule {
                api_groups: Some(vec![group.to_owned()]),
                resources: Some(resources.split(' ').map(|resource| [resource, part].concat()).collect()),
                verbs: verbs.split(' ').map(str::to_owned).collect(),
                ..Default::default()
            },
        )
    });
    rules.collect()
}
