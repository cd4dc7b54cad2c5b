//! What to watch, and the task that keeps a store current.

use std::{any::TypeId, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Resource,
    core::{ApiResource, ClusterResourceScope, GroupVersionKind},
    runtime::watcher::{self, Event},
};
use tokio::{
    sync::{Notify, watch::Sender},
    time::{Instant, sleep},
};
use tracing::{debug, warn};

use super::{WatchError, WatchState, store::Store};
use crate::{Backoff, Cache, Key, Raw, describe, raw::Wire, status_code};

/// kube holds three copies of a page while it decodes it.
const PAGE_SIZE: u32 = 200;
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };
/// A watch that lasted this long was sound: its end starts the backoff anew.
const SOUND: Duration = Duration::from_secs(2);
/// A shorter gap, such as a routine relist, is not an outage.
const OUTAGE: Duration = Duration::from_secs(1);
/// A kind is served a moment after its CRD changes, so an absent one is tried a few more times.
const TRIES_AFTER_CRD_CHANGE: u32 = 7;

/// Selects the objects of a [`Cache`].
#[derive(Clone, Debug)]
pub struct Watch {
    pub(super) resource: ApiResource,
    pub(crate) namespaced: bool,
    /// Never empty. "" stands for all of them.
    pub(crate) namespaces: Vec<String>,
    pub(super) config: watcher::Config,
    pub(super) metadata_only: bool,
    pub(super) when_absent: WhenAbsent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WhenAbsent {
    Retry,
    AwaitCrd,
    End,
}

impl Watch {
    /// Every object of a kind known at run time.
    pub fn new(resource: ApiResource) -> Self {
        Self {
            resource,
            namespaced: true,
            namespaces: vec![String::new()],
            config: watcher::Config::default().page_size(PAGE_SIZE),
            metadata_only: false,
            when_absent: WhenAbsent::Retry,
        }
    }

    /// Every object of a kind for which there is no type.
    pub fn kind(api_version: &str, kind: &str, plural: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self::new(ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural))
    }

