//! Watched objects, kept as projections.

mod index;
mod on_demand;
mod packed;
mod state;
mod store;
mod watch;

use std::sync::Arc;

use kube::Client;
use tokio::{sync, time::Instant};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::store::Listener;
use self::store::{Project, Store};
pub use self::{
    index::Index,
    on_demand::OnDemand,
    packed::Packed,
    state::{WatchError, WatchState},
    store::Change,
    watch::Watch,
};
use crate::{Deleted, Key, Raw};

/// The objects that a [`Watch`] selects, each reduced to a `T`. Clones share the watch, which ends
/// with the last of them.
///
/// The projection is the first predicate: an update that leaves `T` equal reaches no listener.
pub struct Cache<T> {
    /// One for each watched namespace, or one for all.
    parts: Arc<[Part<T>]>,
    state: sync::watch::Receiver<WatchState>,
}

struct Part<T> {
    store: Arc<Store<T>>,
    _task: AbortOnDropHandle<()>,
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self { parts: self.parts.clone(), state: self.state.clone() }
    }
}

impl<T: PartialEq + Send + Sync + 'static> Cache<T> {
    /// Starts the watch. `project` returns `None` for an object that is of no interest. One that it
    /// cannot decode is logged by name and left out.
    pub fn start(
        client: Client,
        watch: Watch,
        project: impl Fn(&Raw) -> serde_json::Result<Option<T>> + Send + Sync + 'static,
    ) -> Self {
        let (project, mut parts, mut states): (Project<T>, _, _) =
            (Arc::new(project), Vec::new(), Vec::new());
        for namespace in &watch.namespaces {
            let store = Arc::new(Store::new(watch.resource.kind.clone(), namespace.clone(), project.clone()));
            let (report, state) = sync::watch::channel(WatchState::default());
            let task = tokio::spawn(watch.clone().run(client.clone(), store.clone(), report));
            parts.push(Part { store, _task: AbortOnDropHandle::new(task) });
            states.push(state);
        }
        let state = if states.len() == 1 { states.remove(0) } else { WatchState::of_all(states) };
        Self { parts: parts.into(), state }
    }

    fn stores(&self) -> impl Iterator<Item = &Store<T>> {
        self.parts.iter().map(|part| &*part.store)
    }

    fn store_of(&self, key: &Key) -> Option<&Store<T>> {
        self.stores().find(|store| store.covers(key))
    }

    /// One object. A miss is no proof that it does not exist: the watch may be late.
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.store_of(key)?.get(key)
    }

    /// Every object, in no order. For look-ups on each event, use an [`Index`].
    pub fn all(&self) -> Vec<(Key, Arc<T>)> {
        self.stores().flat_map(Store::all).collect()
    }

    /// Calls `listener` for each object already there, then for each change, once the cache and its
    /// indexes show it. A listener may read any cache. It must not block, or write to a cache.
    pub fn listen(&self, listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static) {
        self.add_listener(Arc::new(listener), false);
    }

    fn add_listener(&self, listener: Listener<T>, first: bool) {
        self.stores().for_each(|store| store.listen(listener.clone(), first));
    }

    /// Looks objects up by the values that `values` gives for each.
    pub fn index<V, I>(&self, values: impl Fn(&Key, &T) -> I + Send + Sync + 'static) -> Index<V, T>
    where
        V: Ord + Clone + Send + Sync + 'static,
        I: IntoIterator<Item = V>,
    {
        let index = Index::default();
        let updated = index.clone();
        self.add_listener(Arc::new(move |change| updated.update(change, &values)), true);
        index
    }

    /// Looks objects up by their namespace.
    pub fn by_namespace(&self) -> Index<String, T> {
        self.index(|key, _| [key.namespace().to_owned()])
    }

    /// Makes a write and takes its reply in, so that the next read sees it however late the watch is.
    /// The written object must be one that the watch selects.
    pub async fn write<E>(&self, call: impl Future<Output = Result<Raw, E>>) -> Result<Raw, E> {
        let epochs: Vec<_> = self.stores().map(Store::epoch).collect();
        let reply = call.await?;
        let key = reply.key();
        if let Some((store, epoch)) = self.stores().zip(epochs).find(|(store, _)| store.covers(&key)) {
            store.written(&reply, epoch);
        }
        Ok(reply)
    }

    /// Like [`write`](Self::write), for the deletion of the object with this key and UID.
    pub async fn delete<E>(
        &self,
        key: &Key,
        uid: &str,
        call: impl Future<Output = Result<Deleted, E>>,
    ) -> Result<(), E> {
        let began = self.store_of(key).map(|store| (store, store.epoch()));
        match (call.await?, began) {
            (Deleted::Leaving(reply), Some((store, epoch))) => store.written(&reply, epoch),
            _ => self.forget(key, uid),
        }
        Ok(())
    }

    /// Drops an object that is known to be gone, ahead of the watch.
    pub fn forget(&self, key: &Key, uid: &str) {
        self.store_of(key).into_iter().for_each(|store| store.forget(key, uid));
    }

    /// Follows the health of the watch.
    pub fn state(&self) -> sync::watch::Receiver<WatchState> {
        self.state.clone()
    }

    /// Whether the kind is installed, as last known.
    pub fn is_served(&self) -> bool {
        self.state.borrow().served
    }

    /// Waits for the first complete list.
    pub async fn synced(&self) {
        // The sender ends only for a watch on demand, which is not handed out unsynced.
        let _ = self.state().wait_for(|state| state.synced).await;
    }

    /// Waits for the first list, and says why if it failed.
    pub async fn first_list(&self) -> Result<(), WatchError> {
        let _ = self.state().wait_for(|state| state.synced || state.error.is_some()).await;
        let state = self.state.borrow();
        state.error.clone().filter(|_| !state.synced).map_or(Ok(()), Err)
    }

    /// Since when the watch has worked without an outage; `None` during one.
    pub fn sighted_since(&self) -> Option<Instant> {
        let state = self.state.borrow();
        state.sighted_since.filter(|_| state.error.is_none())
    }
}
