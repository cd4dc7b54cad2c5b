//! A service's pod template. No I/O.

use std::collections::BTreeMap;

use oarlock_api::{
    StringMap,
    json::items,
    kogito::{Runtime, ServiceSpec, VolumeReference},
    names::to_dns_label,
    pod_template::{containers, field_variable, handlers, merge, set_variable, variable},
};
use oarlock_controller_runtime::dependent::digest;
use serde_json::{Value, json};

use crate::{failure::Failure, viewer};

pub const HOME: &str = "/home/kogito";
pub const PORT: u16 = 8080;

/// What a pod takes from other objects.
#[derive(Default)]
pub struct Inputs {
    pub image: String,
    /// The ImageStreamTag that the image is from.
    pub stream_tag: Option<String>,
    pub external_uri: Option<String>,
    /// These win over the spec's own.
    pub env: Vec<Value>,
    pub sources: Vec<Source>,
    /// What is amiss, though the pods have all that they need.
    pub failure: Option<Failure>,
}

/// A ConfigMap or Secret, as files or else as variables.
pub struct Source {
    pub is_secret: bool,
    pub name: String,
    pub keys: Vec<String>,
    pub digest: String,
    pub files: Option<VolumeReference>,
    /// As variables, whether a pod may start without it.
    pub is_optional: bool,
}

impl Source {
    pub fn new(is_secret: bool, object: &Value, files: Option<VolumeReference>) -> Self {
        let (metadata, parts) = (&object["metadata"], [&object["data"], &object["binaryData"]]);
        Self {
            is_secret,
            name: metadata["name"].as_str().unwrap_or_default().to_owned(),
            keys: parts
                .iter()
                .filter_map(|part| part.as_object())
                .flat_map(|part| part.keys().cloned())
                .collect(),
            // The salt keeps those who can read only the Deployment from guessing at a password.
            digest: digest(&(parts, is_secret.then_some(&metadata["uid"]))),
            files,
            is_optional: false,
        }
    }
}

