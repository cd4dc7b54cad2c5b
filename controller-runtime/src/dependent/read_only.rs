//! Objects that an operator reads but does not make, such as users' Secrets.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::{Error, Result};
use crate::{Cache, Key, Manager, Objects, Watch};

/// Watches the metadata of a kind, and fetches an object once for each version that is asked for. The
/// content of the others never reaches this process.
///
/// [`Owners::reading`](super::Owners::reading) has it wake owners, as it does for any cache.
pub struct ReadOnly<T> {
    cache: Cache<Version<T>>,
    objects: Objects,
    kind: String,
}

/// One version of an object, with its content once that was fetched.
pub struct Version<T>(String, OnceCell<Option<Arc<T>>>);

impl<T> PartialEq for Version<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Clone for ReadOnly<T> {
    fn clone(&self) -> Self {
        Self { cache: self.cache.clone(), objects: self.objects.clone(), kind: self.kind.clone() }
    }
}

impl<T: DeserializeOwned + Send + Sync + 'static> ReadOnly<T> {
    /// Starts the watch. Needs the rights to get, list and watch the kind.
    pub fn new(manager: &mut Manager, watch: Watch) -> Self {
        let (resource, watch) = (watch.resource().clone(), watch.metadata_only());
        let cache = manager.cache(watch, |raw| Ok(Some(Version(raw.resource_version().into(), OnceCell::new()))));
        Self { cache, kind: resource.kind.clone(), objects: Objects::new(manager.client(), resource) }
    }

    /// The cache, to follow.
    pub fn cache(&self) -> &Cache<Version<T>> {
        &self.cache
    }

    /// An object, if the watch has shown it. `key` may be a user's text.
    pub async fn get(&self, key: &Key) -> Result<Option<Arc<T>>> {
        let Some(version) = self.cache.get(key) else { return Ok(None) };
        let fetch = || async {
            let found = self.objects.get(key).await.map_err(|error| Error::call(&self.kind, key, &error))?;
            Ok(found.map(|raw| raw.decode().map(Arc::new)).transpose()?)
        };
        version.1.get_or_try_init(fetch).await.cloned()
    }
}
