//! A service's objects. No I/O.

use oarlock_api::{
    StringMap,
    image::Image,
    kogito::{PROPERTIES, Runtime, ServiceSpec, ServiceType},
};
use serde_json::{Value, json};

use super::pod::{self, Inputs, PORT};
use crate::{Settings, world::Kogito};

/// The ending of the ConfigMap that tells runtimes where a supporting service is.
pub const ENDPOINT: &str = "-endpoint";

/// A type's default image, and the keys of its HTTP and WebSocket addresses.
fn traits(type_: Option<ServiceType>) -> Option<(&'static str, &'static [&'static str])> {
    Some(match type_? {
        ServiceType::DataIndex => {
            ("kogito-data-index-infinispan", &["KOGITO_DATAINDEX_HTTP_URL", "KOGITO_DATAINDEX_WS_URL"])
        }
        ServiceType::JobsService => ("kogito-jobs-service-ephemeral", &["KOGITO_JOBS_SERVICE_URL"]),
        ServiceType::TrustyAI => {
            ("kogito-trusty-infinispan", &["KOGITO_TRUSTY_ENDPOINT", "KOGITO_TRUSTY_WS_URL"])
        }
        _ => return None,
    })
}

/// With its registry, and with a tag or digest.
pub fn image(settings: &Settings, name: &str, spec: &ServiceSpec) -> String {
    let mut image = match traits(spec.service_type) {
        _ if !spec.image.is_empty() => spec.image.clone(),
        Some((image, _)) => format!("{image}:{}", settings.service_image_tag),
        None => name.to_owned(),
    };
    if Image::parse(&image).is_ok_and(|parsed| parsed.tag.or(parsed.digest).is_none()) {
        image += ":latest";
    }
    let registry = settings.image_registry.trim_end_matches('/');
    if image.contains('/') || registry.is_empty() { image } else { format!("{registry}/{image}") }
}

pub fn replicas(spec: &ServiceSpec) -> i32 {
    let most = if spec.service_type == Some(ServiceType::JobsService) { 1 } else { i32::MAX };
    spec.replicas.unwrap_or(1).min(most)
}

pub fn metrics_path(spec: &ServiceSpec) -> &str {
    match (spec.monitoring.path.as_str(), spec.runtime) {
        ("", Some(Runtime::SpringBoot)) => "/actuator/prometheus",
        ("", _) => "/q/metrics",
        (path, _) => path,
    }
}

pub fn external_uri(route: &Value) -> Option<String> {
    route["spec"]["host"].as_str().filter(|host| !host.is_empty()).map(|host| format!("http://{host}"))
}

fn labels(name: &str, own: &StringMap) -> StringMap {
    own.clone().into_iter().chain([("app".to_owned(), name.to_owned())]).collect()
}

fn config_map(service: &Kogito, ending: &str, data: Value) -> Value {
    let name = service.name();
    json!({"metadata": {"name": format!("{name}{ending}"), "labels": {"app": name}}, "data": data})
}

pub fn endpoint(service: &Kogito) -> Option<Value> {
    let (_, keys) = traits(service.spec.service_type)?;
    let urls = ["http", "ws"].map(|scheme| format!("{scheme}://{}.{}", service.name(), service.namespace()));
    Some(config_map(service, ENDPOINT, keys.iter().copied().zip(urls).collect()))
}

pub fn config_maps(service: &Kogito) -> Vec<Value> {
    let properties = Some(&service.spec.config).filter(|config| !config.is_empty());
    [config_map(service, PROPERTIES, json!(properties))].into_iter().chain(endpoint(service)).collect()
}

pub fn service(service: &Kogito) -> Value {
    json!({
        "metadata": {"labels": labels(service.name(), &service.spec.service_labels)},
        "spec": {
            "type": "ClusterIP",
            "selector": {"app": service.name()},
            "ports": [{"name": "http", "port": 80, "targetPort": PORT, "protocol": "TCP"}],
        },
    })
}

pub fn route(service: &Kogito) -> Option<Value> {
    let spec = json!({"to": {"kind": "Service", "name": service.name()}, "port": {"targetPort": "http"}});
    (!service.spec.disable_route)
        .then(|| json!({"metadata": {"labels": {"app": service.name()}}, "spec": spec}))
}

pub fn deployment(name: &str, spec: &ServiceSpec, inputs: Inputs) -> Value {
    let trigger = inputs.stream_tag.as_ref().map(|tag| {
        let field = format!(r#"spec.template.spec.containers[?(@.name=="{name}")].image"#);
        json!([{"from": {"kind": "ImageStreamTag", "name": tag}, "fieldPath": field}]).to_string()
    });
    let one_at_a_time = (spec.service_type == Some(ServiceType::JobsService))
        .then(|| json!({"maxSurge": 0, "maxUnavailable": 1}));
    let (labels, is_runtime) = (labels(name, &spec.deployment_labels), spec.service_type.is_none());
    json!({
        "metadata": {
            "labels": labels,
            "annotations": {"kogito.kie.org/runtime": is_runtime.then_some("true"), "image.openshift.io/triggers": trigger},
        },
        "spec": {
            "replicas": replicas(spec),
            "selector": {"matchLabels": {"app": name}},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": one_at_a_time},
            "template": pod::template(name, spec, &labels, inputs),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_gets_a_registry_and_a_tag() {
        let settings = Settings {
            image_registry: "example.com/team/".into(),
            service_image_tag: "1.44".into(),
            watch_namespaces: Vec::new(),
            service_url: None,
        };
        let digest = format!("a/b@sha256:{}", "0".repeat(64));
        let cases = [
            (json!({}), "example.com/team/it:latest"),
            (json!({"image": "app:2"}), "example.com/team/app:2"),
            (json!({"image": "localhost:5000/app"}), "localhost:5000/app:latest"),
            (json!({"image": digest}), &digest),
            (json!({"serviceType": "JobsService"}), "example.com/team/kogito-jobs-service-ephemeral:1.44"),
        ];
        for (spec, expected) in cases {
            assert_eq!(image(&settings, "it", &serde_json::from_value(spec).unwrap()), expected);
        }
    }
}
