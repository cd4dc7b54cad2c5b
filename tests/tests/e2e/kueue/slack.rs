//! The slack queue.

use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
};
use oarlock_api::kueue::resource;

use super::*;

#[tokio::test]
async fn the_lending_limits_follow_the_nodes_and_the_nominal_quota() {
    let (cluster, _kueue) = start(Integration::BuiltIn, "", "appwrapper: {slackQueueName: slack}").await;
    let plane = &cluster.stack.plane;
    let kubectl =
        async |command: &str| drop(plane.kubectl(command.split(' ')).await.unwrap().success().unwrap());
    let queues: Api<DynamicObject> = Api::all_with(plane.client().unwrap(), &resource("ClusterQueue"));
    let limits_become = async |expected: Value| {
        let limits = || async {
            let quotas = queues.get("slack").await.unwrap().data["spec"]["resourceGroups"][0]["flavors"][0]["resources"].take();
            let limits = json!([quotas[0]["lendingLimit"], quotas[1]["lendingLimit"]]);
            if limits == expected { Ok(()) } else { Err(limits) }
        };
        eventually(&format!("limits of {expected}"), limits).await.unwrap();
    };
    let set_quota = async |gpus: u32| {
        let quotas =
            json!([{"name": "cpu", "nominalQuota": 100}, {"name": "nvidia.com/gpu", "nominalQuota": gpus}]);
        let group = json!({"coveredResources": ["cpu", "nvidia.com/gpu"], "flavors": [{"name": "plain", "resources": quotas}]});
        let queue =
            object(KUEUE, "ClusterQueue", "slack", json!({"cohortName": "all", "resourceGroups": [group]}));
        queues.patch("slack", &PatchParams::apply("admin").force(), &Patch::Apply(queue)).await.unwrap();
    };
    set_quota(12).await;
    for name in ["a", "b"] {
        let node = object("v1", "Node", name, json!({}))
            .with("/status/capacity", json!({"cpu": "16", "nvidia.com/gpu": "8"}));
        plane.kubectl_with_stdin(["create", "-f", "-"], &node.to_string()).await.unwrap().success().unwrap();
    }

    kubectl("label node a autopilot.ibm.com/gpuhealth=EVICT").await;
    limits_become(json!([null, "4"])).await;
    kubectl(r#"patch node b --subresource=status -p {"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}"#).await;
    limits_become(json!(["84", "0"])).await;
    set_quota(20).await;
    limits_become(json!(["84", "4"])).await;
    kubectl("delete node b").await;
    kubectl("cordon a").await;
    limits_become(json!(["84", "12"])).await;
    kubectl("delete node a").await;
    limits_become(json!([null, null])).await;
}
