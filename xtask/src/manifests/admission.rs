//! The webhook's Service and configurations. The `caBundle` is the webhook's to write.

use oarlock_api::{config::CertManagement, workload};
use oarlock_webhook::{MUTATE_APPWRAPPER, NAME, VALIDATE_APPWRAPPER};
use serde_json::{Value, json};

use super::{labels, object};
use crate::NAMESPACE;

pub fn objects() -> Vec<Value> {
    let (names, wrappers) = (CertManagement::default(), workload::resource());
    let configuration = |kind: &str, name: &str, entry: &str, path: &str, operations: &[&str]| {
        let webhook = json!({
            "name": entry,
            "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": NAMESPACE, "name": names.webhook_service_name, "path": path}},
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "rules": [{
                "apiGroups": [wrappers.group],
                "apiVersions": [wrappers.version],
                "resources": [wrappers.plural],
                "operations": operations,
                "scope": "*",
            }],
        });
        let kind = format!("{kind}WebhookConfiguration");
        object("admissionregistration.k8s.io/v1", &kind, name, false, json!({"webhooks": [webhook]}))
    };
    let port = json!({"port": 443, "protocol": "TCP", "targetPort": oarlock_webhook::PORT});
    // The entries keep the Go operator's names, so that applying these over its install replaces its own.
    vec![
        object(
            "v1",
            "Service",
            &names.webhook_service_name,
            true,
            json!({"spec": {"selector": labels(NAME), "ports": [port]}}),
        ),
        configuration(
            "Mutating",
            &names.mutating_webhook_config_name,
            "mappwrapper.kb.io",
            MUTATE_APPWRAPPER,
            &["CREATE"],
        ),
        configuration(
            "Validating",
            &names.validating_webhook_config_name,
            "vappwrapper.kb.io",
            VALIDATE_APPWRAPPER,
            &["CREATE", "UPDATE"],
        ),
    ]
}
