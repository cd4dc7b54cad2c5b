//! Small manifests to build cases from.

use oarlock_api::workload::{ANNOTATION_PREFIX, API_VERSION, KIND};
use oarlock_api::{
    binding::BINDING,
    crd::CustomKind,
    gateway::{CONTROL_PLANE, DATA_PLANE},
    json::items,
};
use oarlock_controller_runtime::dependent::secret_bytes;
use serde_json::{Value, json};

/// Changes to a manifest.
pub trait Edit: Sized {
    /// Sets the value at a JSON pointer, making the maps on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;

    /// Sets a label.
    fn label(self, key: &str, value: &str) -> Self {
        self.with(&format!("/metadata/labels/{}", key.replace('/', "~1")), value)
    }

    /// Sets an annotation.
    fn annotation(self, key: &str, value: &str) -> Self {
        self.with(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
    }

    /// Sets one of a wrapper's settings, such as `retryLimit`.
    fn setting(self, name: &str, value: &str) -> Self {
        self.annotation(&format!("{ANNOTATION_PREFIX}{name}"), value)
    }

    /// Has a wrapper act on a failed pod and retry with no wait, so many times.
    fn impatient(self, retries: u32) -> Self {
        self.setting("failureGracePeriodDuration", "0s")
            .setting("retryPausePeriodDuration", "0s")
            .setting("retryLimit", &retries.to_string())
    }

    /// Tells the simulated node how to treat a pod or pod template, such as `run-for`.
    fn script(self, name: &str, value: &str) -> Self {
        self.annotation(&format!("testbed.oarlock.dev/{name}"), value)
    }
}

impl Edit for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let place = pointer.split('/').skip(1).fold(&mut self, |parent, step| match step.parse::<usize>() {
            Ok(index) if parent.is_array() => &mut parent[index],
            _ => &mut parent[step.replace("~1", "/")],
        });
        *place = value.into();
        self
    }
}

/// An object of any kind.
pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// An AppWrapper of these templates.
pub fn wrapper(name: &str, templates: impl IntoIterator<Item = Value>) -> Value {
    let components: Value = templates.into_iter().map(|template| json!({"template": template})).collect();
    object(API_VERSION, KIND, name, json!({"components": components}))
}

/// A pod template with one container, `main`, that asks for one CPU.
pub fn pod_template() -> Value {
    let container =
        json!({"name": "main", "image": "example.invalid/train:1", "resources": {"requests": {"cpu": "1"}}});
    json!({"spec": {"restartPolicy": "Never", "containers": [container]}})
}

/// A Pod that runs for ever.
pub fn pod(name: &str) -> Value {
    object("v1", "Pod", name, pod_template()["spec"].take())
}

/// A headless Service.
pub fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"clusterIP": "None"}))
}

/// A Job of `pods` pods at once, which fails with its first failed pod.
pub fn job(name: &str, pods: u32, template: Value) -> Value {
    object(
        "batch/v1",
        "Job",
        name,
        json!({"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}),
    )
}

/// A Deployment of `pods` pods.
pub fn deployment(name: &str, pods: u32, template: Value) -> Value {
    let template = template.label("app", name).with("/spec/restartPolicy", "Always");
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"replicas": pods, "selector": {"matchLabels": {"app": name}}, "template": template}),
    )
}

/// A wrapper of one Service and three Pods, `<name>-0` to `<name>-2`.
pub fn gang(name: &str) -> Value {
    wrapper(name, std::iter::once(service(name)).chain((0..3).map(|index| pod(&format!("{name}-{index}")))))
}

/// A ConfigMap with no data.
pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// A Pod that asks for a GPU.
pub fn gpu_pod(name: &str) -> Value {
    pod(name).with("/spec/containers/0/resources/limits/nvidia.com~1gpu", 1)
}

/// A JobSet of one Job with one pod.
pub fn job_set(name: &str) -> Value {
    let jobs = json!([{"name": "workers", "template": {"spec": {"template": pod_template()}}}]);
    object("jobset.x-k8s.io/v1alpha2", "JobSet", name, json!({"replicatedJobs": jobs}))
}

/// A PyTorchJob with only a master.
pub fn pytorch_job(name: &str) -> Value {
    object(
        "kubeflow.org/v1",
        "PyTorchJob",
        name,
        json!({"pytorchReplicaSpecs": {"Master": {"template": pod_template()}}}),
    )
}

/// A wrapper of one Pod, both with this name.
pub fn solo(name: &str) -> Value {
    wrapper(name, [pod(name)])
}

/// A part of a job that has a pod template and so many replicas.
pub fn replicas(count: u32) -> Value {
    json!({"replicas": count, "template": pod_template()})
}

/// A RayCluster of a head and these worker groups.
pub fn ray_cluster(name: &str, groups: impl IntoIterator<Item = Value>) -> Value {
    let spec =
        json!({"headGroupSpec": {"template": pod_template()}, "workerGroupSpecs": Value::from_iter(groups)});
    object("ray.io/v1", "RayCluster", name, spec)
}

