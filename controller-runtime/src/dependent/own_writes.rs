//! Tells others' changes from our own writes, whose event may arrive before their reply.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::{Cache, Change, Key, Raw, cache::Listener};

pub(super) trait Versioned: PartialEq + Send + Sync + 'static {
    fn version(&self) -> &str;
}

/// A cache whose listeners do not hear of what is written through it.
pub(super) struct OwnWrites<T> {
    pub cache: Cache<T>,
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    /// For each object that is being written, the versions that the cache has shown meanwhile.
    held: Mutex<HashMap<Key, Vec<Arc<T>>>>,
    released: Notify,
    listeners: RwLock<Vec<Listener<T>>>,
}

/// The sole right to write one object. Its changes are held back until this is dropped.
pub(super) struct Turn<'a, T: Versioned> {
    writes: &'a OwnWrites<T>,
    key: &'a Key,
    /// The version that our last write left, or `Some(None)` if that removed the object.
    left: Option<Option<String>>,
}

impl<T> Clone for OwnWrites<T> {
    fn clone(&self) -> Self {
        Self { cache: self.cache.clone(), shared: self.shared.clone() }
    }
}

impl<T: Versioned> OwnWrites<T> {
    pub fn new(cache: Cache<T>) -> Self {
        let shared = Shared { held: Mutex::default(), released: Notify::new(), listeners: RwLock::default() };
        Self { cache, shared: Arc::new(shared) }
    }

    pub fn listen(&self, listener: impl Fn(&Change<'_, T>) + Send + Sync + 'static) {
        let (listener, shared): (Listener<T>, _) = (Arc::new(listener), self.shared.clone());
        shared.listeners.write().push(listener.clone());
        self.cache.listen(move |change| {
            let held = shared.held.lock().get_mut(change.key).map(|seen| seen.extend(change.both().cloned()));
            if held.is_none() {
                listener(change);
            }
        });
    }

    pub async fn turn<'a>(&'a self, key: &'a Key) -> Turn<'a, T> {
        loop {
            let released = self.shared.released.notified();
            if let Entry::Vacant(free) = self.shared.held.lock().entry(key.clone()) {
                free.insert(Vec::new());
                return Turn { writes: self, key, left: None };
            }
            released.await;
        }
    }
}

impl<T: Versioned> Turn<'_, T> {
    pub async fn write(&mut self, call: impl Future<Output = kube::Result<Raw>>) -> kube::Result<Raw> {
        let reply = self.writes.cache.write(call).await?;
        self.left = Some(Some(reply.resource_version().to_owned()));
        Ok(reply)
    }

    pub fn removed(&mut self, uid: &str) {
        self.writes.cache.forget(self.key, uid);
        self.left = Some(None);
    }
}

impl<T: Versioned> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let Shared { held, released, listeners } = &*self.writes.shared;
        let seen = held.lock().remove(self.key).unwrap_or_default();
        released.notify_waiters();
        let now = self.writes.cache.get(self.key);
        let left = self.left.as_ref().map(Option::as_deref);
        if seen.is_empty() || left == Some(now.as_deref().map(T::version)) {
            return;
        }
        let ours = seen.iter().find(|seen| left == Some(Some(seen.version())));
        // With no write of ours among them, a first version that is also the last was a creation.
        let old = ours.or(seen.first()).filter(|old| Some(*old) != now.as_ref());
        let change = Change { key: self.key, old, new: now.as_ref(), initial: false };
        listeners.read().iter().for_each(|listener| listener(&change));
    }
}
