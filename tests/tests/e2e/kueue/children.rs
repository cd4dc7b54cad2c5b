//! Workloads that a wrapper's components give rise to.

use oarlock_api::workload::label;

use super::*;

/// A waiting Workload with the parent's label in its template, under this owner.
fn child(name: &str, pods: u32, owner: &Value) -> Value {
    let [name_of_owner, uid] = ["name", "uid"].map(|field| &owner["metadata"][field]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of_owner, "uid": uid, "controller": true});
    hand_made_workload(name, QUEUE, pods, pod_template().label(label::WRAPPER, "parent"))
        .with("/metadata/ownerReferences", json!([reference]))
}

#[tokio::test]
async fn only_true_descendants_that_fit_run_on_the_parents_quota_and_only_while_it_holds() {
    let tenant = Tenant::external(3).await;
    let parent = tenant.submit(wrapper("parent", [deployment("parent", 3, pod_template())])).await;
    tenant.ready_after(0, "parent").await;
    let grandchild = tenant
        .list("apps/v1", "ReplicaSet")
        .await
        .remove(0)
        .with("/apiVersion", "apps/v1")
        .with("/kind", "ReplicaSet");
    let stranger = tenant.create(&pod("stranger").label(label::WRAPPER, "parent")).await;

    let refused = [child("a-strangers", 1, &stranger), child("b-too-large", 4, &grandchild)];
    let first = child("c-first", 2, &grandchild);
    let (overflow, last) = (child("d-overflow", 2, &grandchild), child("e-last", 1, &grandchild));
    for workload in refused.iter().chain([&first, &overflow, &last]) {
        tenant.create(workload).await;
    }
    let admission = tenant.workload(&first, "Admitted", "True").await.object["status"]["admission"].take();
    assert_eq!(
        admission,
        json!({"clusterQueue": tenant.namespace, "podSetAssignments": [{"name": "main", "count": 2}]})
    );
    tenant.workload(&last, "Admitted", "True").await;
    for workload in refused.iter().chain([&overflow]) {
        assert!(tenant.get(workload).await.unwrap()["status"]["admission"].is_null(), "{workload}");
    }

    // One that cuts its ties is not collected with the component.
    tenant.try_patch(&first, json!({"metadata": {"ownerReferences": null}})).await.unwrap();
    tenant.try_patch(&parent, json!({"spec": {"active": false}})).await.unwrap();
    tenant.workload(&first, "Evicted", "True").await;
}

/// Only a real Kueue makes Workloads for Jobs, so with the stand-in the test makes it.
#[tokio::test]
async fn a_wrapped_job_that_kueue_queues_again_is_not_kept_waiting() {
    let (cluster, kueue) =
        start(Integration::Neither, "", "appwrapper: {enableKueueIntegrations: true}").await;
    let tenant = Tenant::on(&cluster, 2).await;
    let inner = job("inner", 2, pod_template()).label(key::QUEUE, QUEUE);
    tenant.submit(wrapper("parent", [inner.clone()])).await;
    tenant.phase("parent", "Running").await;
    if !kueue.is_real() {
        tenant.create(&child("inner", 2, &tenant.get(&inner).await.unwrap())).await;
    }
    tenant.event("parent", "AdmittedChild").await;
    tenant.ready_after(0, "parent").await;
    let workloads = tenant.list(KUEUE, "Workload").await;
    let charged = workloads.iter().filter(|workload| {
        workload["status"]["admission"]["podSetAssignments"][0]["resourceUsage"].is_object()
    });
    assert_eq!((workloads.len(), charged.count()), (2, 1));
}
