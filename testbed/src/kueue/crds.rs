//! Kueue's CRDs, or stand-ins for them.

use std::{fs, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::{GROUP, VERSION};
use crate::{ControlPlane, Error, Result, error::During};

/// Kind, plural and scope.
type Kind = (&'static str, &'static str, &'static str);

const CORE: [Kind; 6] = [
    ("Workload", "workloads", "Namespaced"),
    ("LocalQueue", "localqueues", "Namespaced"),
    ("ClusterQueue", "clusterqueues", "Cluster"),
    ("ResourceFlavor", "resourceflavors", "Cluster"),
    ("AdmissionCheck", "admissionchecks", "Cluster"),
    ("WorkloadPriorityClass", "workloadpriorityclasses", "Cluster"),
];

/// A real Kueue watches these too.
const OTHERS: [Kind; 5] = [
    ("Cohort", "cohorts", "Cluster"),
    ("Topology", "topologies", "Cluster"),
    ("MultiKueueCluster", "multikueueclusters", "Cluster"),
    ("MultiKueueConfig", "multikueueconfigs", "Cluster"),
    ("ProvisioningRequestConfig", "provisioningrequestconfigs", "Cluster"),
];

/// `real_url` is where a real Kueue serves its webhooks.
pub async fn install(plane: &ControlPlane, data: Option<&Path>, real_url: Option<&str>) -> Result<()> {
    let mut crds = Vec::new();
    for kind in CORE {
        crds.push((kind.1, data.map_or_else(|| Ok(stand_in(kind)), |data| read(data, kind.1))?));
    }
    if let Some(url) = real_url {
        crds.extend(OTHERS.map(|kind| (kind.1, stand_in(kind))));
        // Kueue does not start until it has put a CA here. With one version it is never called.
        for (_, crd) in &mut crds {
            crd["spec"]["conversion"] = json!({
                "strategy": "Webhook",
                "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("{url}/convert")}},
            });
        }
    }
    let installs = crds.into_iter().map(|(plural, crd)| async move {
        let name = format!("{plural}.{GROUP}");
        plane.apply_cluster_scoped::<CustomResourceDefinition>(&name, crd).await?;
        plane.wait_for_crd(&name).await
    });
    futures::future::try_join_all(installs).await.map(drop)
}

fn read(data: &Path, plural: &str) -> Result<Value> {
    let path = data.join(format!("kueue/crds/{GROUP}_{plural}.yaml"));
    let yaml = fs::read_to_string(&path).during(format_args!("read {}", path.display()))?;
    let mut crd: Value = serde_saphyr::from_str(&yaml)
        .map_err(|error| Error::Usage(format!("cannot parse {}: {error}", path.display())))?;
    // Older versions would need conversion.
    if let Some(Value::Array(versions)) = crd.pointer_mut("/spec/versions") {
        versions.retain(|version| version["name"] == VERSION);
    }
    Ok(crd)
}

fn stand_in((kind, plural, scope): Kind) -> Value {
    let open = |properties: Value| {
        json!({
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            "properties": properties,
        })
    };
    // Without keys, applying one condition would wipe out all the others.
    let keyed = |key: &str| {
        let mut items = open(json!({key: {"type": "string"}}));
        items["required"] = json!([key]);
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key], "items": items})
    };
    let schema = open(match kind {
        "Workload" => json!({
            "spec": open(json!({"active": {"type": "boolean", "default": true}})),
            "status": open(json!({"conditions": keyed("type"), "admissionChecks": keyed("name")})),
        }),
        _ => json!({}),
    });
    json!({"spec": {
        "group": GROUP,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{
            "name": VERSION,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }],
    }})
}
