//! Objects that an operator reads but does not make, such as users' Secrets.

use std::sync::Arc;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Error, Result};
use crate::{Cache, Key, Manager, Objects, Watch};

/// Watches the metadata of a kind, and fetches an object once for each version that is asked for. The
/// content of the others never reaches this process.
///
/// [`Owners::reading`](super::Owners::reading) has it wake owners, as it does for any cache.
#[derive(Clone)]
pub struct ReadOnly {
    cache: Cache<Version>,
    objects: Objects,
    kind: String,
}

/// One version of an object, with its content once that was fetched.
pub struct Version(String, OnceCell<Option<Arc<Value>>>);

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl ReadOnly {
    /// Starts the watch. Needs the rights to get, list and watch the kind.
    pub fn new(manager: &mut Manager, watch: Watch) -> Self {
        let (resource, watch) = (watch.resource().clone(), watch.metadata_only());
        let cache =
            manager.cache(watch, |raw| Ok(Some(Version(raw.resource_version().into(), OnceCell::new()))));
        Self { cache, kind: resource.kind.clone(), objects: Objects::new(manager.client(), resource) }
    }

    /// The cache, to follow.
    pub fn cache(&self) -> &Cache<Version> {
        &self.cache
    }

    /// An object, if the watch has shown it. `key` may be a user's text.
    pub async fn get(&self, key: &Key) -> Result<Option<Arc<Value>>> {
        let Some(version) = self.cache.get(key) else { return Ok(None) };
        let fetch = || async {
            let found = self.objects.get(key).await.map_err(|error| Error::call(&self.kind, key, &error))?;
            Ok(found.map(|raw| raw.decode().map(Arc::new)).transpose()?)
        };
        version.1.get_or_try_init(fetch).await.cloned()
    }
}

/// What a Secret holds under a key.
pub fn secret_bytes(secret: &Value, key: &str) -> Option<Vec<u8>> {
    ByteString::deserialize(secret["data"].get(key)?).ok().map(|bytes| bytes.0)
}
