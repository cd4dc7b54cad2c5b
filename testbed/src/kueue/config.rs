//! Kueue's Configuration and its ConfigMap.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Map, Value, json};

use super::{Integration, NAMESPACE};
use crate::{Error, Result, error::During};

/// The top-level keys of all the documents; the last one wins.
pub fn parse(documents: &[String]) -> Result<Value> {
    let mut keys = Map::new();
    for yaml in documents.iter().filter(|yaml| !yaml.trim().is_empty()) {
        let parsed = serde_saphyr::from_str::<Map<String, Value>>(yaml);
        keys.extend(parsed.map_err(|error| Error::Usage(format!("bad extra_config: {error}")))?);
    }
    Ok(keys.into())
}

pub fn build(integration: Integration, extra: &Value) -> Value {
    let integrations = match integration {
        Integration::External => json!({
            "frameworks": ["batch/job"],
            "externalFrameworks": ["AppWrapper.v1beta2.workload.codeflare.dev"],
        }),
        Integration::BuiltIn => json!({"frameworks": ["batch/job", "workload.codeflare.dev/appwrapper"]}),
        Integration::Neither => json!({"frameworks": ["batch/job"]}),
    };
    let mut config = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "namespace": NAMESPACE,
        "leaderElection": {"leaderElect": false},
        "clientConnection": {"qps": 1000, "burst": 2000},
        "controller": {"groupKindConcurrency": {
            "AppWrapper.workload.codeflare.dev": 5,
            "Job.batch": 5,
            "Workload.kueue.x-k8s.io": 5,
        }},
        "integrations": integrations,
    });
    for (key, value) in extra.as_object().into_iter().flatten() {
        config[key] = value.clone();
    }
    config
}

pub async fn publish(client: Client, config: &Value) -> Result<()> {
    let name = "kueue-manager-config";
    let yaml = serde_saphyr::to_string(config).during("write Kueue's configuration")?;
    let map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"controller_manager_config.yaml": yaml},
    });
    let maps = Api::<ConfigMap>::namespaced(client, NAMESPACE);
    maps.patch(name, &PatchParams::apply("testbed").force(), &Patch::Apply(map)).await?;
    Ok(())
}
