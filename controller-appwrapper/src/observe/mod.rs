//! The caches, and snapshots of what one wrapper has in the cluster.

mod departures;
mod live;
mod nodes;
pub mod object;
pub mod pod;
mod pod_lists;

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Client, core::ApiResource};
use oarlock_api::{
    config::AppWrapperConfig,
    workload::{self, ComponentStatus, Phase, condition, label},
};
use oarlock_controller_runtime::{
    Cache, Discovery, Fence, Index, Key, Manager, Objects, OnDemand, Queue, Raw, Watch, WatchError,
};

use self::{
    departures::Departures,
    nodes::Nodes,
    object::{Life, Object},
    pod::{Pod, PodPhase},
    pod_lists::PodLists,
};
use crate::wrapper::{Stored, Wrapper, may_exist, started_by_go};

/// What a wrapper has in the cluster. Others' objects are never in it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// By their place in the status.
    pub components: Vec<Option<Arc<Object>>>,
    pub pods: Vec<(Key, Arc<Pod>)>,
    /// The pods that were deleted in this attempt, each as it was then. Some may still be in `pods`.
    pub departed: Vec<(Key, Arc<Pod>)>,
    /// The running pods that use a resource which is marked NoExecute.
    pub must_leave: Vec<Key>,
    /// The nodes of its pods that do not exist.
    pub lost_nodes: Vec<Box<str>>,
    /// Those that exist and have stopped answering. Only a live snapshot has them.
    pub unreachable_nodes: Vec<Box<str>>,
    /// Since when this process has been leading and watching without a gap; `None` during one.
    pub sighted_since: Option<Timestamp>,
}

pub struct Observer {
    pub wrappers: Cache<Stored>,
    pub discovery: Discovery,
    pods: Cache<Pod>,
    pods_by_wrapper: Index<Key, Pod>,
    /// Every kind of component but Pod.
    components: OnDemand<Object>,
    nodes: Nodes,
    departures: Departures,
    pod_lists: PodLists,
    client: Client,
    fence: Fence,
    config: Arc<AppWrapperConfig>,
}

impl Observer {
    pub fn start(manager: &mut Manager, config: &Arc<AppWrapperConfig>, queue: &Queue) -> Self {
        let [for_pods, for_components] = [(); 2].map(|()| config.clone());
        let wrappers = manager.cache(Watch::new(workload::resource()), |raw| Stored::read(raw).map(Some));
        queue.follow(&wrappers, |change| change.new.map(|_| change.key.clone()));

        let watch = Watch::new(pod_resource()).labels(label::WRAPPER);
        let pods = manager.cache(watch, move |raw| Pod::read(raw, &for_pods).map(Some));
        let departures = Departures::start(&wrappers, &pods);
        queue.follow(&pods, |change| {
            change.both().map(|pod| change.key.sibling(&pod.object.wrapper)).collect::<Vec<_>>()
        });

        let (client, woken) = (manager.client(), queue.clone());
        let components = OnDemand::new(move |watch| {
            let kind = for_components
                .kinds
                .find(&watch.resource().api_version, &watch.resource().kind)
                .filter(|kind| kind.has_verdict())
                .cloned();
            let watch = if kind.is_some() { watch } else { watch.metadata_only() };
            let cache = Cache::start(client.clone(), watch.labels(label::WRAPPER), move |raw| {
                Object::read(raw, kind.as_ref()).map(Some)
            });
            woken.follow(&cache, |change| {
                change.both().map(|object| change.key.sibling(&object.wrapper)).collect::<Vec<_>>()
            });
            cache
        });
        Self {
            pods_by_wrapper: pods.index(|key, pod| [key.sibling(&pod.object.wrapper)]),
            nodes: Nodes::start(manager, config, &pods, queue),
            pod_lists: PodLists::new(Objects::new(manager.client(), pod_resource())),
            discovery: Discovery::new(manager.client()),
            client: manager.client(),
            fence: manager.fence(),
            config: config.clone(),
            wrappers,
            pods,
            components,
            departures,
        }
    }

    /// A snapshot from the caches. A kind that cannot be watched just has its components missing,
    /// and the live snapshot that follows from that finds them or the error.
    pub async fn cached(&self, wrapper: &Wrapper) -> Snapshot {
        let mut components = Vec::new();
        for entry in &wrapper.status.component_status {
            if wrapper.status.conditions.is_true(condition::RESOURCES_DEPLOYED)
                && may_exist(entry)
                && let Ok(Some(served)) = self.discovery.resolve(&entry.api_version, &entry.kind).await
            {
                let _ = self.watch(&served.resource).await;
            }
            components.push(self.cached_component(entry, &wrapper.key_of(&entry.name)));
        }
        self.snapshot(wrapper, components, self.pods_by_wrapper.get(&wrapper.key()))
    }

