//! Playing the scheduler, a kubelet or a framework's controller by hand, and following attempts.

use kube::api::PostParams;
use serde_json::{Value, json};

use crate::{
    Team, Version,
    manifest::{Edit, object, pod, verdict},
};

impl Team {
    /// The first version of a wrapper in which an attempt is Running, with its pods ready or not.
    pub async fn attempt_runs(&self, name: &str, attempt: i64) -> Version {
        self.reached(name, |w| w["status"]["attempt"] == attempt && w["status"]["phase"] == "Running").await
    }

    /// The first version of a wrapper that is ready again after the attempt of `running` has ended.
    pub async fn next_attempt(&self, running: &Version) -> Version {
        let name = running.object["metadata"]["name"].as_str().unwrap();
        self.ready_after(self.ended(running).await.revision, name).await
    }

    /// Creates a pod from the template at a JSON pointer in a component, as its controller would.
    pub async fn make_pod(&self, component: &Value, template: &str, name: &str) {
        let owner = self.get(component).await.unwrap();
        let reference = json!({
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"],
            "controller": true,
        });
        let made = owner.pointer(template).unwrap().clone().with("/apiVersion", "v1").with("/kind", "Pod");
        self.create(&made.with("/metadata/name", name).with("/metadata/ownerReferences", json!([reference])))
            .await;
    }

    /// Evicts a pod through the Eviction API.
    pub async fn evict(&self, name: &str) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        self.post_to_pod(name, "eviction", eviction).await;
    }

    /// Marks a pod as the target of a disruption, and deletes it.
    pub async fn disrupt(&self, name: &str, reason: &str) {
        self.patch_status(&pod(name), verdict("DisruptionTarget").with("/conditions/0/reason", reason)).await;
        self.delete(&pod(name)).await;
    }

    /// Runs a held pod on a new node, which has this namespace's name and no kubelet.
    pub async fn run_on_own_node(&self, name: &str) {
        let node = object("v1", "Node", &self.namespace, json!({}));
        self.cluster.stack.plane.apply(&node.to_string()).await.unwrap();
        let binding = json!({"metadata": {"name": name}, "target": {"name": self.namespace}});
        self.post_to_pod(name, "binding", binding).await;
        self.patch_status(&pod(name), json!({"phase": "Running"})).await;
    }

    /// Runs a kubectl command, such as `delete`, on the node that has this namespace's name.
    pub async fn on_own_node(&self, verb: &str, args: &[&str]) {
        let args = [&[verb, "node", &self.namespace], args].concat();
        self.cluster.stack.plane.kubectl(args).await.unwrap().success().unwrap();
    }

    /// Reports the phase of a pod, and these fields of the status of its container `main`.
    pub async fn report_container(&self, name: &str, phase: &str, status: Value) {
        let status = status.with("/name", "main").with("/ready", false).with("/image", "train");
        self.patch_status(&pod(name), json!({"phase": phase, "containerStatuses": [status]})).await;
    }

    async fn post_to_pod(&self, name: &str, subresource: &str, body: Value) {
        let (pods, params) = (self.api("v1", "Pod"), PostParams::default());
        let _: Value = pods.create_subresource(subresource, name, &params, &body).await.unwrap();
    }
}
