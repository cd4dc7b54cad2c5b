//! The caches, and snapshots of what one wrapper has in the cluster.

mod nodes;
pub mod views;

use std::sync::Arc;

use futures::future::try_join_all;
use jiff::Timestamp;
use kube::{Client, core::ApiResource};
use oarlock_api::{
    config::AppWrapperConfig,
    names::{is_addressable, is_label_value},
    workload::{self, ComponentStatus, condition, kinds, label},
};
use oarlock_controller_runtime::{
    Cache, Discovery, Fence, Index, Key, Manager, Objects, OnDemand, Queue, Raw, Watch, WatchError,
    status_code,
};

use self::{
    nodes::MarkedNodes,
    views::{Object, Pod, PodPhase},
};
use crate::wrapper::{Wrapper, may_exist, started_by_go};

/// What a wrapper has in the cluster. Others' objects are never in it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// By their place in the status.
    pub components: Vec<Option<Arc<Object>>>,
    pub pods: Vec<(Key, Arc<Pod>)>,
    /// The running pods that use a resource which is marked NoExecute.
    pub must_leave: Vec<(Key, Arc<Pod>)>,
    /// Since when this process has been leading and watching without a gap.
    pub sighted_since: Timestamp,
}

pub struct Observer {
    pub wrappers: Cache<Wrapper>,
    pub discovery: Discovery,
    pods: Cache<Pod>,
    pods_by_wrapper: Index<Key, Pod>,
    /// Every kind of component but Pod.
    components: OnDemand<Object>,
    nodes: MarkedNodes,
    client: Client,
    fence: Fence,
    config: Arc<AppWrapperConfig>,
}

