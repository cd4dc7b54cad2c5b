//! What to watch, and the task that keeps a store current.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Resource,
    core::ApiResource,
    runtime::watcher::{self, Event},
};
use tokio::{
    sync::{Notify, watch::Sender},
    time::{Instant, sleep},
};
use tracing::{debug, warn};

use super::store::Store;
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
    pub(super) namespace: Option<String>,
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

/// How a watch is doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchState {
    /// The first list is complete, or showed that an optional kind is not installed.
    pub synced: bool,
    /// The kind was served when that was last known.
    pub served: bool,
    /// Why the cache is not being kept current, if it is not.
    pub error: Option<WatchError>,
    pub(super) sighted_since: Option<Instant>,
}

/// Why a list or watch failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct WatchError {
    /// The HTTP status, if the API server answered. 404 means that the kind is not served.
    pub code: Option<u16>,
    /// The cause, for a person.
    pub message: String,
}

impl Watch {
    /// Every object of a kind known at run time.
    pub fn new(resource: ApiResource) -> Self {
        let config = watcher::Config::default().page_size(PAGE_SIZE);
        Self { resource, namespace: None, config, metadata_only: false, when_absent: WhenAbsent::Retry }
    }

    /// Every object of kind `K`.
    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new(ApiResource::erase::<K>(&()))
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
        Self { namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()), ..self }
    }

    /// Only one object. A role may limit `list` and `watch` to its name.
    pub fn only(self, key: &Key) -> Self {
        let name = key.name().replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Self { config: self.config.fields(&format!("metadata.name={name}")), ..self }.within(key.namespace())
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
        let mut events =
            if self.metadata_only { self.events::<true>(client) } else { self.events::<false>(client) };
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
    ) -> BoxStream<'static, watcher::Result<Event<Raw>>> {
        let api: Api<Wire<METADATA_ONLY>> = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource),
            None => Api::all_with(client.clone(), &self.resource),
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
