//! ServiceAccounts, roles and bindings.

use oarlock_api::workload::{GROUP, PLURAL};
use oarlock_controller_runtime::rbac::{READ, rule};
use serde_json::{Value, json};

use super::object;
use crate::{Binary, NAMESPACE};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Roles for an admin to bind. The editor's and viewer's also add to the built-in ones.
pub fn for_people() -> Vec<Value> {
    let role = |name: &str, verbs: &[&str], adds_to: &[&str]| {
        let rules =
            [rule(GROUP, &[PLURAL], &[READ, verbs].concat()), rule(GROUP, &["appwrappers/status"], &["get"])];
        let labels: Value =
            adds_to.iter().map(|role| (format!("{RBAC}/aggregate-to-{role}"), "true")).collect();
        rbac_object(
            "ClusterRole",
            &format!("appwrapper-{name}-role"),
            json!({"metadata": {"labels": labels}, "rules": rules}),
        )
    };
    vec![
        role("user", &["create", "delete"], &[]),
        role("editor", &["create", "delete", "patch", "update"], &["admin", "edit"]),
        role("viewer", &[], &["view"]),
        rbac_object(
            "ClusterRole",
            "oarlock-metrics-reader",
            json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]}),
        ),
    ]
}

/// A binary's account, with the rights that it declares.
pub fn for_binary(binary: Binary) -> Vec<Value> {
    let (account, rights) = (binary.object_name(), binary.rights());
    let mut roles = vec![
        ("ClusterRole", account.clone(), json!({"rules": rights.cluster})),
        ("Role", account.clone(), json!({"rules": rights.own_namespace})),
    ];
    if let Some(label) = binary.aggregation_label() {
        // With no `rules`, applying this again leaves alone what the cluster has gathered in it.
        let selector = json!({"matchLabels": {label: "true"}});
        roles.push((
            "ClusterRole",
            format!("{account}-added-kinds"),
            json!({"aggregationRule": {"clusterRoleSelectors": [selector]}}),
        ));
    }
    let mut objects = vec![object("v1", "ServiceAccount", &account, true, json!({}))];
    for (kind, name, body) in roles {
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
        });
        objects
            .extend([rbac_object(kind, &name, body), rbac_object(&format!("{kind}Binding"), &name, binding)]);
    }
    objects
}

fn rbac_object(kind: &str, name: &str, body: Value) -> Value {
    object(&format!("{RBAC}/v1"), kind, name, !kind.starts_with("Cluster"), body)
}
