//! A wrapper's Workload.

use kube::{Client, core::ApiResource};
use oarlock_api::{
    condition::Conditions,
    kueue::{self, prebuilt_workload},
    metadata::Metadata,
};
use oarlock_controller_runtime::{Cache, Index, Key, Watch};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Spec {
    pub active: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub conditions: Conditions,
    pub admission_checks: Vec<Check>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Check {
    pub name: String,
    pub state: String,
    pub message: String,
}

/// What Kueue has for one wrapper.
#[derive(Clone, Debug, PartialEq)]
pub enum Queueing {
    NoKueue,
    Unreadable(String),
    NoWorkload,
    Workload(Box<Workload>),
}

pub struct Workloads {
    pub cache: Cache<Workload>,
    pub resource: ApiResource,
    by_wrapper: Index<String, Workload>,
}

impl Workload {
    pub fn wrapper(&self) -> Option<Key> {
        let owner = self.metadata.controlling_wrapper()?;
        Some(Key::new(&self.metadata.namespace, &owner.name))
    }
}

impl Workloads {
    /// Watches those of one wrapper, or else all in `namespace`, which is empty for every namespace.
    pub async fn start(client: &Client, namespace: &str, of: Option<&Metadata>) -> Result<Self, Queueing> {
        for resource in [kueue::resource("Workload"), kueue::older_resource("Workload")] {
            let all = Watch::new(resource.clone()).within(namespace);
            let watch = match of.map(|wrapper| (prebuilt_workload(wrapper), wrapper)) {
                Some((Some(name), _)) => all.only(&Key::new(namespace, name)),
                Some((None, wrapper)) => all.labels(&kueue::workload_selector(wrapper)),
                None => all,
            };
            let cache: Cache<Workload> = Cache::start(client.clone(), watch, |raw| raw.decode().map(Some));
            match cache.first_list().await {
                Ok(()) => {
                    let by_wrapper =
                        cache.index(|_, held| held.metadata.controller().map(|owner| owner.uid.clone()));
                    return Ok(Self { cache, resource, by_wrapper });
                }
                Err(error) if error.code == Some(404) => {}
                Err(error) => return Err(Queueing::Unreadable(error.message)),
            }
        }
        Err(Queueing::NoKueue)
    }

    pub fn of(&self, wrapper: &Metadata) -> Queueing {
        let mut owned = self.by_wrapper.get(&wrapper.uid).into_iter().map(|(_, workload)| workload);
        let current = owned.find(|workload| !workload.metadata.is_deleting());
        current
            .map_or(Queueing::NoWorkload, |workload| Queueing::Workload(Box::new(Workload::clone(&workload))))
    }
}