/// A LeaderWorkerSet of two groups, each a leader and two workers.
pub fn leader_worker_set(name: &str) -> Value {
    let group = json!({"size": 3, "leaderTemplate": pod_template(), "workerTemplate": pod_template()});
    object(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        name,
        json!({"replicas": 2, "leaderWorkerTemplate": group}),
    )
}

/// An MPIJob of a launcher and three workers.
pub fn mpi_job(name: &str) -> Value {
    let roles = json!({"Launcher": {"template": pod_template()}, "Worker": replicas(3)});
    object("kubeflow.org/v2beta1", "MPIJob", name, json!({"mpiReplicaSpecs": roles}))
}

/// A status in which one condition is True.
pub fn verdict(type_: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": "True", "reason": "Because"}]})
}

/// Names an object of any kind.
pub fn named(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// An object of one of our kinds.
pub fn custom(kind: CustomKind, name: &str, spec: Value) -> Value {
    object(&kind.resource().api_version, kind.kind, name, spec)
}

/// A Secret with these texts.
pub fn secret(name: &str, texts: Value) -> Value {
    named("v1", "Secret", name).with("/stringData", texts)
}

/// The text under a key of a stored Secret.
pub fn secret_text(secret: &Value, key: &str) -> String {
    String::from_utf8(secret_bytes(secret, key).unwrap_or_else(|| panic!("no key {key}"))).unwrap()
}

/// The first container of a Deployment.
pub fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

/// The plain value of a container's variable, or null.
pub fn variable<'a>(container: &'a Value, name: &str) -> &'a Value {
    items(&container["env"])
        .iter()
        .find(|variable| variable["name"] == name)
        .map_or(&Value::Null, |it| &it["value"])
}

/// A file or folder of `$UPSTREAM_DATA`.
pub fn upstream_path(path: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var("UPSTREAM_DATA").unwrap()).join(path)
}

/// The documents of a file in `$UPSTREAM_DATA`.
pub fn upstream(file: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(upstream_path(file)).unwrap()).unwrap()
}

/// The YAML files in a folder of `$UPSTREAM_DATA`, by their paths from there.
pub fn upstream_files(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(upstream_path(folder)).unwrap();
    let mut files: Vec<_> =
        entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    files.retain(|file| file.ends_with(".yaml"));
    files.sort();
    assert!(!files.is_empty());
    files
}

/// The spec of a ControlPlane or DataPlane with this container.
pub fn plane_spec(container: Value) -> Value {
    json!({"deployment": {"podTemplateSpec": {"spec": {"containers": [container]}}}})
}

/// A DataPlane that needs no load balancer.
pub fn data_plane(name: &str) -> Value {
    custom(DATA_PLANE, name, plane_spec(json!({"name": "proxy", "image": "kong:3.9"})))
        .with("/spec/network/services/ingress/type", "ClusterIP")
}

/// A ControlPlane. It watches only its own namespace, so its webhook, which nothing serves, is asked about no other test's objects.
pub fn control_plane(name: &str, data_plane: &str) -> Value {
    let spec = plane_spec(json!({"name": "controller", "image": "kong/kubernetes-ingress-controller:3.4.8"}));
    custom(CONTROL_PLANE, name, spec)
        .with("/spec/dataplane", data_plane)
        .with("/spec/watchNamespaces/type", "own")
}

/// Turns the webhook of a ControlPlane off.
pub fn without_webhook(control_plane: Value) -> Value {
    let env = json!([{"name": "CONTROLLER_ADMISSION_WEBHOOK_LISTEN", "value": "off"}]);
    control_plane.with("/spec/deployment/podTemplateSpec/spec/containers/0/env", env)
}

/// A generic component of a model, with one port.
pub fn generic(name: &str) -> Value {
    let container = json!({"name": "main", "image": "app:1", "ports": [{"containerPort": 9000}], "resources": {"limits": {"cpu": "1000m"}}});
    json!({"name": name, "fluentdEnabled": false, "deployment": {"containers": [container]}})
}

/// Names a Deployment.
pub fn pods_of(name: &str) -> Value {
    named("apps/v1", "Deployment", name)
}

/// A binding's placement. Each place is `cluster/namespace/component`.
pub fn placement(places: &[&str]) -> Value {
    let entry = |place: &&str| {
        let [cluster, namespace, component] = place.split('/').collect::<Vec<_>>()[..] else {
            panic!("{place}")
        };
        json!({"name": cluster, "namespaces": [{"name": namespace, "components": [{"name": component}]}]})
    };
    places.iter().map(entry).collect()
}

/// A VerrazzanoBinding.
pub fn binding(name: &str, model: &str, places: &[&str]) -> Value {
    custom(BINDING, name, json!({"modelName": model, "placement": placement(places)}))
}
