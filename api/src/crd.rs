//! Custom kinds, and their definitions as generated from the types.

use std::borrow::Cow;

use kube::core::{ApiResource, GroupVersionKind};
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform::RecursiveTransform,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The names of a namespaced custom kind with one version.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are those of a CustomResourceDefinition")]
pub struct CustomKind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
}

impl CustomKind {
    /// Where its objects are served.
    pub fn resource(&self) -> ApiResource {
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(self.group, self.version, self.kind),
            self.plural,
        )
    }

    /// Its definition, with the age after the other `columns`.
    pub(crate) fn crd(
        &self,
        description: &str,
        spec: Schema,
        status: Option<Schema>,
        columns: &[Value],
    ) -> Value {
        let Self { group, version, kind, plural, short_names } = self;
        let mut names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase()});
        if !short_names.is_empty() {
            names["shortNames"] = json!(short_names);
        }
        let columns = [columns, &[column("Age", "date", ".metadata.creationTimestamp")]].concat();
        let mut version = json!({
            "name": version,
            "served": true,
            "storage": true,
            "additionalPrinterColumns": columns,
            "schema": {"openAPIV3Schema": {
                "description": description,
                "type": "object",
                "properties": {
                    "apiVersion": {"type": "string"},
                    "kind": {"type": "string"},
                    "metadata": {"type": "object"},
                    "spec": spec,
                },
            }},
        });
        if let Some(status) = status {
            version["subresources"] = json!({"status": {}});
            version["schema"]["openAPIV3Schema"]["properties"]["status"] = status.into();
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
        })
    }
}

/// A column of `kubectl get`.
pub(crate) fn column(name: &str, type_: &str, path: &str) -> Value {
    json!({"name": name, "type": type_, "jsonPath": path})
}

/// A column with one field of the condition of a type.
pub(crate) fn condition_column(name: &str, type_: &str, field: &str) -> Value {
    column(name, "string", &format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#))
}

/// Without `nullable` the API server drops nulls, and without `default` it adds nothing to a user's object.
pub(crate) fn structural<T: JsonSchema>() -> Schema {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        for keyword in ["nullable", "default", "title", "$schema"] {
            schema.remove(keyword);
        }
    });
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>()
}

/// Part of a Kubernetes object that passes through whole, so that fields newer than our bindings survive.
/// Null if it is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Open(pub Value);

impl Open {
    /// Whether it is left out.
    pub fn is_absent(&self) -> bool {
        self.0.is_null()
    }
}

impl JsonSchema for Open {
    fn schema_name() -> Cow<'static, str> {
        "Open".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