impl Observer {
    pub fn start(manager: &mut Manager, config: &Arc<AppWrapperConfig>, queue: &Queue) -> Self {
        let defaults = config.fault_tolerance.clone();
        let wrappers = manager.cache(Watch::new(workload::resource()), move |raw| {
            Ok(Some(Wrapper::new(raw.decode()?, &defaults)))
        });
        queue.follow(&wrappers, |change| change.new.map(|_| change.key.clone()));

        let autopilot = config.autopilot.clone();
        let watch = Watch::new(pod_resource()).labels(label::WRAPPER);
        let pods = manager.cache(watch, move |raw| Pod::read(raw, &autopilot).map(Some));
        queue.follow(&pods, |change| {
            change.both().map(|pod| change.key.sibling(&pod.object.wrapper)).collect::<Vec<_>>()
        });

        let (client, woken) = (manager.client(), queue.clone());
        let components = OnDemand::new(move |watch| {
            let kind = kinds::find(&watch.resource().api_version, &watch.resource().kind)
                .filter(|kind| kind.has_verdict());
            let watch = if kind.is_some() { watch } else { watch.metadata_only() };
            let cache = Cache::start(client.clone(), watch.labels(label::WRAPPER), move |raw| {
                Object::read(raw, kind).map(Some)
            });
            woken.follow(&cache, |change| {
                change.both().map(|object| change.key.sibling(&object.wrapper)).collect::<Vec<_>>()
            });
            cache
        });
        Self {
            pods_by_wrapper: pods.index(|key, pod| [key.sibling(&pod.object.wrapper)]),
            nodes: MarkedNodes::start(manager, config, &pods, queue),
            discovery: Discovery::new(manager.client()),
            client: manager.client(),
            fence: manager.fence(),
            config: config.clone(),
            wrappers,
            pods,
            components,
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

    /// A snapshot from the API server. Pods are read last: once their makers are gone, none is added.
    pub async fn live(&self, wrapper: &Wrapper) -> kube::Result<Snapshot> {
        let entries = &wrapper.status.component_status;
        let makers = entries.iter().map(async |entry| {
            match self.read(wrapper, entry, !is_pod(&entry.api_version, &entry.kind)).await? {
                Some(raw) => {
                    decoded(Object::read(&raw, kinds::find(&entry.api_version, &entry.kind))).map(Some)
                }
                None => Ok(None),
            }
        });
        let mut components = try_join_all(makers).await?;
        let mut pods = self.live_pods(wrapper).await?;
        let bare_pods =
            entries.iter().zip(&mut components).filter(|(entry, _)| is_pod(&entry.api_version, &entry.kind));
        let unlisted = try_join_all(bare_pods.map(async |(entry, component)| {
            let listed = pods.iter().find(|(key, _)| key.name() == entry.name).map(|(_, pod)| pod.clone());
            let unlisted =
                self.read(wrapper, entry, listed.is_none()).await?.map(|raw| self.pod(&raw)).transpose()?;
            *component =
                listed.as_ref().or(unlisted.as_ref().map(|(_, pod)| pod)).map(|pod| pod.object.clone());
            Ok::<_, kube::Error>(unlisted)
        }));
        let unlisted = unlisted.await?;
        pods.extend(unlisted.into_iter().flatten());
        Ok(self.snapshot(wrapper, components, pods))
    }

    async fn live_pods(&self, wrapper: &Wrapper) -> kube::Result<Vec<(Key, Arc<Pod>)>> {
        let name = &wrapper.metadata.name;
        if !is_label_value(name) {
            return Ok(Vec::new());
        }
        let listed = self
            .objects(&pod_resource())
            .list(&wrapper.metadata.namespace, &format!("{}={name}", label::WRAPPER))
            .await?;
        listed.iter().map(|raw| self.pod(raw)).collect()
    }

    fn pod(&self, raw: &Raw) -> kube::Result<(Key, Arc<Pod>)> {
        Ok((raw.key(), decoded(Pod::read(raw, &self.config.autopilot))?))
    }

    /// Reads a component if it is `wanted` and can exist. A kind that is not served has no objects.
    async fn read(
        &self,
        wrapper: &Wrapper,
        entry: &ComponentStatus,
        wanted: bool,
    ) -> kube::Result<Option<Raw>> {
        let key = wrapper.key_of(&entry.name);
        if !wanted
            || !is_addressable(&entry.name)
            || !(may_exist(entry) || self.cached_component(entry, &key).is_some())
        {
            return Ok(None);
        }
        let created = entry.conditions.is_true(condition::RESOURCES_DEPLOYED);
        let read = async {
            match self
                .discovery
                .resolve(&entry.api_version, &entry.kind)
                .await?
                .filter(|served| served.namespaced)
            {
                Some(served) => self.get(&served.resource, &key).await,
                None => Ok(None),
            }
        };
        let is_aside = entry.pod_sets.is_empty() && kinds::find(&entry.api_version, &entry.kind).is_none();
        match read.await {
            // An aggregated API that is down must not hold a wrapper for what it never confirmed. Should
            // the object exist after all, it has no pods, and goes with its owner.
            Err(error) if !created && is_aside && status_code(&error) == Some(503) => Ok(None),
            // Nothing is created of a kind that we may not watch, or under a name that is not legal.
            Err(error) if !created && matches!(status_code(&error), Some(400 | 403 | 405)) => Ok(None),
            other => other,
        }
    }

    /// Reads as much of an object as its view needs.
    pub async fn get(&self, resource: &ApiResource, key: &Key) -> kube::Result<Option<Raw>> {
        let whole = kinds::find(&resource.api_version, &resource.kind).is_some_and(|kind| kind.has_verdict());
        if whole {
            self.objects(resource).get(key).await
        } else {
            self.objects(resource).get_metadata(key).await
        }
    }

    fn snapshot(
        &self,
        wrapper: &Wrapper,
        components: Vec<Option<Arc<Object>>>,
        mut pods: Vec<(Key, Arc<Pod>)>,
    ) -> Snapshot {
        let (uid, by_name) = (wrapper.metadata.uid.as_str(), started_by_go(&wrapper.status));
        pods.retain(|(_, pod)| {
            let object = &pod.object;
            *object.wrapper_uid == *uid
                || *object.controller_uid == *uid
                || (by_name && object.wrapper_uid.is_empty() && *object.wrapper == wrapper.metadata.name)
        });
        let must_leave =
            pods.iter().filter(|(_, pod)| pod.phase == PodPhase::Running && self.nodes.must_leave(pod));
        let watching = [self.fence.open_since(), self.pods.sighted_since()];
        let sighted_for = watching.map(|since| since.map(|since| since.elapsed()).unwrap_or_default());
        Snapshot {
            components: components
                .into_iter()
                .map(|found| found.filter(|object| object.is_component_of(uid)))
                .collect(),
            must_leave: must_leave.cloned().collect(),
            sighted_since: Timestamp::now()
                .checked_sub(sighted_for[0].min(sighted_for[1]))
                .unwrap_or_default(),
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

fn is_pod(api_version: &str, kind: &str) -> bool {
    (api_version, kind) == ("v1", "Pod")
}

fn decoded<T>(result: serde_json::Result<T>) -> kube::Result<Arc<T>> {
    result.map(Arc::new).map_err(kube::Error::SerdeError)
}
