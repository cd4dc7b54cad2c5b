//! Watched objects, kept as projections.

mod index;
mod on_demand;
mod packed;
mod store;
mod watch;

use std::sync::Arc;

use kube::Client;
use tokio::{sync, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use self::store::Store;
pub use self::{
    index::Index,
    on_demand::OnDemand,
    packed::Packed,
    store::Change,
    watch::{Watch, WatchError, WatchState},
};
use crate::{Deleted, Key, Raw};

/// The objects that a [`Watch`] selects, each reduced to a `T`. Clones share the watch, which ends
/// with the last of them.
///
/// The projection is the first predicate: an update that leaves `T` equal reaches no listener.
pub struct Cache<T> {
    store: Arc<Store<T>>,
    state: sync::watch::Receiver<WatchState>,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self { store: self.store.clone(), state: self.state.clone(), _task: self._task.clone() }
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
        let store = Arc::new(Store::new(watch.resource.kind.clone(), Box::new(project)));
        let (report, state) = sync::watch::channel(WatchState::default());
        let task = tokio::spawn(watch.run(client, store.clone(), report));
        Self { store, state, _task: Arc::new(AbortOnDropHandle::new(task)) }
    }

    /// One object. A miss is no proof that it does not exist: the watch may be late.
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.store.get(key)
    }

    /// Every object, in no order. For look-ups on each event, use an [`Index`].
    pub fn all(&self) -> Vec<(Key, Arc<T>)> {
        self.store.all()
    }

    /// Calls `listener` for each object already there, then for each change, once the cache and its
    /// indexes show it. A listener may read any cache. It must not block, or write to a cache.
    pub fn listen(&self, listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static) {
        self.store.listen(Box::new(listener), false);
    }

    /// Looks objects up by the values that `values` gives for each.
    pub fn index<V, I>(&self, values: impl Fn(&Key, &T) -> I + Send + Sync + 'static) -> Index<V, T>
    where
        V: Ord + Clone + Send + Sync + 'static,
        I: IntoIterator<Item = V>,
    {
        let index = Index::default();
        let updated = index.clone();
        self.store.listen(Box::new(move |change| updated.update(change, &values)), true);
        index
    }

    /// Makes a write and takes its reply in, so that the next read sees it however late the watch is.
    /// The written object must be one that the watch selects.
    pub async fn write<E>(&self, call: impl Future<Output = Result<Raw, E>>) -> Result<Raw, E> {
        let epoch = self.store.epoch();
        call.await.inspect(|reply| self.store.written(reply, epoch))
    }

    /// Like [`write`](Self::write), for the deletion of the object with this key and UID.
    pub async fn delete<E>(
        &self,
        key: &Key,
        uid: &str,
        call: impl Future<Output = Result<Deleted, E>>,
    ) -> Result<(), E> {
        let epoch = self.store.epoch();
        match call.await? {
            Deleted::Leaving(reply) => self.store.written(&reply, epoch),
            Deleted::Gone => self.forget(key, uid),
        }
        Ok(())
    }

    /// Drops an object that is known to be gone, ahead of the watch.
    pub fn forget(&self, key: &Key, uid: &str) {
        self.store.forget(key, uid);
    }

    /// Follows the health of the watch.
    pub fn state(&self) -> sync::watch::Receiver<WatchState> {
        self.state.clone()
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
