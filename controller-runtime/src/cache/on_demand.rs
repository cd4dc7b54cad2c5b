//! Caches for kinds that are known only at run time.

use std::collections::HashMap;

use kube::core::ApiResource;
use parking_lot::Mutex;

use super::watch::WhenAbsent;
use crate::{Cache, Watch, WatchError};

type Start<T> = Box<dyn Fn(Watch) -> Cache<T> + Send + Sync>;

/// One cache for each kind that has been asked for. A watch that cannot start, or whose kind is
/// uninstalled, ends and costs no further call until the kind is asked for again.
pub struct OnDemand<T> {
    start: Start<T>,
    caches: Mutex<HashMap<ApiResource, Cache<T>>>,
}

impl<T: PartialEq + Send + Sync + 'static> OnDemand<T> {
    /// `start` narrows the watch that it is given, starts the cache and adds its listeners.
    pub fn new(start: impl Fn(Watch) -> Cache<T> + Send + Sync + 'static) -> Self {
        Self { start: Box::new(start), caches: Mutex::default() }
    }

    /// The synced cache of a kind, or why its first list failed.
    pub async fn get(&self, resource: &ApiResource) -> Result<Cache<T>, WatchError> {
        let cache = {
            let mut caches = self.caches.lock();
            caches.get(resource).filter(|cache| is_live(cache)).cloned().unwrap_or_else(|| {
                let cache =
                    (self.start)(Watch { when_absent: WhenAbsent::End, ..Watch::new(resource.clone()) });
                caches.insert(resource.clone(), cache.clone());
                cache
            })
        };
        cache.first_list().await.map(|()| cache)
    }

    /// The cache of a kind, if it has one. Starts nothing.
    pub fn peek(&self, resource: &ApiResource) -> Option<Cache<T>> {
        self.caches.lock().get(resource).cloned()
    }
}

fn is_live<T>(cache: &Cache<T>) -> bool {
    cache.state.has_changed().is_ok()
}
