//! What the webhook refuses, and the controller reports if it was stored all the same.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Probe, ResourceRequirements};
use serde_json::{Value, json};

use super::{InfraResource, InfraSpec, ServiceSpec, ServiceType};
use crate::{
    image::Image,
    json::fill,
    names::{DATA_KEY, DNS_LABEL, LABEL_KEY, LABEL_VALUE, OBJECT_NAME, SERVICE_NAME},
    pod_template::{check_amounts, check_variables, handlers},
    problem::{Findings, Quoted},
};

/// Leaves room for the endings of the objects that are named after it.
const LONGEST_INFRA_NAME: usize = 240;

/// What a KogitoInfra can look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backend {
    /// Strimzi's.
    Kafka,
    /// That of the Infinispan operator.
    Infinispan,
    /// That of the MongoDB Community operator.
    MongoDb,
}

impl Backend {
    /// Each, with the API version, kind and plural under which it may be served.
    pub const SERVED: [(Self, &str, &str, &str); 4] = [
        (Self::Kafka, "kafka.strimzi.io/v1beta2", "Kafka", "kafkas"),
        (Self::Kafka, "kafka.strimzi.io/v1", "Kafka", "kafkas"),
        (Self::Infinispan, "infinispan.org/v1", "Infinispan", "infinispans"),
        (Self::MongoDb, "mongodbcommunity.mongodb.com/v1", "MongoDBCommunity", "mongodbcommunity"),
    ];
}

impl InfraResource {
    /// Its place in [`Backend::SERVED`], or why it has none.
    pub fn place(&self) -> Result<usize, String> {
        // Kogito's samples keep the kind's former name.
        let kind = if self.kind == "MongoDB" { "MongoDBCommunity" } else { &self.kind };
        Backend::SERVED
            .iter()
            .position(|served| (served.1, served.2) == (&self.api_version, kind))
            .ok_or_else(|| {
                let known = Backend::SERVED
                    .map(|(_, api_version, kind, _)| format!("{kind} in {api_version}"))
                    .join(", ");
                format!("{} in {} is not one of {known}", Quoted(&self.kind), Quoted(&self.api_version))
            })
    }
}

/// Fills in the spec of a new runtime or supporting service.
pub fn default_service(spec: &mut Value) {
    fill(spec, &["replicas"], 1);
    if spec["serviceType"].is_null() {
        fill(spec, &["runtime"], json!(super::Runtime::default()));
    }
}

/// The rules on a runtime or a supporting service.
pub fn check_service(name: &str, spec: &ServiceSpec) -> Findings {
    let mut found = Findings::default();
    found.name("metadata.name", name, SERVICE_NAME);
    if let Some(why) = Image::parse(&spec.image).err().filter(|_| !spec.image.is_empty()) {
        found.refuse("spec.image", why);
    }
    match spec.service_type {
        None | Some(ServiceType::DataIndex | ServiceType::TrustyAI) => {}
        Some(ServiceType::JobsService) if spec.replicas > Some(1) => {
            found.warn("spec.replicas", "a JobsService runs one pod at most")
        }
        Some(ServiceType::JobsService) => {}
        Some(other) => found.refuse(
            "spec.serviceType",
            format_args!("{other:?} is not supported; DataIndex, JobsService and TrustyAI are"),
        ),
    }
    let mut named = BTreeSet::new();
    for (index, infra) in spec.infra.iter().enumerate() {
        found.name(format_args!("spec.infra[{index}]"), infra, OBJECT_NAME);
        if !named.insert(infra) {
            found.refuse(
                format_args!("spec.infra[{index}]"),
                format_args!("{} is named twice", Quoted(infra)),
            );
        }
    }
    for (field, name) in
        [("propertiesConfigMap", &spec.properties_config_map), ("trustStoreSecret", &spec.trust_store_secret)]
    {
        if !name.is_empty() {
            found.name(format_args!("spec.{field}"), name, OBJECT_NAME);
        }
    }
    if spec.properties_config_map.strip_prefix(name) == Some(super::PROPERTIES) {
        found
            .refuse("spec.propertiesConfigMap", "needs another name: that ConfigMap is made for spec.config");
    }
    spec.config.keys().for_each(|key| found.name("spec.config", key, DATA_KEY));
    for (field, labels) in
        [("spec.deploymentLabels", &spec.deployment_labels), ("spec.serviceLabels", &spec.service_labels)]
    {
        for (key, value) in labels {
            found.name(field, key, LABEL_KEY);
            found.name(field, value, LABEL_VALUE);
        }
        if labels.get("app").is_some_and(|app| app != name) {
            found.refuse(field, "the label app selects the pods, so it must be the object's name");
        }
    }
    check_container(spec, &mut found);
    if !matches!(spec.monitoring.scheme.as_str(), "" | "http" | "https") {
        found.refuse("spec.monitoring.scheme", "must be http or https");
    }
    let path = &spec.monitoring.path;
    let is_path =
        path.starts_with('/') && path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._~%".contains(c));
    if !path.is_empty() && !is_path {
        found.refuse(
            "spec.monitoring.path",
            format_args!("{} is not a path such as /q/metrics", Quoted(path)),
        );
    }
    found
}

