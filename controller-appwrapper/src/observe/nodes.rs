//! Which nodes exist, and the resources that Autopilot has marked NoExecute on each.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Node;
use oarlock_api::{
    config::{AppWrapperConfig, Effect},
    metadata::Metadata,
};
use oarlock_controller_runtime::{Cache, Key, Manager, Objects, Queue, Watch};

use super::pod::Pod;

const MOST_ASKED: usize = 64;

/// A heartbeat changes nothing that is kept, so it wakes nobody.
pub struct Nodes {
    marked: Cache<Box<[String]>>,
    objects: Objects,
}

impl Nodes {
    pub fn start(
        manager: &mut Manager,
        config: &Arc<AppWrapperConfig>,
        pods: &Cache<Pod>,
        queue: &Queue,
    ) -> Self {
        let config = config.clone();
        let marked = manager.cache(Watch::of::<Node>().metadata_only(), move |raw| {
            let (labels, autopilot) = (raw.metadata::<Metadata>()?.labels, &config.autopilot);
            Ok(Some(
                autopilot
                    .marked(&labels, Effect::NoExecute)
                    .filter(|_| autopilot.monitor_nodes)
                    .map(str::to_owned)
                    .collect(),
            ))
        });
        let by_node =
            pods.index(|_, pod| (pod.is_active() && !pod.node.is_empty()).then(|| pod.node.clone()));
        queue.follow(&marked, move |change| {
            by_node
                .get(&change.key.name().into())
                .into_iter()
                .map(|(key, pod)| key.sibling(&pod.object.wrapper))
        });
        Self { marked, objects: Objects::of::<Node>(manager.client()) }
    }

    /// Whether a pod uses a resource that is marked on its node.
    pub fn must_leave(&self, pod: &Pod) -> bool {
        let is_marked =
            |used| self.marked.get(&Key::new("", &pod.node)).is_some_and(|marked| marked.contains(used));
        pod.watched_resources.iter().any(is_marked)
    }

    /// The nodes of these pods that the cache does not have.
    pub fn missing<'a>(&self, pods: impl Iterator<Item = &'a Pod>) -> Vec<Box<str>> {
        let mut names: Vec<_> = pods.map(|pod| &pod.node).filter(|name| !name.is_empty()).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().filter(|name| self.marked.get(&Key::new("", name)).is_none()).cloned().collect()
    }

    /// Those of the first few of `names` that have stopped answering. Only a live read shows that.
    pub async fn unreachable(&self, names: BTreeSet<&str>) -> kube::Result<Vec<Box<str>>> {
        let states = try_join_all(names.into_iter().take(MOST_ASKED).map(async |name| {
            let node = self.objects.get(&Key::new("", name)).await?.and_then(|raw| raw.decode::<Node>().ok());
            let mut conditions = node.and_then(|node| node.status?.conditions).into_iter().flatten();
            Ok::<_, kube::Error>(
                conditions.any(|held| held.type_ == "Ready" && held.status == "Unknown").then(|| name.into()),
            )
        }));
        Ok(states.await?.into_iter().flatten().collect())
    }

    /// Those of `names` that the API server does not have either.
    pub async fn confirm_missing(&self, names: Vec<Box<str>>) -> kube::Result<Vec<Box<str>>> {
        let mut missing = Vec::new();
        for name in names {
            if self.objects.get_metadata(&Key::new("", &name)).await?.is_none() {
                missing.push(name);
            }
        }
        Ok(missing)
    }
}
