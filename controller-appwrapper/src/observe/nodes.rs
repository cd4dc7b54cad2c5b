//! The nodes on which Autopilot has marked a resource NoExecute.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Node;
use kube::core::PartialObjectMeta;
use oarlock_api::config::{AppWrapperConfig, Effect};
use oarlock_controller_runtime::{Cache, Key, Manager, Queue, Watch};

use super::views::Pod;

/// One watch for each label key, selecting only the marked nodes: healthy ones cost nothing.
pub struct MarkedNodes(Vec<Cache<Vec<String>>>);

impl MarkedNodes {
    pub fn start(
        manager: &mut Manager,
        config: &Arc<AppWrapperConfig>,
        pods: &Cache<Pod>,
        queue: &Queue,
    ) -> Self {
        let taints =
            config.autopilot.resource_taints.values().flatten().filter(|_| config.autopilot.monitor_nodes);
        let mut values_by_key = BTreeMap::<_, BTreeSet<_>>::new();
        for taint in taints.filter(|taint| taint.effect == Effect::NoExecute) {
            values_by_key.entry(&taint.key).or_default().insert(taint.value.as_str());
        }
        let by_node = pods.index(|_, pod| (!pod.watched_resources.is_empty()).then(|| pod.node.clone()));
        let caches = values_by_key.into_iter().map(|(key, values)| {
            let selector = format!("{key} in ({})", Vec::from_iter(values).join(","));
            let (config, by_node) = (config.clone(), by_node.clone());
            let nodes = manager.cache(Watch::of::<Node>().labels(&selector).metadata_only(), move |raw| {
                let labels = raw.decode::<PartialObjectMeta<Node>>()?.metadata.labels.unwrap_or_default();
                Ok(Some(config.autopilot.marked(&labels, Effect::NoExecute).map(str::to_owned).collect()))
            });
            queue.follow(&nodes, move |change| {
                by_node
                    .get(&change.key.name().into())
                    .into_iter()
                    .map(|(key, pod)| key.sibling(&pod.object.wrapper))
            });
            nodes
        });
        Self(caches.collect())
    }

    /// Whether a pod uses a resource that is marked on its node.
    pub fn must_leave(&self, pod: &Pod) -> bool {
        let marked = |nodes: &Cache<Vec<String>>| nodes.get(&Key::new("", &pod.node));
        pod.watched_resources
            .iter()
            .any(|used| self.0.iter().filter_map(marked).any(|marked| marked.contains(used)))
    }
}
