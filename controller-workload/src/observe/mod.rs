//! The caches, and what they or the API server hold about one wrapper.

pub mod workload;

use std::sync::{Arc, OnceLock};

use futures::future::try_join_all;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::Client;
use oarlock_api::{
    StringMap,
    config::Config,
    kueue::{self, Setup, prebuilt_workload},
    workload::{self as wrappers, AppWrapper, Toleration},
};
use oarlock_controller_runtime::{Cache, Index, Key, Manager, Objects, Priority, Queue, Raw, Watch};
use oarlock_setup::Kueue;
use serde::Deserialize;

use self::workload::Workload;
use crate::plan::Catalog;

/// One wrapper's name, and the objects under it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub wrapper: Option<Arc<AppWrapper>>,
    /// Controlled by a wrapper of this name, which may be an earlier one.
    pub workloads: Vec<Arc<Workload>>,
    /// The one that the wrapper names as prebuilt.
    pub prebuilt: Option<Arc<Workload>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Flavor {
    pub node_labels: StringMap,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Class {
    pub value: i32,
    pub global_default: bool,
}

pub struct Observer {
    pub kueue: Arc<Kueue>,
    pub wrappers: Objects,
    pub workloads: Objects,
    /// Set once we have been in charge and they have synced.
    caches: OnceLock<Caches>,
}

pub struct Caches {
    pub wrappers: Cache<AppWrapper>,
    pub workloads: Cache<Workload>,
    pub by_claimed_parent: Index<Key, Workload>,
    by_wrapper: Index<Key, Workload>,
    flavors: Cache<Flavor>,
    workload_classes: Cache<Class>,
    pod_classes: Cache<Class>,
}

impl Observer {
    /// `queue` is told of wrappers whose Workload may need a step, and `parents` of those whose children may.
    pub fn start(manager: &mut Manager, config: &Config, queue: Queue, parents: Option<Queue>) -> Arc<Self> {
        let client = manager.client();
        let observer = Arc::new(Self {
            kueue: Kueue::start(manager, config),
            wrappers: Objects::new(client.clone(), wrappers::resource()),
            workloads: Objects::new(client.clone(), kueue::resource("Workload")),
            caches: OnceLock::new(),
        });
        let checked = observer.clone();
        manager.ready_check("kueue-caches", move || {
            let managing = checked.kueue.changes().borrow().as_ref().is_some_and(|setup| setup.is_managing());
            if managing && checked.caches.get().is_none() { Err("listing".into()) } else { Ok(()) }
        });
        manager.spawn(observer.clone().follow_setup(client, queue, parents));
        observer
    }

    async fn follow_setup(self: Arc<Self>, client: Client, queue: Queue, parents: Option<Queue>) {
        let mut changes = self.kueue.changes();
        if changes.wait_for(|setup| setup.as_ref().is_some_and(|setup| setup.is_managing())).await.is_err() {
            return;
        }
        let started = Caches::start(&client).await;
        let caches = self.caches.get_or_init(|| started);
        caches.wake(&queue, self.kueue.namespaces());
        if let Some(parents) = &parents {
            caches.wake_parents(parents);
        }
        while changes.changed().await.is_ok() {
            let owners = caches
                .workloads
                .all()
                .into_iter()
                .filter_map(|(key, held)| Some(key.sibling(&held.wrapper()?.name)));
            for key in caches.wrappers.all().into_iter().map(|(key, _)| key).chain(owners) {
                parents.iter().chain([&queue]).for_each(|queue| queue.add(key.clone(), Priority::Low));
            }
        }
    }

    /// The set-up and the caches, while we are in charge.
    pub async fn in_charge(&self) -> Option<(Arc<Setup>, &Caches)> {
        Some(self.kueue.setup().await).filter(|setup| setup.is_managing()).zip(self.caches.get())
    }

    /// Reads again what `cached` has, and looks for a Workload that the caches may have missed. The
    /// wrapper comes last, so that it is no older than the Workloads which are judged by it.
    pub async fn live(&self, key: &Key, cached: &Snapshot) -> kube::Result<Snapshot> {
        let metadata = cached.wrapper.as_ref().map(|wrapper| &wrapper.metadata);
        let prebuilt = metadata.and_then(prebuilt_workload);
        let mut names: Vec<_> =
            cached.workloads.iter().map(|workload| workload.metadata.name.clone()).collect();
        names.extend(metadata.map(kueue::expected_workload));
        names.sort();
        names.dedup();
        let read =
            try_join_all(names.iter().map(async |name| self.workloads.get(&key.sibling(name)).await)).await?;
        let mut found: Vec<_> = read.into_iter().flatten().collect();
        if let Some(metadata) = metadata.filter(|_| found.is_empty()) {
            found = self.workloads.list(key.namespace(), &kueue::workload_selector(metadata)).await?;
        }
        let mut workloads =
            found.iter().map(|raw| Workload::live(raw).map(Arc::new)).collect::<kube::Result<Vec<_>>>()?;
        let prebuilt = workloads.iter().find(|workload| Some(&*workload.metadata.name) == prebuilt).cloned();
        workloads.retain(|workload| workload.wrapper().is_some_and(|owner| owner.name == key.name()));
        let wrapper = self
            .wrappers
            .get(key)
            .await?
            .as_ref()
            .map(read_wrapper)
            .transpose()
            .map_err(kube::Error::SerdeError)?;
        Ok(Snapshot { wrapper: wrapper.flatten().map(Arc::new), workloads, prebuilt })
    }
}

impl Caches {
    async fn start(client: &Client) -> Self {
        let of_kueue = |kind| Watch::new(kueue::resource(kind)).optional();
        let class = |raw: &Raw| raw.decode().map(Some);
        let workloads = Cache::start(client.clone(), of_kueue("Workload"), Workload::cached);
        let caches = Self {
            wrappers: Cache::start(client.clone(), Watch::new(wrappers::resource()), read_wrapper),
            by_wrapper: workloads
                .index(|key, workload| workload.wrapper().map(|owner| key.sibling(&owner.name))),
            by_claimed_parent: workloads
                .index(|key, workload| workload.claimed_parent().map(|name| key.sibling(name))),
            flavors: Cache::start(client.clone(), of_kueue("ResourceFlavor"), |raw| {
                Ok(Some(raw.spec()?.unwrap_or_default()))
            }),
            workload_classes: Cache::start(client.clone(), of_kueue("WorkloadPriorityClass"), class),
            pod_classes: Cache::start(client.clone(), Watch::of::<PriorityClass>(), class),
            workloads,
        };
        let Self { wrappers, workloads, flavors, workload_classes, pod_classes, .. } = &caches;
        tokio::join!(
            wrappers.synced(),
            workloads.synced(),
            flavors.synced(),
            workload_classes.synced(),
            pod_classes.synced()
        );
        caches
    }

    fn wake(&self, queue: &Queue, namespaces: &Cache<StringMap>) {
        queue.follow(&self.wrappers, |change| [change.key.clone()]);
        let by_prebuilt = self
            .wrappers
            .index(|key, wrapper| prebuilt_workload(&wrapper.metadata).map(|name| key.sibling(name)));
        queue.follow(&self.workloads, move |change| {
            let owners =
                change.both().filter_map(|workload| Some(change.key.sibling(&workload.wrapper()?.name)));
            owners.chain(by_prebuilt.keys(change.key)).collect::<Vec<_>>()
        });
        let by_namespace = self.wrappers.by_namespace();
        queue.follow(namespaces, move |change| by_namespace.keys(&change.key.name().to_owned()));

        // A wrapper may be waiting for a class or a flavor to exist.
        let wrappers = self.wrappers.clone();
        let if_new =
            move |is_new: bool| is_new.then(|| wrappers.all()).into_iter().flatten().map(|(key, _)| key);
        for classes in [&self.workload_classes, &self.pod_classes] {
            let if_new = if_new.clone();
            queue.follow(classes, move |change| if_new(change.old.is_none() && !change.initial));
        }
        queue.follow(&self.flavors, move |change| if_new(change.old.is_none() && !change.initial));
    }

    fn wake_parents(&self, parents: &Queue) {
        let children = self.by_claimed_parent.clone();
        parents.follow(&self.workloads, move |change| {
            let names = change.both().flat_map(|workload| {
                [workload.claimed_parent(), workload.wrapper().map(|owner| &*owner.name)]
            });
            names
                .flatten()
                .map(|name| change.key.sibling(name))
                .filter(|key| children.has(key))
                .collect::<Vec<_>>()
        });
        let children = self.by_claimed_parent.clone();
        parents.follow(&self.wrappers, move |change| children.has(change.key).then(|| change.key.clone()));
    }

    pub fn snapshot(&self, key: &Key) -> Snapshot {
        let wrapper = self.wrappers.get(key);
        let prebuilt = wrapper
            .as_ref()
            .and_then(|wrapper| self.workloads.get(&key.sibling(prebuilt_workload(&wrapper.metadata)?)));
        Snapshot {
            workloads: self.by_wrapper.get(key).into_iter().map(|(_, workload)| workload).collect(),
            wrapper,
            prebuilt,
        }
    }
}

impl Catalog for Caches {
    fn flavor(&self, name: &str) -> Option<Arc<Flavor>> {
        self.flavors.get(&Key::new("", name))
    }

    fn workload_priority(&self, class: &str) -> Option<i32> {
        Some(self.workload_classes.get(&Key::new("", class))?.value)
    }

    fn pod_priority(&self, class: &str) -> Option<i32> {
        Some(self.pod_classes.get(&Key::new("", class))?.value)
    }

    fn default_pod_class(&self) -> Option<String> {
        let defaults = self.pod_classes.all().into_iter().filter(|(_, class)| class.global_default);
        defaults.min_by_key(|(_, class)| class.value).map(|(key, _)| key.name().to_owned())
    }
}

fn read_wrapper(raw: &Raw) -> serde_json::Result<Option<AppWrapper>> {
    let mut wrapper: AppWrapper = raw.decode()?;
    wrapper.metadata.annotations.retain(|name, _| name.contains(kueue::GROUP));
    wrapper.status.component_status.iter_mut().for_each(|entry| entry.conditions = Default::default());
    wrapper.status.attempts = Vec::new();
    Ok(Some(wrapper))
}
