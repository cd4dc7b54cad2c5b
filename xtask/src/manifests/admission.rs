//! The webhook's Service and configurations. The `caBundle` is the webhook's to write.

use kube::core::ApiResource;
use oarlock_api::{config::CertManagement, workload};
use oarlock_webhook::{
    Extension, MUTATE_APPWRAPPER, MUTATE_EXTENSION, NAME, VALIDATE_APPWRAPPER, VALIDATE_EXTENSION,
};
use serde_json::{Value, json};

use super::{labels, object};
use crate::NAMESPACE;

pub fn objects() -> Vec<Value> {
    let (names, wrappers) = (CertManagement::default(), workload::resource());
    let port = json!({"port": 443, "protocol": "TCP", "targetPort": oarlock_webhook::PORT});
    // The entries keep the Go operator's names, so that applying these over its install replaces its own.
    let mutating = webhook("mappwrapper.kb.io", MUTATE_APPWRAPPER, vec![rule(&wrappers, &["CREATE"])]);
    let validating =
        webhook("vappwrapper.kb.io", VALIDATE_APPWRAPPER, vec![rule(&wrappers, &["CREATE", "UPDATE"])]);
    vec![
        object(
            "v1",
            "Service",
            &names.webhook_service_name,
            true,
            json!({"spec": {"selector": labels(NAME), "ports": [port]}}),
        ),
        configuration("Mutating", &names.mutating_webhook_config_name, mutating),
        configuration("Validating", &names.validating_webhook_config_name, validating),
    ]
}

/// Configurations of its own, so that applying the base again cannot take them away from a running controller.
pub fn for_extension(extension: &Extension) -> Vec<Value> {
    let (name, entry) = (extension.configuration(), format!("{}.oarlock.dev", extension.name));
    let created = extension.kinds.iter().map(|it| rule(&it.kind.resource(), &["CREATE"]));
    let changed = (extension.kinds.iter()).map(|it| {
        rule(&it.kind.resource(), &["CREATE", "UPDATE", "DELETE"][..if it.guards_deletion { 3 } else { 2 }])
    });
    let mut validating = webhook(&entry, VALIDATE_EXTENSION, changed.collect());
    // Finalizers then come off while the webhook is down.
    let expression = "request.operation != 'UPDATE' || !has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec";
    validating["matchConditions"] = json!([{"name": "spec-changed", "expression": expression}]);
    vec![
        configuration("Mutating", &name, webhook(&entry, MUTATE_EXTENSION, created.collect())),
        configuration("Validating", &name, validating),
    ]
}

fn configuration(kind: &str, name: &str, webhook: Value) -> Value {
    object(
        "admissionregistration.k8s.io/v1",
        &format!("{kind}WebhookConfiguration"),
        name,
        false,
        json!({"webhooks": [webhook]}),
    )
}

fn webhook(name: &str, path: &str, rules: Vec<Value>) -> Value {
    let service = CertManagement::default().webhook_service_name;
    json!({
        "name": name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": NAMESPACE, "name": service, "path": path}},
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "rules": rules,
    })
}

fn rule(kind: &ApiResource, operations: &[&str]) -> Value {
    json!({"apiGroups": [kind.group], "apiVersions": [kind.version], "resources": [kind.plural], "operations": operations, "scope": "*"})
}
