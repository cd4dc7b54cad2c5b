//! Watches on wrappers, their Workloads and their pods.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1;
use kube::Client;
use oarlock_api::{
    metadata::Metadata,
    workload::{self, AppWrapper, label},
};
use oarlock_controller_runtime::{Cache, Key, Watch};
use tokio::sync::mpsc;

use super::{
    pod::Pod,
    workload::{Queueing, Workloads},
};
use crate::output::{note, plain};

/// Changes this close together are shown as one.
const SETTLING: Duration = Duration::from_millis(100);

pub struct View {
    /// Without their components.
    pub wrappers: Cache<AppWrapper>,
    pub workloads: Result<Workloads, Queueing>,
    changed: mpsc::UnboundedSender<Key>,
    changes: mpsc::UnboundedReceiver<Key>,
}

impl View {
    /// Every wrapper in a namespace or, if that is empty, in all.
    pub async fn of_all(client: &Client, namespace: &str) -> Result<Self> {
        let watch = Watch::new(workload::resource()).within(namespace);
        let (wrappers, workloads) =
            tokio::join!(wrappers(client, watch), Workloads::start(client, namespace, None));
        Ok(Self::new(wrappers?, workloads))
    }

    /// One wrapper, which must exist, and how it is now.
    pub async fn of_one(client: &Client, name: &str) -> Result<(Self, Arc<AppWrapper>)> {
        let key = Key::new(client.default_namespace(), name);
        let wrappers = wrappers(client, Watch::new(workload::resource()).only(&key)).await?;
        let wrapper = wrappers.get(&key);
        let wrapper = wrapper
            .with_context(|| format!("AppWrapper {name} not found in namespace {}", key.namespace()))?;
        let workloads = Workloads::start(client, key.namespace(), Some(&wrapper.metadata)).await;
        Ok((Self::new(wrappers, workloads), wrapper))
    }

    fn new(wrappers: Cache<AppWrapper>, workloads: Result<Workloads, Queueing>) -> Self {
        let (changed, changes) = mpsc::unbounded_channel();
        let view = Self { wrappers, workloads, changed, changes };
        view.follow(&view.wrappers, |key, _| Some(key.clone()));
        if let Ok(workloads) = &view.workloads {
            view.follow(&workloads.cache, |_, workload| workload.wrapper());
        }
        view
    }

    fn follow<T: PartialEq + Send + Sync + 'static>(
        &self,
        cache: &Cache<T>,
        wrapper_of: impl Fn(&Key, &T) -> Option<Key> + Send + Sync + 'static,
    ) {
        let changed = self.changed.clone();
        cache.listen(move |change| {
            let wrappers = change.both().filter_map(|object| wrapper_of(change.key, object));
            wrappers.for_each(|key| drop(changed.send(key)));
        });
    }

    /// Starts watching a wrapper's pods. A change to one then counts as a change to the wrapper.
    pub async fn pods(&self, client: &Client, wrapper: &Metadata) -> Result<Cache<Pod>> {
        let (owner, key) = (wrapper.clone(), Key::new(&wrapper.namespace, &wrapper.name));
        let watch = Watch::of::<v1::Pod>().within(key.namespace()).labels(&format!(
            "{}={}",
            label::WRAPPER,
            key.name()
        ));
        let pods = Cache::start(client.clone(), watch, move |raw| Ok(Pod::of(&owner, raw.decode()?)));
        pods.first_list().await.context("cannot list its pods")?;
        self.follow(&pods, move |_, _| Some(key.clone()));
        Ok(pods)
    }

    /// The latest version of a wrapper, unless it is gone.
    pub fn latest(&self, wrapper: &AppWrapper) -> Option<Arc<AppWrapper>> {
        let Metadata { namespace, name, uid, .. } = &wrapper.metadata;
        self.wrappers.get(&Key::new(namespace, name)).filter(|latest| latest.metadata.uid == *uid)
    }

    pub fn queueing(&self, wrapper: &AppWrapper) -> Queueing {
        self.workloads.as_ref().map_or_else(Clone::clone, |workloads| workloads.of(&wrapper.metadata))
    }

    /// Waits until some wrappers have changed, and says which. At first that is all of them.
    pub async fn changes(&mut self) -> BTreeSet<Key> {
        while self.changes.is_empty() {
            if let Some(key) = self.changes.recv().await {
                // Put back, so that a caller which gives up meanwhile loses nothing.
                let _ = self.changed.send(key);
                tokio::time::sleep(SETTLING).await;
            }
        }
        std::iter::from_fn(|| self.changes.try_recv().ok()).collect()
    }

    /// From now on, says when what is shown may be out of date.
    pub fn report_outages(&self) {
        let mut state = self.wrappers.state();
        state.mark_changed();
        tokio::spawn(async move {
            let mut reported = None;
            while state.changed().await.is_ok() {
                let error = state.borrow_and_update().error.clone().filter(|error| error.code != Some(410));
                if let Some(error) = error.filter(|error| reported.as_ref() != Some(error)) {
                    note(format_args!(
                        "warning: cannot watch, and will keep trying: {}",
                        plain(&error.message)
                    ));
                    reported = Some(error);
                }
            }
        });
    }
}

async fn wrappers(client: &Client, watch: Watch) -> Result<Cache<AppWrapper>> {
    let wrappers = Cache::start(client.clone(), watch, |raw| {
        let mut object: AppWrapper = raw.decode()?;
        object.spec.components = Vec::new();
        Ok(Some(object))
    });
    match wrappers.first_list().await {
        Err(error) if error.code == Some(404) => {
            anyhow::bail!("this cluster has no AppWrappers; is Oarlock installed?")
        }
        listed => listed.map(|()| wrappers).context("cannot list AppWrappers"),
    }
}
