//! The specs and statuses. Their doc comments are the descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{StringMap, condition::Conditions, crd::Open};

/// What to run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    /// How many pods; 1 if unset.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// The image. A bare name is looked for in the controller's registry.
    pub image: String,
    /// Lets OpenShift import the image without checking the registry's certificate.
    pub insecure_image_registry: bool,
    /// The container's environment variables.
    pub env: Vec<Open>,
    /// The container's requests and limits.
    pub resources: Open,
    /// Labels for the Deployment and its pods.
    pub deployment_labels: StringMap,
    /// Labels for the Service.
    pub service_labels: StringMap,
    /// Application properties, given as environment variables.
    pub config: StringMap,
    /// A ConfigMap whose keys become files in /home/kogito/config.
    pub properties_config_map: String,
    /// A Secret with a Java trust store under cacerts and, if it has one, its keyStorePassword.
    pub trust_store_secret: String,
    /// The names of KogitoInfra objects in this namespace.
    pub infra: Vec<String>,
    /// The container's probes. What is left out is filled in.
    pub probes: Probes,
    /// Where Prometheus finds the metrics.
    pub monitoring: Monitoring,
    /// Makes no Route on OpenShift.
    pub disable_route: bool,
    /// The application's framework; quarkus if unset.
    pub runtime: Option<Runtime>,
    /// Asks for Istio's sidecar.
    pub enable_istio: bool,
    /// Which service this is. A namespace has at most one of each type.
    pub service_type: Option<ServiceType>,
}

/// The probes of a container.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Probes {
    /// Restarts the container when it fails.
    pub liveness_probe: Open,
    /// Takes the pod out of the Service when it fails.
    pub readiness_probe: Open,
    /// Holds the other two back until it passes.
    pub startup_probe: Open,
}

impl Probes {
    /// Each with the name of its field.
    pub fn named(&self) -> [(&'static str, &Open); 3] {
        [
            ("livenessProbe", &self.liveness_probe),
            ("readinessProbe", &self.readiness_probe),
            ("startupProbe", &self.startup_probe),
        ]
    }
}

/// Where metrics are served.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Monitoring {
    /// http or https; http if unset.
    pub scheme: String,
    /// /q/metrics if unset, or /actuator/prometheus for Spring Boot.
    pub path: String,
}

/// A Java framework.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum Runtime {
    #[default]
    Quarkus,
    SpringBoot,
}

/// A kind of supporting service.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would turn the schema's enum into a oneOf")]
pub enum ServiceType {
    DataIndex,
    Explainability,
    JobsService,
    MgmtConsole,
    TaskConsole,
    TrustyAI,
    TrustyUI,
}

/// How it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceStatus {
    /// Deployed, Provisioning and, once anything has gone wrong, Failed.
    pub conditions: Conditions,
    /// Those of the Deployment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deployment_conditions: Vec<Open>,
    /// Whether a router has admitted the Route.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub route_conditions: Conditions,
    /// The image that the Deployment runs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// The address of the Route.
    #[serde(rename = "externalURI", skip_serializing_if = "String::is_empty")]
    pub external_uri: String,
}

/// What to connect to, and what else to give to the services that name this.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InfraSpec {
    /// A Kafka, Infinispan or MongoDB whose address and credentials are looked up.
    pub resource: Option<InfraResource>,
    /// Application properties. A MongoDB needs username and database here, and takes auth-database.
    pub infra_properties: StringMap,
    /// Environment variables.
    pub envs: Vec<Open>,
    /// ConfigMaps and Secrets of the user's.
    #[serde(flatten)]
    pub references: References,
}

/// An object of another operator.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InfraResource {
    /// Such as kafka.strimzi.io/v1beta2.
    pub api_version: String,
    /// Kafka, Infinispan or MongoDB.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace, if that is another.
    pub namespace: String,
}

/// The ConfigMaps and Secrets that a pod takes in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct References {
    /// ConfigMaps whose keys become environment variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config_map_env_from_references: Vec<String>,
    /// Secrets whose keys become environment variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_env_from_references: Vec<String>,
    /// ConfigMaps whose keys become files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config_map_volume_references: Vec<VolumeReference>,
    /// Secrets whose keys become files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_volume_references: Vec<VolumeReference>,
}

/// One entry of [`References`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference<'a> {
    /// Whether it is to a Secret, and not a ConfigMap.
    pub is_secret: bool,
    /// The object's name.
    pub name: &'a str,
    /// How it is mounted, unless it gives environment variables.
    pub volume: Option<&'a VolumeReference>,
}

impl References {
    /// Every entry, ConfigMaps first.
    pub fn all(&self) -> impl Iterator<Item = Reference<'_>> {
        let lists = [
            (false, &self.config_map_env_from_references, &self.config_map_volume_references),
            (true, &self.secret_env_from_references, &self.secret_volume_references),
        ];
        lists.into_iter().flat_map(|(is_secret, names, volumes)| {
            let volumes = volumes.iter().map(|volume| (&volume.name, Some(volume)));
            let all = names.iter().map(|name| (name, None)).chain(volumes);
            all.map(move |(name, volume)| Reference { is_secret, name, volume })
        })
    }
}

/// A ConfigMap or Secret as files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeReference {
    /// Its name.
    pub name: String,
    /// The folder of the files; /home/kogito/config if unset.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mount_path: String,
    /// Their permissions; 0644 if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_mode: Option<i32>,
    /// Lets it be missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// What the services that name this are given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InfraStatus {
    /// Configured.
    pub conditions: Conditions,
    /// Environment variables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<Open>,
    /// Those of the spec, and those that the controller made.
    #[serde(flatten)]
    pub references: References,
}
