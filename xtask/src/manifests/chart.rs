//! The generated files of the Helm chart, whose templates read `base/`.

use serde_json::{Value, json};

use crate::Binary;

pub fn description() -> Value {
    json!({
        "apiVersion": "v2",
        "name": "oarlock",
        "description": "Runs Kubernetes jobs as queued, fault-tolerant gangs",
        "version": env!("CARGO_PKG_VERSION"),
        "appVersion": env!("CARGO_PKG_VERSION"),
    })
}

/// Has Helm refuse a misspelt or mistyped value, which it would otherwise pass over.
pub fn schema() -> Value {
    let [text, switch, map, list] =
        ["string", "boolean", "object", "array"].map(|type_| json!({"type": type_}));
    let texts = json!({"type": "array", "items": text});
    let labels = json!({"type": "object", "additionalProperties": text});
    let only = |properties: Value| json!({"type": "object", "additionalProperties": false, "properties": properties});
    let mut schema = only(json!({
        "global": map,
        "image": only(json!({
            "repository": text,
            "tag": text,
            "digest": text,
            "pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
            "pullSecrets": texts,
        })),
        "config": map,
        "pods": only(json!({
            "annotations": labels,
            "labels": labels,
            "nodeSelector": labels,
            "tolerations": list,
            "affinity": map,
            "priorityClassName": text,
            "spread": list,
        })),
        "podDisruptionBudget": only(json!({"enabled": switch})),
        "networkPolicy": only(json!({"enabled": switch, "admissionFrom": list, "metricsFrom": list})),
        "certManager": only(json!({"enabled": switch, "issuerRef": map})),
        "monitoring": only(json!({"serviceMonitor": switch, "prometheusRule": switch, "dashboard": switch, "labels": labels})),
    }));
    for binary in Binary::ALL {
        let mut own =
            json!({"replicas": {"type": "integer", "minimum": 0}, "resources": map, "extraArgs": texts});
        if binary == Binary::Workload || binary.extension().is_some() {
            own["enabled"] = switch.clone();
        }
        if binary.extension().is_some() {
            own["crds"] = switch.clone();
        }
        schema["properties"][binary.name()] = only(own);
    }
    schema
}
