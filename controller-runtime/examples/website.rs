//! Serves the page in each Website from a ConfigMap, a Deployment and a Service.

use clap::Parser;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap, core::v1::Service};
use oarlock_controller_runtime::dependent::{Dependents, Error, Owners};
use oarlock_controller_runtime::{Action, Flags, Key, Manager, Reconciler, Watch};
use serde_json::json;

#[derive(Default, PartialEq, serde::Deserialize)]
struct Spec {
    html: String,
    replicas: Option<u32>,
}

struct Websites {
    sites: Owners<Spec>,
    maps: Dependents,
    deployments: Dependents,
    services: Dependents,
}

impl Reconciler for Websites {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action, Error> {
        let Some(site) = self.sites.active(key) else { return Ok(Action::Done) };
        let labels = json!({"website": site.name()});
        let mounts = json!([{"name": "page", "mountPath": "/usr/share/nginx/html"}]);
        let pod = json!({"metadata": {"labels": labels}, "spec": {
            "containers": [{"name": "nginx", "image": "nginx:1.29", "volumeMounts": mounts}],
            "volumes": [{"name": "page", "configMap": {"name": site.name()}}],
        }});
        let spec =
            json!({"replicas": site.spec.replicas, "selector": {"matchLabels": labels}, "template": pod});

        self.maps.apply(&site, json!({"data": {"index.html": site.spec.html}})).await?;
        let (deployment, _) = tokio::try_join!(
            self.deployments.apply(&site, json!({"spec": spec})),
            self.services.apply(&site, json!({"spec": {"selector": labels, "ports": [{"port": 80}]}})),
        )?;
        let ready = deployment["status"]["availableReplicas"].as_u64().is_some_and(|pods| pods > 0);
        self.sites.set_status(&site, json!({"ready": ready})).await?;
        Ok(Action::Done)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut manager = Manager::new("website", Flags::parse()).await?;
    let sites = Owners::new(&mut manager, Watch::kind("example.com/v1", "Website", "websites"));
    let websites = Websites {
        maps: Dependents::of::<ConfigMap>(&mut manager).waking(&sites),
        deployments: Dependents::of::<Deployment>(&mut manager).waking(&sites),
        services: Dependents::of::<Service>(&mut manager).waking(&sites),
        sites,
    };
    manager.controller(websites.sites.queue(), 8, websites);
    manager.elect("website.example.com");
    Ok(manager.run().await?)
}
