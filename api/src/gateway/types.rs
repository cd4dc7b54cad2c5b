//! The specs and statuses. Their doc comments are the descriptions in the CRDs.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CONTROL_PLANE, CONTROLLER_CONTAINER, GROUP, WEBHOOK_LISTEN};
use crate::{StringMap, condition::Conditions, crd::Open, json::items};

/// The controller to run, and what it may see.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneSpec {
    /// The DataPlane in this namespace to configure. No pod runs without one.
    pub dataplane: String,
    /// The pods. Their main container is named controller.
    pub deployment: Pods,
    /// Where it looks for routes and Secrets; everywhere if unset.
    pub watch_namespaces: WatchNamespaces,
    /// The class of the Ingresses that it serves; kong if unset.
    pub ingress_class: String,
    /// Has no effect, as status says: a GatewayClass chooses by its controllerName.
    pub gateway_class: String,
    /// Not supported.
    pub extensions: Vec<Open>,
}

impl ControlPlaneSpec {
    /// Whether the controller validates others' objects at admission.
    pub fn has_webhook(&self) -> bool {
        self.deployment.turns_off(CONTROLLER_CONTAINER, WEBHOOK_LISTEN) != Some(true)
    }

    /// The namespaces that it asks for, with its own; `None` for all.
    pub fn namespaces<'a>(&'a self, own: &'a str) -> Option<BTreeSet<&'a str>> {
        let WatchNamespaces { type_, list } = &self.watch_namespaces;
        let listed = list.iter().map(String::as_str).filter(|_| *type_ == WatchType::List);
        (*type_ != WatchType::All).then(|| listed.chain([own]).collect())
    }
}

/// A Deployment's pods.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pods {
    /// How many; 1 if unset.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// Merged over the generated template, as a strategic merge patch. It must name the main container's image.
    pub pod_template_spec: Open,
    /// Not supported.
    pub scaling: Open,
    /// Not supported.
    pub rollout: Open,
}

impl Pods {
    /// The user's part of a container, or null.
    pub fn container(&self, name: &str) -> &Value {
        let containers = items(&self.pod_template_spec.0["spec"]["containers"]);
        containers.iter().find(|container| container["name"] == name).unwrap_or(&Value::Null)
    }

    /// Whether the user's own setting of a variable in a container is `off` or empty, if there is one.
    pub fn turns_off(&self, container: &str, name: &str) -> Option<bool> {
        let variable =
            items(&self.container(container)["env"]).iter().rfind(|variable| variable["name"] == name)?;
        Some(variable["valueFrom"].is_null() && matches!(variable["value"].as_str(), None | Some("" | "off")))
    }
}

/// A choice of namespaces.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["type"]))]
pub struct WatchNamespaces {
    /// All of them, the ControlPlane's own, or that and those in the list.
    #[serde(rename = "type")]
    pub type_: WatchType,
    /// Each needs a WatchNamespaceGrant.
    pub list: Vec<String>,
}

/// How namespaces are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum WatchType {
    #[default]
    All,
    Own,
    List,
}

/// How it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ControlPlaneStatus {
    /// Provisioned, WatchNamespaceGrantValid and Ready.
    pub conditions: Conditions,
}

/// The proxy to run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataPlaneSpec {
    /// The pods. Their main container is named proxy.
    pub deployment: Pods,
    /// How traffic reaches it.
    pub network: Network,
    /// Not supported.
    pub extensions: Vec<Open>,
    /// Not supported.
    pub plugins_to_install: Vec<Open>,
    /// Not supported.
    pub resources: Open,
}

/// How traffic reaches a proxy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    /// Its Services.
    pub services: Services,
    /// Not supported.
    pub konnect_certificate: Open,
}

/// The Services of a proxy that can be shaped.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Services {
    /// The one that takes traffic.
    pub ingress: Ingress,
}

/// The Service that takes traffic.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingress {
    /// LoadBalancer if unset.
    #[serde(rename = "type")]
    pub type_: ServiceType,
    /// In place of the generated name.
    pub name: String,
    /// The Service's annotations.
    pub annotations: StringMap,
    /// Cluster or Local.
    pub external_traffic_policy: Option<String>,
    /// In place of 80 and 443.
    pub ports: Vec<Port>,
}

/// A type of Service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum ServiceType {
    #[default]
    LoadBalancer,
    NodePort,
    ClusterIP,
}

/// A port of the Service.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    /// The port's number is added to one that is missing or taken.
    pub name: String,
    /// Its number.
    pub port: i32,
    /// The number or name of the pods' port; 8000 if unset.
    #[schemars(extend("x-kubernetes-int-or-string" = true))]
    pub target_port: Value,
    /// Its number on each node.
    pub node_port: Option<i32>,
}

/// How it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataPlaneStatus {
    /// Ready.
    pub conditions: Conditions,
    /// The name of the Service that takes traffic.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service: String,
    /// The value of the label gateway-operator.konghq.com/selector on its pods. Set once.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub selector: String,
    /// How many pods there are.
    pub replicas: i32,
    /// How many of them are ready.
    pub ready_replicas: i32,
    /// Those of the load balancer, then those within the cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Address>,
}

/// Where a proxy is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    /// IPAddress or Hostname.
    #[serde(rename = "type")]
    pub type_: String,
    /// The address.
    pub value: String,
    /// PublicLoadBalancer, PrivateLoadBalancer or PrivateIP.
    pub source_type: String,
}

/// Who may watch this namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GrantSpec {
    /// Each of them may.
    pub from: Vec<Grantee>,
}

impl GrantSpec {
    /// The namespaces whose ControlPlanes it admits.
    pub fn admitted(&self) -> impl Iterator<Item = &str> {
        let ours = self.from.iter().filter(|from| from.group == GROUP && from.kind == CONTROL_PLANE.kind);
        ours.map(|from| from.namespace.as_str())
    }
}

/// The objects of a kind in a namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["group", "kind", "namespace"]))]
pub struct Grantee {
    /// Their API group.
    #[schemars(extend("enum" = [GROUP]))]
    pub group: String,
    /// Their kind.
    #[schemars(extend("enum" = [CONTROL_PLANE.kind]))]
    pub kind: String,
    /// Their namespace.
    pub namespace: String,
}
