//! ServiceAccounts, roles and bindings.

use k8s_openapi::api::rbac::v1::PolicyRule;
use oarlock_api::{
    binding,
    crd::CustomKind,
    gateway,
    workload::{GROUP, PLURAL},
};
use oarlock_controller_runtime::{
    Key,
    rbac::{self, GROUP as RBAC, READ, rule},
};
use oarlock_webhook::Extension;
use serde_json::{Value, json};

use super::object;
use crate::{Binary, NAMESPACE};

const WRITE: &[&str] = &["create", "delete", "patch", "update"];

/// Roles for an admin to bind. The editor's and viewer's also add to the built-in ones.
pub fn for_people() -> Vec<Value> {
    let role = |name: &str, verbs: &[&str], adds_to: &[&str]| {
        let rules =
            [rule(GROUP, &[PLURAL], &[READ, verbs].concat()), rule(GROUP, &["appwrappers/status"], &["get"])];
        aggregated(&format!("appwrapper-{name}-role"), &rules, adds_to)
    };
    vec![
        role("user", &["create", "delete"], &[]),
        role("editor", WRITE, &["admin", "edit"]),
        role("viewer", &[], &["view"]),
        rbac_object(
            "ClusterRole",
            "oarlock-metrics-reader",
            json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]}),
        ),
    ]
}

fn aggregated(name: &str, rules: &[PolicyRule], adds_to: &[&str]) -> Value {
    let labels: Value = adds_to.iter().map(|role| (format!("{RBAC}/aggregate-to-{role}"), "true")).collect();
    rbac_object("ClusterRole", name, json!({"metadata": {"labels": labels}, "rules": rules}))
}

/// What people and the webhook get with an opt-in controller.
pub fn for_extension(extension: &Extension) -> Vec<Value> {
    let mut kinds: Vec<_> = extension.kinds.iter().map(|it| it.kind).collect();
    kinds.extend(kinds.contains(&gateway::CONTROL_PLANE).then_some(gateway::GRANT));
    let on = |kinds: &[CustomKind], verbs: &[&str]| {
        Vec::from_iter(kinds.iter().map(|kind| rule(kind.group, &[kind.plural], verbs)))
    };
    let name = extension.configuration();
    let mut objects = vec![aggregated(&format!("{name}-viewer"), &on(&kinds, READ), &["view"])];
    // These reach beyond their namespace, so who may write them is the admin's choice.
    kinds.retain(|kind| ![gateway::CONTROL_PLANE, binding::CLUSTER].contains(kind));
    objects.push(aggregated(
        &format!("{name}-editor"),
        &on(&kinds, &[READ, WRITE].concat()),
        &["admin", "edit"],
    ));
    let (account, rules) = (Binary::Webhook.object_name(), (extension.rights)().cluster);
    if !rules.is_empty() {
        objects.extend(bound(
            "ClusterRole",
            &format!("{account}-{}", extension.name),
            json!({"rules": rules}),
            &account,
        ));
    }
    objects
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
    objects.extend(roles.into_iter().flat_map(|(kind, name, body)| bound(kind, &name, body, &account)));
    objects
}

/// A role, and its binding to one of our accounts.
fn bound(kind: &str, name: &str, body: Value, account: &str) -> [Value; 2] {
    let binding = rbac::binding(kind, name, &Key::new(NAMESPACE, account));
    [rbac_object(kind, name, body), rbac_object(&format!("{kind}Binding"), name, binding)]
}

fn rbac_object(kind: &str, name: &str, body: Value) -> Value {
    object(&format!("{RBAC}/v1"), kind, name, !kind.starts_with("Cluster"), body)
}
