//! Models. The doc comments are the descriptions in the CRD.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Named;
use crate::{crd::Open, json::items, pod_template::containers};

/// The port of a component that names none.
pub const DEFAULT_PORT: i32 = 8080;

/// The components of an application. Each has a name of its own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelSpec {
    /// For people.
    pub description: String,
    /// Any pods.
    pub generic_components: Vec<Generic>,
    /// Run as generic components, unless the controller has an image for their micro-operator.
    pub helidon_applications: Vec<Helidon>,
    /// Not run; only their micro-operator is.
    pub coherence_clusters: Vec<Coherence>,
    /// Not run; only their micro-operator is.
    pub weblogic_domains: Vec<WebLogic>,
}

/// What every component has.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Common {
    /// The name of its Deployment and Service.
    pub name: String,
    /// What it talks to.
    pub connections: Vec<Connections>,
    /// Where its metrics are.
    pub metrics: Metrics,
    /// No log sidecar is run, as the binding's status says.
    pub fluentd_enabled: Option<bool>,
    /// Settings of that sidecar.
    pub logging: Open,
}

/// Where metrics are served.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Metrics {
    /// The path; /metrics if unset.
    pub endpoint: String,
    /// Not used.
    pub auth_secret: String,
    /// Not used.
    pub interval: String,
}

/// Connections by their type.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Connections {
    /// To other components.
    pub rest: Vec<Rest>,
    /// Not set up.
    pub ingress: Vec<Open>,
    /// Not set up.
    pub database: Vec<Open>,
    /// Not set up.
    pub coherence: Vec<Open>,
}

/// Tells every container where another component is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rest {
    /// That component.
    pub target: String,
    /// The variable that gets its host.
    pub environment_variable_for_host: String,
    /// The variable that gets its port.
    pub environment_variable_for_port: String,
}

/// A component of any pods.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Generic {
    /// What every component has.
    #[serde(flatten)]
    pub common: Common,
    /// A pod's spec, within the baseline Pod Security level.
    pub deployment: Open,
    /// How many pods; 1 if unset.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
}

/// A Helidon application.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Helidon {
    /// What every component has.
    #[serde(flatten)]
    pub common: Common,
    /// Its image.
    pub image: String,
    /// Secrets in this namespace.
    pub image_pull_secrets: Vec<Named>,
    /// The Service's port; 8080 if unset.
    pub port: Option<i32>,
    /// The container's port; 8080 if unset.
    pub target_port: Option<i32>,
    /// Environment variables.
    pub env: Vec<Open>,
}

/// A Coherence cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Coherence {
    /// What every component has.
    #[serde(flatten)]
    pub common: Common,
    /// Its image.
    pub image: String,
    /// Secrets in this namespace.
    pub image_pull_secrets: Vec<Named>,
    /// Its cache configuration.
    pub cache_config: String,
    /// Its POF configuration.
    pub pof_config: String,
    /// Its ports.
    pub ports: Vec<Open>,
}

/// A WebLogic domain.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WebLogic {
    /// What every component has.
    #[serde(flatten)]
    pub common: Common,
    /// The spec of its Domain.
    #[serde(rename = "domainCRValues")]
    pub domain: Open,
    /// The port of its admin server.
    pub admin_port: Option<i32>,
    /// Its T3 port.
    pub t3_port: Option<i32>,
}

