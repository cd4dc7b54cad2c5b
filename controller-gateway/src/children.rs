//! What the objects of ControlPlanes and DataPlanes have in common. No I/O.

use oarlock_api::{
    deployment::unready,
    gateway::{GROUP, Pods},
    names::to_dns_label,
    pod_template::merge,
};
use oarlock_controller_runtime::{
    Key,
    dependent::{Owner, digest},
};
use serde_json::{Value, json};

/// Where a pod has its certificate for the admin API.
pub const CERTIFICATES: &str = "/var/cluster-certificate";

/// On a pod template: a digest of the certificates that its pods read.
const ROLLED_BY: &str = "oarlock.dev/certificates";

/// One of Kong's labels.
pub fn label(name: &str) -> String {
    format!("{GROUP}/{name}")
}

/// A ControlPlane or a DataPlane, as its objects show it.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    /// `controlplane` or `dataplane`.
    pub kind: &'static str,
    pub owner: &'a Owner,
}

impl Parent<'_> {
    /// The name of its Deployment.
    pub fn name(self) -> String {
        to_dns_label(&format!("{}-{}", self.kind, self.owner.name()))
    }

    /// The name of its Service or Secret for a purpose.
    pub fn name_for(self, purpose: &str) -> String {
        to_dns_label(&format!("{}-{purpose}-{}", self.kind, self.owner.name()))
    }

    pub fn key_for(self, purpose: &str) -> Key {
        self.owner.key().sibling(&self.name_for(purpose))
    }

    pub fn labels(self) -> Value {
        json!({"app": self.owner.name(), label("managed-by"): self.kind})
    }

    /// The metadata of an object in its namespace, with more of Kong's labels.
    pub fn metadata(self, name: String, more: &[(&str, &str)]) -> Value {
        let more: Value = more.iter().map(|&(name, value)| (label(name), value)).collect();
        json!({"name": name, "labels": merge(self.labels(), &more)})
    }

    /// The metadata of an object that may be outside its namespace, and so needs a name that is unique anywhere.
    pub fn distant_metadata(self, namespace: Option<&str>) -> Value {
        let (owner, name) = (self.owner, to_dns_label(&format!("{}/{}", self.kind, self.owner.key())));
        let mut metadata = self.metadata(
            name,
            &[("managed-by-name", owner.name()), ("managed-by-namespace", owner.namespace())],
        );
        metadata["namespace"] = namespace.into();
        metadata
    }

    /// With the user's template merged over `pod`. A change of a mounted Secret rolls the pods, which read
    /// their certificates once.
    pub fn deployment(self, pods: &Pods, selector: Value, pod: Value, mounted: &[&Value]) -> Value {
        let certificates: Vec<_> =
            mounted.iter().map(|secret| ["tls.crt", "ca.crt"].map(|key| &secret["data"][key])).collect();
        let ours =
            json!({"metadata": {"labels": selector, "annotations": {ROLLED_BY: digest(&certificates)}}});
        let template = merge(merge(json!({"spec": pod}), &pods.pod_template_spec.0), &ours);
        json!({
            "metadata": self.metadata(self.name(), &[]),
            "spec": {"replicas": pods.replicas.unwrap_or(1), "selector": {"matchLabels": selector}, "template": template},
        })
    }
}

/// A stored Deployment with nothing of the desired one but its certificates, if those differ.
pub fn with_certificates_of(mut stored: Value, desired: &Value) -> Option<Value> {
    let wanted = desired["spec"]["template"]["metadata"]["annotations"].get(ROLLED_BY)?;
    let found = stored.pointer_mut("/spec/template/metadata/annotations")?.get_mut(ROLLED_BY)?;
    let is_stale = std::mem::replace(found, wanted.clone()) != *wanted;
    is_stale.then(|| json!({"metadata": desired["metadata"], "spec": stored["spec"]}))
}

/// Why a Deployment's pods do not count as ready, if they do not.
pub fn waiting_for(deployment: &Value) -> Option<String> {
    match unready(deployment) {
        _ if deployment["spec"]["replicas"] == 0 => Some("It is scaled to no pods".into()),
        Some("") => Some("Not every pod is up to date and available".into()),
        obstacle => obstacle.map(str::to_owned),
    }
}

/// The ControlPlane that the labels of [`Parent::distant_metadata`] name.
pub fn labelled_owner(object: &Value) -> Option<Key> {
    let [namespace, name] = ["managed-by-namespace", "managed-by-name"]
        .map(|it| object["metadata"]["labels"][label(it)].as_str());
    Some(Key::new(namespace?, name?))
}

/// Each named port of a container.
pub fn ports(ports: &[(&str, u16)]) -> Value {
    ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port, "protocol": "TCP"})).collect()
}

pub fn probe(path: &str, port: u16) -> Value {
    json!({
        "httpGet": {"path": path, "port": port, "scheme": "HTTP"},
        "initialDelaySeconds": 5,
        "periodSeconds": 10,
        "timeoutSeconds": 1,
        "failureThreshold": 3,
    })
}

pub fn resources(cpu_limit: &str, memory_limit: &str) -> Value {
    json!({"requests": {"cpu": "100m", "memory": "20Mi"}, "limits": {"cpu": cpu_limit, "memory": memory_limit}})
}

/// The volume of a Secret's certificate, without any CA's key, and its mount.
pub fn certificate_volume(name: &str, secret: String, path: &str) -> (Value, Value) {
    let items = ["ca.crt", "tls.crt", "tls.key"].map(|key| json!({"key": key, "path": key}));
    (
        json!({"name": name, "secret": {"secretName": secret, "items": items}}),
        json!({"name": name, "mountPath": path, "readOnly": true}),
    )
}