fn check_container(spec: &ServiceSpec, found: &mut Findings) {
    check_variables(&spec.env, "spec.env", found);
    found.decode::<Option<ResourceRequirements>>("spec.resources", &spec.resources.0);
    check_amounts(&spec.resources.0, "spec.resources", &mut found.problems);
    for (name, probe) in spec.probes.named() {
        let field = format!("spec.probes.{name}");
        found.decode::<Option<Probe>>(&field, &probe.0);
        if handlers(&probe.0) > 1 {
            found.refuse(field, "may have only one of exec, grpc, httpGet and tcpSocket");
        }
    }
}

/// The rules on a KogitoInfra.
pub fn check_infra(name: &str, spec: &InfraSpec) -> Findings {
    let mut found = Findings::default();
    if name.len() > LONGEST_INFRA_NAME {
        found.refuse("metadata.name", format_args!("may have at most {LONGEST_INFRA_NAME} characters"));
    }
    if let Some(resource) = &spec.resource {
        found.name("spec.resource.name", &resource.name, OBJECT_NAME);
        if !resource.namespace.is_empty() {
            found.name("spec.resource.namespace", &resource.namespace, DNS_LABEL);
        }
        match resource.place().map(|place| Backend::SERVED[place].0) {
            Ok(Backend::MongoDb) => {
                let lacks = |key: &&str| spec.infra_properties.get(*key).is_none_or(String::is_empty);
                for key in ["username", "database"].into_iter().filter(lacks) {
                    found.refuse("spec.infraProperties", format_args!("a MongoDB needs {key}"));
                }
            }
            Ok(_) => {}
            Err(why) => found.warn("spec.resource", why),
        }
    }
    spec.infra_properties.keys().for_each(|key| found.name("spec.infraProperties", key, DATA_KEY));
    check_variables(&spec.envs, "spec.envs", &mut found);
    for reference in spec.references.all() {
        let kind = if reference.is_secret { "secret" } else { "configMap" };
        let field =
            format!("spec.{kind}{}References", if reference.volume.is_some() { "Volume" } else { "EnvFrom" });
        found.name(&field, reference.name, OBJECT_NAME);
        if reference
            .volume
            .and_then(|volume| volume.file_mode)
            .is_some_and(|mode| !(0..=0o777).contains(&mode))
        {
            found.refuse(&field, "fileMode must be from 0 to 511, which is 0777");
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::assert_finds;

    #[test]
    fn each_mistake_in_a_service_is_named() {
        let cases = [
            (
                json!({"resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}, "serviceLabels": {"a/b": "c", "app": "it"}}),
                "",
            ),
            (json!({"probes": {"readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 2}}}), ""),
            (json!({"image": "<your image>"}), "spec.image"),
            (json!({"infra": ["a", "a"]}), "spec.infra[1]"),
            (json!({"config": {"%prod.a": "b"}}), "spec.config"),
            (json!({"deploymentLabels": {"app": "other"}}), "spec.deploymentLabels"),
            (json!({"serviceLabels": {"a": "b c"}}), "spec.serviceLabels"),
            (
                json!({"probes": {"startupProbe": {"exec": {}, "tcpSocket": {"port": 1}}}}),
                "spec.probes.startupProbe",
            ),
            (json!({"probes": {"startupProbe": {"httpGet": "/"}}}), "spec.probes.startupProbe.httpGet"),
            (json!({"monitoring": {"scheme": "ftp"}}), "spec.monitoring.scheme"),
            (json!({"monitoring": {"path": "@example.com/"}}), "spec.monitoring.path"),
            (json!({"env": [{"name": "A", "value": true}]}), "spec.env[0].value"),
            (json!({"env": [{"value": "a"}]}), "spec.env[0].name"),
            (json!({"resources": {"limits": {"memory": "1 GB"}}}), "spec.resources.limits[memory]"),
            (json!({"env": [{"name": "A", "value": "a", "valueFrom": {}}]}), "spec.env[0]"),
            (json!({"propertiesConfigMap": "it-properties"}), "spec.propertiesConfigMap"),
            (json!({"trustStoreSecret": "../a"}), "spec.trustStoreSecret"),
            (json!({"serviceType": "TrustyUI"}), "spec.serviceType"),
        ];
        assert_finds(cases, |spec| check_service("it", spec));
        assert_finds([(json!({}), "metadata.name")], |spec| check_service("1.x", spec));
    }

    #[test]
    fn each_mistake_in_an_infra_is_named() {
        let mongo = json!({"apiVersion": "mongodbcommunity.mongodb.com/v1", "kind": "MongoDB", "name": "a"});
        let cases = [
            (json!({"resource": mongo, "infraProperties": {"username": "a", "database": "b"}}), ""),
            (json!({"resource": mongo, "infraProperties": {"username": "a"}}), "spec.infraProperties"),
            (json!({"resource": {"kind": "Keycloak"}}), "spec.resource.name"),
            (
                json!({"secretVolumeReferences": [{"name": "a", "fileMode": 644}]}),
                "spec.secretVolumeReferences",
            ),
            (json!({"configMapEnvFromReferences": ["A"]}), "spec.configMapEnvFromReferences"),
        ];
        assert_finds(cases, |spec| check_infra("it", spec));
    }
}