    fn cached_component(&self, entry: &ComponentStatus, key: &Key) -> Option<Arc<Object>> {
        if is_pod(&entry.api_version, &entry.kind) {
            return Some(self.pods.get(key)?.object.clone());
        }
        self.components.peek(&self.discovery.known(&entry.api_version, &entry.kind)?.resource)?.get(key)
    }

    fn snapshot(
        &self,
        wrapper: &Wrapper,
        components: Vec<Option<Arc<Object>>>,
        mut pods: Vec<(Key, Arc<Pod>)>,
    ) -> Snapshot {
        let (uid, by_name) = (wrapper.metadata.uid.as_str(), started_by_go(&wrapper.status));
        let is_ours = |(_, pod): &(Key, Arc<Pod>)| {
            let object = &pod.object;
            *object.wrapper_uid == *uid
                || *object.controller_uid == *uid
                || (by_name && object.wrapper_uid.is_empty() && *object.wrapper == wrapper.metadata.name)
        };
        pods.retain(is_ours);
        let mut departed = self.departures.of(&wrapper.key());
        departed.retain(is_ours);
        if wrapper.status.phase == Some(Phase::Running) {
            // A live read may show a deletion before the watch does.
            let is_news = |pod: &Pod| {
                pod.object.life != Life::Alive
                    && departed.iter().all(|(_, seen)| seen.object.uid != pod.object.uid)
            };
            let news: Vec<_> = pods
                .iter()
                .filter(|(_, pod)| is_news(pod))
                .map(|(key, pod)| (key.clone(), Arc::new(pod.before_it_was_killed())))
                .collect();
            departed.extend(news);
        }
        let must_leave =
            pods.iter().filter(|(_, pod)| pod.phase == PodPhase::Running && self.nodes.must_leave(pod));
        let sighted_since = self.fence.open_since().zip(self.pods.sighted_since()).map(|(a, b)| a.max(b));
        Snapshot {
            components: components
                .into_iter()
                .map(|found| found.filter(|object| object.is_component_of(uid)))
                .collect(),
            must_leave: must_leave.map(|(key, _)| key.clone()).collect(),
            lost_nodes: self.nodes.missing(pods.iter().map(|(_, pod)| &**pod)),
            unreachable_nodes: Vec::new(),
            departed,
            sighted_since: sighted_since.and_then(|since| Timestamp::now().checked_sub(since.elapsed()).ok()),
            pods,
        }
    }

    /// Starts watching a kind, unless that is under way.
    pub async fn watch(&self, resource: &ApiResource) -> Result<(), WatchError> {
        if is_pod(&resource.api_version, &resource.kind) {
            return Ok(());
        }
        self.components.get(resource).await.map(drop).inspect_err(|error| {
            if error.code == Some(404) {
                self.discovery.forget(&resource.api_version);
            }
        })
    }

    pub fn objects(&self, resource: &ApiResource) -> Objects {
        Objects::new(self.client.clone(), resource.clone())
    }

    /// Makes a write that leaves an object with our label, and shows it to the next snapshot.
    pub async fn write(
        &self,
        resource: &ApiResource,
        call: impl Future<Output = kube::Result<Raw>>,
    ) -> kube::Result<Raw> {
        match self.components.peek(resource) {
            Some(cache) => cache.write(call).await,
            None if is_pod(&resource.api_version, &resource.kind) => self.pods.write(call).await,
            None => call.await,
        }
    }

    /// Deletes an object by UID, and shows that to the next snapshot.
    pub async fn delete(
        &self,
        resource: &ApiResource,
        key: &Key,
        object: &Object,
        grace: Option<u32>,
    ) -> kube::Result<()> {
        let objects = self.objects(resource);
        let call = objects.delete(key, &object.uid, grace);
        match self.components.peek(resource) {
            // No watch would ever take an object without our label out of the cache again.
            _ if object.wrapper.is_empty() => call.await.map(drop),
            Some(cache) => cache.delete(key, &object.uid, call).await,
            None if is_pod(&resource.api_version, &resource.kind) => {
                self.pods.delete(key, &object.uid, call).await
            }
            None => call.await.map(drop),
        }
    }
}

pub fn pod_resource() -> ApiResource {
    ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&())
}

pub fn is_pod(api_version: &str, kind: &str) -> bool {
    (api_version, kind) == ("v1", "Pod")
}
