//! Objects that most tests need to set up.

use k8s_openapi::{
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::{Namespace, Service},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{ControlPlane, Error, Result, eventually};

impl ControlPlane {
    /// Creates a namespace, unless it exists.
    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        self.apply_cluster_scoped::<Namespace>(name, json!({})).await
    }

    /// Installs a namespaced CRD with a status subresource and no schema, and waits until it is served.
    pub async fn stand_in_crd(&self, group: &str, version: &str, kind: &str, plural: &str) -> Result<()> {
        let name = format!("{plural}.{group}");
        let crd = json!({
            // Groups under k8s.io and kubernetes.io are refused without this.
            "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": {
                        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
                    },
                }],
            },
        });
        self.apply_cluster_scoped::<CustomResourceDefinition>(&name, crd).await?;
        self.wait_for_crd(&name).await
    }

    /// Sends the webhook calls meant for an existing Service to `port` on 127.0.0.1.
    ///
    /// The Service becomes an ExternalName, so TLS still checks `<name>.<namespace>.svc`, and every
    /// webhook that points at it gets the port. The API server follows a moment after this returns.
    pub async fn route_service(&self, namespace: &str, name: &str, port: u16) -> Result<()> {
        let (client, params) = (self.client()?, PatchParams::default());
        let external = Patch::Merge(json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}));
        Api::<Service>::namespaced(client.clone(), namespace).patch(name, &params, &external).await?;

        let points_here = |webhook: &&Value| {
            let service = &webhook["clientConfig"]["service"];
            service["namespace"] == namespace && service["name"] == name
        };
        for kind in [
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ] {
            let api = Api::<DynamicObject>::all_with(client.clone(), &kind);
            for configuration in api.list(&ListParams::default()).await? {
                let webhooks: Vec<_> = (configuration.data["webhooks"].as_array().into_iter().flatten())
                    .filter(points_here)
                    .map(|hook| json!({"name": hook["name"], "clientConfig": {"service": {"port": port}}}))
                    .collect();
                if !webhooks.is_empty() {
                    let patch = Patch::Strategic(json!({"webhooks": webhooks}));
                    api.patch(&configuration.name_any(), &params, &patch).await?;
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn wait_for_crd(&self, name: &str) -> Result<()> {
        let client = self.client()?;
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        eventually(&format!("the CRD {name} to be served"), || async {
            let spec = crds.get(name).await?.spec;
            for version in spec.versions.iter().filter(|version| version.served) {
                // Discovery lists a kind only once its CRD is established.
                let api_version = format!("{}/{}", spec.group, version.name);
                let served = client.list_api_group_resources(&api_version).await?.resources;
                if !served.iter().any(|resource| resource.name == spec.names.plural) {
                    return Err(Error::Usage(format!("discovery of {api_version} lacks it")));
                }
            }
            Ok(())
        })
        .await
    }

    pub(crate) async fn apply_cluster_scoped<K: Resource<DynamicType = ()>>(
        &self,
        name: &str,
        mut object: Value,
    ) -> Result<()> {
        let kind = ApiResource::erase::<K>(&());
        object["apiVersion"] = json!(kind.api_version);
        object["kind"] = json!(kind.kind);
        object["metadata"]["name"] = json!(name);
        let api = Api::<DynamicObject>::all_with(self.client()?, &kind);
        api.patch(name, &PatchParams::apply("testbed").force(), &Patch::Apply(object)).await?;
        Ok(())
    }
}
