//! From apiVersion and kind to a resource.

use std::{collections::HashMap, sync::Arc};

use kube::{Client, Result, core::ApiResource};
use parking_lot::RwLock;

use crate::objects::found;

/// A kind that the API server serves.
#[derive(Debug)]
pub struct ServedKind {
    /// Where its objects are.
    pub resource: ApiResource,
    /// False for a cluster-scoped kind.
    pub namespaced: bool,
}

/// Looks kinds up one API version at a time, so that an unavailable API affects only its own kinds.
/// Only what was found is remembered: a kind installed later is seen at the next look-up.
pub struct Discovery {
    client: Client,
    by_api_version: RwLock<HashMap<String, Vec<Arc<ServedKind>>>>,
}

impl Discovery {
    /// Starts with nothing known.
    pub fn new(client: Client) -> Self {
        Self { client, by_api_version: RwLock::default() }
    }

    /// The kind, or `None` if the server does not serve it. Both arguments may be a user's text.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Option<Arc<ServedKind>>> {
        if let Some(served) = self.known(api_version, kind) {
            return Ok(Some(served));
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let listed = if api_version == "v1" {
            self.client.list_core_api_resources(version).await
        } else if is_path_segment(group) && is_path_segment(version) {
            self.client.list_api_group_resources(api_version).await
        } else {
            return Ok(None);
        };
        let Some(list) = found(listed)? else { return Ok(None) };
        let kinds = list.resources.into_iter().filter(|listed| !listed.name.contains('/')).map(|listed| {
            let resource = ApiResource {
                group: group.to_owned(),
                version: version.to_owned(),
                api_version: api_version.to_owned(),
                kind: listed.kind,
                plural: listed.name,
            };
            Arc::new(ServedKind { resource, namespaced: listed.namespaced })
        });
        self.by_api_version.write().insert(api_version.to_owned(), kinds.collect());
        Ok(self.known(api_version, kind))
    }

    /// The kind, if an earlier look-up found it. Makes no call.
    pub fn known(&self, api_version: &str, kind: &str) -> Option<Arc<ServedKind>> {
        self.by_api_version
            .read()
            .get(api_version)?
            .iter()
            .find(|served| served.resource.kind == kind)
            .cloned()
    }

    /// Drops what is known of an API version, after a call showed it to be out of date.
    pub fn forget(&self, api_version: &str) {
        self.by_api_version.write().remove(api_version);
    }
}

fn is_path_segment(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 253
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'))
}