pub fn template(name: &str, spec: &ServiceSpec, labels: &StringMap, inputs: Inputs) -> Value {
    let runtime = spec.runtime.unwrap_or_default();
    let mut env = vec![field_variable("NAMESPACE", "metadata.namespace")];
    env.extend(inputs.external_uri.map(|uri| variable("KOGITO_SERVICE_URL", uri)));
    env.push(json!({"name": "RUNTIME_TYPE", "value": runtime}));
    spec.env.iter().map(|it| it.0.clone()).chain(inputs.env).for_each(|it| set_variable(&mut env, it));

    let mut env_from: Vec<_> = inputs.sources.iter().filter(|source| source.files.is_none()).collect();
    env_from.sort_by_key(|source| source.is_secret);
    let env_from = env_from
        .iter()
        .map(|it| json!({if it.is_secret { "secretRef" } else { "configMapRef" }: {"name": it.name, "optional": it.is_optional.then_some(true)}}));
    let (volumes, mounts) = files(&inputs.sources);
    let mut container = json!({
        "name": name,
        "image": inputs.image,
        "imagePullPolicy": "Always",
        "ports": [{"name": "http", "containerPort": PORT, "protocol": "TCP"}],
        "env": env,
        "envFrom": env_from.collect::<Value>(),
        "volumeMounts": mounts,
        "resources": spec.resources,
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    for (field, own) in spec.probes.named() {
        container[field] = probe(runtime, field == "readinessProbe", &own.0);
    }
    // Neither variables nor files mounted one by one follow their source, so a change must roll the pods.
    let configuration = digest(&inputs.sources.iter().map(|source| &source.digest).collect::<Vec<_>>());
    json!({
        "metadata": {
            "labels": labels,
            "annotations": {"oarlock.dev/configuration": configuration, "sidecar.istio.io/inject": spec.enable_istio.then_some("true")},
        },
        "spec": {
            "serviceAccountName": viewer::NAME,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": volumes,
        },
    })
}

/// The ConfigMaps and Secrets that a template has as variables or files.
pub fn source_names(template: &Value) -> impl Iterator<Item = &str> {
    let variables = containers(&template["spec"]).flat_map(|(.., container)| items(&container["envFrom"]));
    let names = variables.chain(items(&template["spec"]["volumes"])).flat_map(|it| {
        [
            &it["configMapRef"]["name"],
            &it["secretRef"]["name"],
            &it["configMap"]["name"],
            &it["secret"]["secretName"],
        ]
    });
    names.filter_map(Value::as_str)
}

/// The volumes, and a mount for each key. Of two files at one path, the later wins.
fn files(sources: &[Source]) -> (Vec<Value>, Vec<Value>) {
    let (mut volumes, mut mounts) = (BTreeMap::new(), BTreeMap::new());
    for (source, files) in sources.iter().filter_map(|source| Some((source, source.files.as_ref()?))) {
        let (kind, field) = if source.is_secret { ("secret", "secretName") } else { ("configMap", "name") };
        let content = json!({field: source.name, "defaultMode": files.file_mode.unwrap_or(0o644), "optional": files.optional});
        let mut name = to_dns_label(&source.name);
        if volumes.get(&name).is_some_and(|taken: &Value| taken[kind] != content) {
            name = to_dns_label(&format!("{name}/{kind}/{content}"));
        }
        let folder = if files.mount_path.is_empty() {
            &format!("{HOME}/config")
        } else {
            files.mount_path.trim_end_matches('/')
        };
        for (key, path) in source.keys.iter().map(|key| (key, format!("{folder}/{key}"))) {
            mounts.insert(
                path.clone(),
                json!({"name": name, "mountPath": path, "subPath": key, "readOnly": true}),
            );
        }
        volumes.insert(name.clone(), json!({"name": name, kind: content}));
    }
    (volumes.into_values().collect(), mounts.into_values().collect())
}

fn probe(runtime: Runtime, is_readiness: bool, own: &Value) -> Value {
    let path = match (runtime, is_readiness) {
        (Runtime::Quarkus, false) => "/q/health/live",
        (Runtime::Quarkus, true) => "/q/health/ready",
        (Runtime::SpringBoot, false) => "/actuator/health/liveness",
        (Runtime::SpringBoot, true) => "/actuator/health/readiness",
    };
    let mut probe = merge(
        json!({"timeoutSeconds": 1, "periodSeconds": 10, "failureThreshold": 3, "successThreshold": 1}),
        own,
    );
    if handlers(own) == 0 || own["httpGet"].is_object() {
        let get = &mut probe["httpGet"];
        for (field, default) in [("path", json!(path)), ("scheme", json!("HTTP")), ("port", json!(PORT))] {
            if get[field].is_null() || get[field] == "" {
                get[field] = default;
            }
        }
    }
    if !is_readiness {
        probe["successThreshold"] = 1.into();
    }
    probe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_filled_in_around_what_its_user_says() {
        let cases = [
            (Runtime::SpringBoot, true, Value::Null, "/httpGet/path", json!("/actuator/health/readiness")),
            (Runtime::Quarkus, false, json!({"periodSeconds": 2}), "/httpGet/path", json!("/q/health/live")),
            (
                Runtime::Quarkus,
                true,
                json!({"httpGet": {"port": 9, "path": ""}}),
                "/httpGet",
                json!({"port": 9, "path": "/q/health/ready", "scheme": "HTTP"}),
            ),
            (Runtime::Quarkus, true, json!({"tcpSocket": {"port": 9}}), "/httpGet", Value::Null),
            (Runtime::Quarkus, true, json!({"successThreshold": 2}), "/successThreshold", json!(2)),
            (Runtime::Quarkus, false, json!({"successThreshold": 2}), "/successThreshold", json!(1)),
        ];
        for (runtime, is_readiness, own, pointer, expected) in cases {
            assert_eq!(
                probe(runtime, is_readiness, &own).pointer(pointer).unwrap_or(&Value::Null),
                &expected,
                "{own}"
            );
        }
    }

    #[test]
    fn sources_of_one_name_or_path_do_not_collide() {
        let source = |is_secret, name: &str, key: &str| {
            Source::new(
                is_secret,
                &json!({"metadata": {"name": name}, "data": {key: ""}}),
                Some(VolumeReference::default()),
            )
        };
        let (volumes, mounts) = files(&[
            source(false, "a", "one"),
            source(true, "a", "two"),
            source(false, "b.c", "one"),
            source(false, "a", "three"),
        ]);
        let from = |mount: &Value| volumes.iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        assert_eq!((volumes.len(), mounts.len()), (3, 3));
        assert_eq!(from(&mounts[0])["configMap"]["name"], "b.c");
        assert_eq!(from(&mounts[2])["secret"]["secretName"], "a");
    }
}