    /// Every object of kind `K`.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        let namespaced = TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>();
        Self { namespaced, ..Self::new(ApiResource::erase::<K>(&())) }
    }

    /// Tells [dependents](crate::dependent) that a kind with no type has no namespace.
    pub fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    /// The kind that is watched.
    pub fn resource(&self) -> &ApiResource {
        &self.resource
    }

    /// Only the objects that match a label selector.
    pub fn labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    /// Only the objects in one namespace.
    pub fn within(self, namespace: &str) -> Self {
        Self { namespaces: vec![namespace.to_owned()], ..self }
    }

    /// Only the objects in these namespaces, with a watch for each; with none, those in any.
    pub fn within_each(self, namespaces: &[String]) -> Self {
        let mut namespaces = namespaces.to_vec();
        if namespaces.is_empty() || namespaces.iter().any(String::is_empty) {
            return self.within("");
        }
        namespaces.sort();
        namespaces.dedup();
        Self { namespaces, ..self }
    }

    /// Only the objects of one name.
    pub fn named(self, name: &str) -> Self {
        let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Self { config: self.config.fields(&format!("metadata.name={name}")), ..self }
    }

    /// Only one object. A role may limit `list` and `watch` to its name.
    pub fn only(self, key: &Key) -> Self {
        self.named(key.name()).within(key.namespace())
    }

    pub(crate) fn has_selector(&self) -> bool {
        self.config.label_selector.is_some() || self.config.field_selector.is_some()
    }

    /// Has the server send nothing but `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// For a custom kind that may not be installed: the cache is then synced and empty, and fills
    /// when the kind arrives. Needs the right to list and watch its CustomResourceDefinition.
    pub fn optional(self) -> Self {
        Self { when_absent: WhenAbsent::AwaitCrd, ..self }
    }

    /// Every error leads to a new list. That is the one step which recovers from all of them, a
    /// restored etcd included, and its end tells us that the cache is current again.
    pub(super) async fn run<T: PartialEq>(
        self,
        client: Client,
        store: Arc<Store<T>>,
        report: Sender<WatchState>,
    ) {
        let (mut failures, mut lost_at, mut crd) = (0, None, None);
        loop {
            let started = Instant::now();
            let error = self.follow(&client, &store, &report, &mut lost_at).await;
            lost_at.get_or_insert_with(Instant::now);
            failures = if started.elapsed() > SOUND && error.code != Some(404) { 1 } else { failures + 1 };
            let absent = error.code == Some(404) && self.when_absent != WhenAbsent::Retry;
            if absent {
                store.begin_list();
                store.end_list();
            }
            let kind = &self.resource.kind;
            if absent || error.code == Some(410) || report.borrow().error.as_ref() == Some(&error) {
                debug!(kind, ?error.message, "watch ended");
            } else {
                warn!(kind, ?error.message, "watch failed");
            }
            let awaits_crd = absent && self.when_absent == WhenAbsent::AwaitCrd;
            report.send_modify(|state| {
                state.synced |= awaits_crd;
                state.served &= !absent;
                state.error = Some(error);
            });
            if self.when_absent == WhenAbsent::End && (absent || !report.borrow().synced) {
                return;
            }
            if awaits_crd {
                let (_, changed) = crd.get_or_insert_with(|| self.watch_crd(&client));
                tokio::select! {
                    () = changed.notified() => failures = 0,
                    () = sleep(BACKOFF.delay(failures)), if failures <= TRIES_AFTER_CRD_CHANGE => {}
                }
            } else {
                sleep(BACKOFF.delay(failures)).await;
            }
        }
    }

    /// Lists, then watches until something fails.
    async fn follow<T: PartialEq>(
        &self,
        client: &Client,
        store: &Store<T>,
        report: &Sender<WatchState>,
        lost_at: &mut Option<Instant>,
    ) -> WatchError {
        let mut events = if self.metadata_only {
            self.events::<true>(client, store.namespace())
        } else {
            self.events::<false>(client, store.namespace())
        };
        loop {
            match events.next().await.unwrap_or(Err(watcher::Error::NoResourceVersion)) {
                Ok(Event::Init) => store.begin_list(),
                Ok(Event::InitApply(object)) => store.listed(&object),
                Ok(Event::InitDone) => {
                    store.end_list();
                    let outage = lost_at.take().is_some_and(|lost_at| lost_at.elapsed() > OUTAGE);
                    let since =
                        report.borrow().sighted_since.filter(|_| !outage).unwrap_or_else(Instant::now);
                    report.send_replace(WatchState {
                        synced: true,
                        served: true,
                        error: None,
                        sighted_since: Some(since),
                    });
                }
                Ok(Event::Apply(object)) => store.applied(&object),
                Ok(Event::Delete(object)) => store.deleted(&object),
                Err(error) => return error.into(),
            }
        }
    }

    fn events<const METADATA_ONLY: bool>(
        &self,
        client: &Client,
        namespace: &str,
    ) -> BoxStream<'static, watcher::Result<Event<Raw>>> {
        let api: Api<Wire<METADATA_ONLY>> = match namespace {
            "" => Api::all_with(client.clone(), &self.resource),
            _ => Api::namespaced_with(client.clone(), namespace, &self.resource),
        };
        let unwrapped = watcher::watcher(api, self.config.clone()).map_ok(|event| match event {
            Event::Init => Event::Init,
            Event::InitApply(object) => Event::InitApply(object.0),
            Event::InitDone => Event::InitDone,
            Event::Apply(object) => Event::Apply(object.0),
            Event::Delete(object) => Event::Delete(object.0),
        });
        unwrapped.boxed()
    }

    fn watch_crd(&self, client: &Client) -> (Cache<String>, Arc<Notify>) {
        let key = Key::new("", &format!("{}.{}", self.resource.plural, self.resource.group));
        let watch = Self::of::<CustomResourceDefinition>().only(&key).metadata_only();
        let versions = Cache::start(client.clone(), watch, |crd| Ok(Some(crd.resource_version().to_owned())));
        let changed = Arc::new(Notify::new());
        let notified = changed.clone();
        versions.listen(move |_| notified.notify_one());
        (versions, changed)
    }
}

impl From<watcher::Error> for WatchError {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                Self { code: status_code(&error), message: describe(&error) }
            }
            WatchError(status) => Self { code: Some(status.code), message: status.message },
            NoResourceVersion => Self { code: None, message: error.to_string() },
        }
    }
}
