//! The part of a webhook configuration that we read and write.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::certificate::{Certificate, Leaf};

/// A mutating or validating webhook configuration.
#[derive(PartialEq)]
pub(crate) struct Configuration {
    pub resource_version: String,
    pub entries: Vec<Entry>,
}

/// One of its webhooks.
#[derive(PartialEq, Deserialize)]
#[serde(from = "Webhook")]
pub(crate) struct Entry {
    pub name: String,
    pub bundle: Vec<u8>,
    pub cas: Vec<Certificate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: ClientConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    ca_bundle: Option<ByteString>,
}

impl From<Webhook> for Entry {
    fn from(webhook: Webhook) -> Self {
        let bundle = webhook.client_config.ca_bundle.unwrap_or_default().0;
        Self { name: webhook.name, cas: Certificate::parse_all(&bundle), bundle }
    }
}

impl Configuration {
    /// The first entry whose calls would fail on this leaf.
    pub fn distrusting(&self, leaf: &Leaf, now: Timestamp) -> Option<&Entry> {
        self.entries.iter().find(|entry| leaf.anchor(&entry.cas, now).is_none())
    }

    pub fn holds(&self, bundle: &[u8]) -> bool {
        self.entries.iter().all(|entry| entry.bundle == bundle)
    }

    /// A strategic merge patch, which goes by the entries' names. It makes us the manager of
    /// `caBundle` alone, so a server-side apply without that field leaves it be.
    pub fn patch(&self, bundle: &[u8]) -> Value {
        let client_config = json!({"caBundle": ByteString(bundle.into())});
        let webhooks: Vec<_> = self
            .entries
            .iter()
            .map(|entry| json!({"name": entry.name, "clientConfig": client_config}))
            .collect();
        json!({"metadata": {"resourceVersion": self.resource_version}, "webhooks": webhooks})
    }
}
