//! The CustomResourceDefinition, generated from the types.

use kube::core::ApiResource;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::{API_VERSION, GROUP, KIND, PLURAL, Spec, Status, condition};

const VERSION: &str = "v1beta2";

/// Where AppWrappers are served.
pub fn resource() -> ApiResource {
    ApiResource {
        group: GROUP.into(),
        version: VERSION.into(),
        api_version: API_VERSION.into(),
        kind: KIND.into(),
        plural: PLURAL.into(),
    }
}

/// The CustomResourceDefinition of AppWrappers.
pub fn crd() -> Value {
    let column = |name: &str, type_: &str, path: &str| json!({"name": name, "type": type_, "jsonPath": path});
    let truth =
        |name, type_| column(name, "string", &format!(r#".status.conditions[?(@.type=="{type_}")].status"#));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{PLURAL}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND,
                "listKind": format!("{KIND}List"),
                "plural": PLURAL,
                "singular": KIND.to_lowercase(),
                "shortNames": ["aw"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Status", "string", ".status.phase"),
                    truth("Quota Reserved", condition::QUOTA_RESERVED),
                    truth("Resources Deployed", condition::RESOURCES_DEPLOYED),
                    truth("Unhealthy", condition::UNHEALTHY),
                    column("Ready", "string", ".status.readyPods"),
                    column("Retries", "integer", ".status.resettingCount"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "Any Kubernetes resources, run as one queued, fault-tolerant gang.",
                    "type": "object",
                    "properties": {
                        "apiVersion": {"type": "string"},
                        "kind": {"type": "string"},
                        "metadata": {"type": "object"},
                        "spec": structural::<Spec>(),
                        "status": structural::<Status>(),
                    },
                }},
            }],
        },
    })
}

/// Without `nullable` the API server drops nulls, and without `default` it adds nothing to a user's object.
fn structural<T: JsonSchema>() -> Schema {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for keyword in ["nullable", "default", "title", "$schema"] {
            schema.remove(keyword);
        }
    });
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>()
}