/// A component of any type.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is described with its type")]
pub enum Component<'a> {
    Generic(&'a Generic),
    Helidon(&'a Helidon),
    Coherence(&'a Coherence),
    WebLogic(&'a WebLogic),
}

impl ModelSpec {
    /// Every component, with the path of its field.
    pub fn components(&self) -> impl Iterator<Item = (String, Component<'_>)> {
        fn list<'a, T>(
            field: &str,
            all: &'a [T],
            wrap: fn(&'a T) -> Component<'a>,
        ) -> impl Iterator<Item = (String, Component<'a>)> {
            all.iter().enumerate().map(move |(index, it)| (format!("spec.{field}[{index}]"), wrap(it)))
        }
        (list("genericComponents", &self.generic_components, Component::Generic))
            .chain(list("helidonApplications", &self.helidon_applications, Component::Helidon))
            .chain(list("coherenceClusters", &self.coherence_clusters, Component::Coherence))
            .chain(list("weblogicDomains", &self.weblogic_domains, Component::WebLogic))
    }

    /// Every component, by its name.
    pub fn by_name(&self) -> BTreeMap<&str, Component<'_>> {
        self.components().map(|(_, component)| (component.common().name.as_str(), component)).collect()
    }
}

impl<'a> Component<'a> {
    /// What every component has.
    pub fn common(self) -> &'a Common {
        match self {
            Self::Generic(Generic { common, .. })
            | Self::Helidon(Helidon { common, .. })
            | Self::Coherence(Coherence { common, .. })
            | Self::WebLogic(WebLogic { common, .. }) => common,
        }
    }

    /// Its connections to other components.
    pub fn rest(self) -> impl Iterator<Item = &'a Rest> {
        self.common().connections.iter().flat_map(|connections| &connections.rest)
    }

    /// The spec of its pods, if we know how to run it.
    pub fn pod(self) -> Option<Value> {
        match self {
            Self::Generic(generic) => Some(generic.deployment.0.clone()),
            Self::Helidon(Helidon { common, image, image_pull_secrets, target_port, env, .. }) => {
                let ports = json!([{"name": "http", "containerPort": target_port.unwrap_or(DEFAULT_PORT)}]);
                let container = json!({"name": common.name, "image": image, "ports": ports, "env": env});
                Some(json!({"containers": [container], "imagePullSecrets": image_pull_secrets}))
            }
            Self::Coherence(_) | Self::WebLogic(_) => None,
        }
    }

    /// The Service and port at which others reach it, if it has one.
    pub fn address(self) -> Option<(String, i64)> {
        let name = self.common().name.clone();
        match self {
            Self::Generic(Generic { deployment, .. }) => {
                let mut ports = items(&deployment.0["containers"]).iter().flat_map(|it| items(&it["ports"]));
                Some((name, ports.next()?["containerPort"].as_i64()?))
            }
            Self::Helidon(helidon) => Some((name, helidon.port.unwrap_or(DEFAULT_PORT).into())),
            Self::Coherence(_) => None,
            Self::WebLogic(WebLogic { domain: Open(domain), .. }) => {
                let uid = domain["domainUID"].as_str().unwrap_or(&name);
                let (service, port) = match domain["clusters"][0]["clusterName"].as_str() {
                    Some(cluster) => (format!("{uid}-cluster-{cluster}"), 8001),
                    None => (format!("{uid}-AdminServer"), 7001),
                };
                Some((service.to_lowercase().replace('_', "-"), port))
            }
        }
    }

    /// The Secrets that it names, each with whether it is required. One that is only mounted, or taken
    /// whole as variables, may be on the managed cluster already.
    pub fn secrets(self) -> BTreeMap<String, bool> {
        let pod = match self {
            Self::Coherence(coherence) => json!({"imagePullSecrets": coherence.image_pull_secrets}),
            Self::WebLogic(weblogic) => weblogic.domain.0.clone(),
            _ => self.pod().unwrap_or_default(),
        };
        let mut named = BTreeMap::new();
        let mut add = |name: &Value, is_required: bool| {
            name.as_str()
                .into_iter()
                .for_each(|name| *named.entry(name.to_owned()).or_default() |= is_required);
        };
        items(&pod["imagePullSecrets"]).iter().for_each(|secret| add(&secret["name"], true));
        add(&pod["webLogicCredentialsSecret"]["name"], true);
        for (.., container) in containers(&pod) {
            let keys = items(&container["env"]).iter().map(|variable| &variable["valueFrom"]["secretKeyRef"]);
            keys.for_each(|key| add(&key["name"], key["optional"] != true));
            items(&container["envFrom"]).iter().for_each(|source| add(&source["secretRef"]["name"], false));
        }
        for volume in items(&pod["volumes"]) {
            add(&volume["secret"]["secretName"], false);
            items(&volume["projected"]["sources"])
                .iter()
                .for_each(|source| add(&source["secret"]["name"], false));
        }
        named
    }
}
