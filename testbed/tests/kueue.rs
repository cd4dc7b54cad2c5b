//! One scenario that the stand-in and a real Kueue must both pass.
#![allow(clippy::unwrap_used)]

use std::time::Instant;

use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use oarlock_testbed::{ControlPlane, Integration, Kueue, eventually};
use serde_json::{Value, json};

const QUEUES: &str = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: plain}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: shared}
spec:
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
  - {coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 2}]}]}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: team}, spec: {clusterQueue: shared}}
";

struct Workloads(Api<DynamicObject>);

impl Workloads {
    async fn create(&self, name: &str, priority: i32, limit: i32) {
        let container = json!({"name": "c", "image": "i", "resources": {"limits": {"cpu": "750m"}}});
        let pod_set = json!({"name": "main", "count": 2, "template": {"spec": {"containers": [container]}}});
        let spec = json!({"queueName": "team", "priority": priority, "maximumExecutionTimeSeconds": limit, "podSets": [pod_set]});
        let object = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": {"name": name}, "spec": spec});
        self.0.patch(name, &PatchParams::apply("test"), &Patch::Apply(object)).await.unwrap();
    }

    /// Waits for a condition to have a reason, and returns the status.
    async fn expect(&self, name: &str, kind: &str, reason: &str) -> Value {
        let probe = || async {
            let status = self.0.get(name).await.unwrap().data["status"].take();
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            if conditions.any(|one| one["type"] == kind && one["reason"] == reason) {
                Ok(status)
            } else {
                Err(status)
            }
        };
        eventually(&format!("{name} to have {kind} for {reason}"), probe).await.unwrap()
    }

    /// Gives up the quota, as a job's controller does.
    async fn release(&self, name: &str, reason: &str) {
        let attempt = || async {
            let old = self.0.get(name).await?;
            let mut status = old.data["status"].clone();
            status.as_object_mut().unwrap().remove("admission");
            let conditions = status["conditions"].as_array_mut().unwrap();
            for (kind, reason) in
                [("QuotaReserved", "Pending"), ("Admitted", "NoReservation"), ("Requeued", reason)]
            {
                conditions.retain(|one| one["type"] != kind);
                let on = if reason == "Preempted" { "True" } else { "False" };
                conditions.push(json!({"type": kind, "status": on, "reason": reason, "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"}));
            }
            let metadata = json!({"name": name, "resourceVersion": old.metadata.resource_version});
            let object = json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload", "metadata": metadata, "status": status});
            self.0
                .patch_status(name, &PatchParams::apply("kueue-admission").force(), &Patch::Apply(object))
                .await
        };
        eventually("the release", attempt).await.unwrap();
    }
}

#[tokio::test]
async fn kueue_admits_preempts_evicts_and_requeues() {
    let plane = ControlPlane::builder().controller_manager(false).start().await.unwrap();
    plane.stand_in_crd("workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers").await.unwrap();
    let started = Instant::now();
    let mut kueue = Kueue::builder()
        .extra_config("waitForPodsReady: {timeout: 5s, requeuingStrategy: {backoffBaseSeconds: 1}}")
        .start(&plane)
        .await
        .unwrap();
    println!("started in {:?}", started.elapsed());
    assert_eq!(kueue.is_real(), Kueue::real_binary().is_some());
    assert_eq!(kueue.is_real(), kueue.process().is_some());
    plane.apply(&format!("---{QUEUES}")).await.unwrap();
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("kueue.x-k8s.io", "v1beta2", "Workload"));
    let workloads = Workloads(Api::default_namespaced_with(plane.client().unwrap(), &kind));

    workloads.create("low", 0, 600).await;
    let status = workloads.expect("low", "Admitted", "Admitted").await;
    assert_eq!(
        status["admission"]["podSetAssignments"],
        json!([{"name": "main", "count": 2, "flavors": {"cpu": "plain"}, "resourceUsage": {"cpu": "1500m"}}])
    );

    workloads.create("high", 9, 2).await;
    assert!(workloads.expect("low", "Evicted", "Preempted").await["admission"].is_object());
    assert!(workloads.0.get("high").await.unwrap().data["status"]["admission"].is_null());
    workloads.release("low", "Preempted").await;
    workloads.expect("high", "Evicted", "DeactivatedDueToMaximumExecutionTimeExceeded").await;
    workloads.release("high", "Deactivated").await;

    workloads.expect("low", "Evicted", "PodsReadyTimeout").await;
    workloads.release("low", "PodsReadyTimeout").await;
    workloads.expect("low", "Requeued", "BackoffFinished").await;
    workloads.expect("low", "Admitted", "Admitted").await;

    let started = Instant::now();
    kueue.reconfigure(Integration::BuiltIn).await.unwrap();
    println!("reconfigured in {:?}", started.elapsed());
    let config =
        plane.kubectl(["get", "cm", "-n", "kueue-system", "kueue-manager-config", "-o", "yaml"]).await;
    assert!(config.unwrap().success().unwrap().contains("workload.codeflare.dev/appwrapper"));
}
