//! Keeps the slack queue from lending out capacity that the cluster has lost.

use k8s_openapi::api::core::v1::Node;
use oarlock_api::{
    config::{AppWrapperConfig, Autopilot, Effect},
    json::items,
    kueue,
    metadata::Metadata,
    pod_template::amounts,
    quantity::{self, Amounts, Quantity},
};
use oarlock_controller_runtime::{Action, Cache, Key, Manager, Objects, Queue, Reconciler, Watch};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::reconciler::settled;

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct ClusterQueue {
    metadata: Metadata,
    spec: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeState {
    metadata: Metadata,
    spec: Value,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    capacity: Value,
    conditions: Vec<Value>,
}

struct SlackKeeper {
    queues: Cache<ClusterQueue>,
    /// Only the nodes that have lost something.
    losses: Cache<Amounts>,
    objects: Objects,
}

pub fn start(manager: &mut Manager, config: AppWrapperConfig) {
    let (key, resource) = (Key::new("", &config.slack_queue_name), kueue::resource("ClusterQueue"));
    let queues =
        manager.cache(Watch::new(resource.clone()).only(&key).optional(), |raw| raw.decode().map(Some));
    let losses = manager.cache(Watch::of::<Node>(), move |raw| {
        Ok(Some(lost_capacity(&raw.decode()?, &config.autopilot)).filter(|lost| !lost.is_empty()))
    });
    let queue = Queue::new("SlackQueue");
    queue.follow(&queues, |change| [change.key.clone()]);
    queue.follow(&losses, move |_| [key.clone()]);
    manager.controller(
        queue,
        1,
        SlackKeeper { queues, losses, objects: Objects::new(manager.client(), resource) },
    );
}

impl Reconciler for SlackKeeper {
    type Error = String;

    async fn reconcile(&self, key: &Key) -> Result<Action, String> {
        let Some(queue) = self.queues.get(key) else { return Ok(Action::Done) };
        let mut lost = Amounts::new();
        self.losses.all().iter().for_each(|(_, amounts)| quantity::add(&mut lost, amounts, 1));
        let Some(groups) = with_lending_limits(&queue.spec["resourceGroups"], &lost) else {
            return Ok(Action::Done);
        };
        if queue.spec["cohortName"].as_str().is_none_or(str::is_empty) {
            warn!(queue = %key, "the slack queue is in no cohort, so it lends nothing and takes no lending limit");
            return Ok(Action::Done);
        }
        info!(queue = %key, lost = %json!(lost), "setting the lending limits");
        let patch = json!({"metadata": {"resourceVersion": queue.metadata.resource_version}, "spec": {"resourceGroups": groups}});
        settled(self.queues.write(self.objects.merge(key, &patch)).await.map(drop))
    }
}

/// All of a node that is cordoned or not ready; else the resources that Autopilot has marked on it.
fn lost_capacity(node: &NodeState, autopilot: &Autopilot) -> Amounts {
    let mut taints = items(&node.spec["taints"]).iter();
    let is_out = node.spec["unschedulable"] == true
        || node
            .status
            .conditions
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] != "True")
        || taints.any(|taint| {
            taint["key"] == "node.kubernetes.io/not-ready" || taint["key"] == "node.kubernetes.io/unreachable"
        });
    let marked: Vec<_> = autopilot.marked(&node.metadata.labels, Effect::NoSchedule).collect();
    let mut lost = amounts(&node.status.capacity);
    lost.retain(|resource, amount| {
        *amount > Quantity::ZERO && (is_out || marked.contains(&resource.as_str()))
    });
    lost
}

/// The resource groups with the first flavor's limits put right, or `None` if they are right.
fn with_lending_limits(groups: &Value, lost: &Amounts) -> Option<Value> {
    let (mut groups, mut changed) = (groups.clone(), false);
    for quota in groups
        .pointer_mut("/0/flavors/0/resources")?
        .as_array_mut()?
        .iter_mut()
        .filter_map(Value::as_object_mut)
    {
        let amount = |field| quota.get(field).and_then(|amount| Quantity::from_json(amount).ok());
        let loss = quota.get("name").and_then(Value::as_str).and_then(|name| lost.get(name));
        let limit = loss.map(|loss| (amount("nominalQuota").unwrap_or_default() - *loss).max(Quantity::ZERO));
        if limit != amount("lendingLimit") {
            changed = true;
            quota.remove("lendingLimit");
            quota.extend(limit.map(|limit| ("lendingLimit".to_owned(), json!(limit))));
        }
    }
    changed.then_some(groups)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_loses_all_or_what_is_marked() {
        let health = |value: &str| json!({"labels": {"autopilot.ibm.com/gpuhealth": value}});
        let (all, gpus, none) =
            (json!({"cpu": "64", "nvidia.com/gpu": "8"}), json!({"nvidia.com/gpu": "8"}), json!({}));
        let cases = [
            (health("PASS"), json!({}), "True", &none),
            (health("WARN"), json!({}), "True", &none),
            (health("TESTING"), json!({}), "True", &gpus),
            (health("EVICT"), json!({}), "True", &gpus),
            (health("EVICT"), json!({"unschedulable": true}), "True", &all),
            (health("PASS"), json!({}), "Unknown", &all),
            (health("PASS"), json!({"taints": [{"key": "node.kubernetes.io/unreachable"}]}), "True", &all),
        ];
        for (metadata, spec, ready, expected) in cases {
            let capacity = json!({"cpu": "64", "nvidia.com/gpu": "8", "hugepages-1Gi": "0"});
            let status = json!({"capacity": capacity, "conditions": [{"type": "Ready", "status": ready}]});
            let node = json!({"metadata": metadata, "spec": spec, "status": status});
            let lost = lost_capacity(&serde_json::from_value(node.clone()).unwrap(), &Autopilot::default());
            assert_eq!(json!(lost), *expected, "{node}");
        }
    }

    #[test]
    fn the_limit_is_the_nominal_quota_less_the_loss() {
        let groups = |limit: &Value| {
            let mut quota = json!({"name": "cpu", "nominalQuota": 10, "lendingLimit": limit});
            quota.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            json!([{"flavors": [{"resources": [quota]}, {"resources": [{"name": "cpu", "nominalQuota": 5}]}]}])
        };
        let cases = [
            (json!(null), None, None),
            (json!(null), Some("4"), Some(json!("6"))),
            (json!("6000m"), Some("4"), None),
            (json!(6), Some("64"), Some(json!("0"))),
            (json!(6), None, Some(json!(null))),
        ];
        for (held, loss, expected) in cases {
            let lost = loss.map(|loss| ("cpu".to_owned(), loss.parse().unwrap())).into_iter().collect();
            assert_eq!(
                with_lending_limits(&groups(&held), &lost),
                expected.as_ref().map(groups),
                "{held} {loss:?}"
            );
        }
    }
}
