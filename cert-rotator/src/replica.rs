//! One replica's caches, and the certificate that it hands to rustls.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::Secret,
};
use kube::core::ApiResource;
use oarlock_controller_runtime::{Cache, Key, Manager, Raw, Watch, metrics};
use parking_lot::Mutex;
use prometheus::IntGaugeVec;
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use serde::Deserialize;
use tracing::info;

use crate::{
    Settings,
    configuration::{Configuration, Entry},
    secret::Stored,
    serving::{Served, View, choose},
};

static EXPIRY: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "When the certificate that this replica serves expires, and when its CA does.";
    metrics::gauges("oarlock_certificate_expiration_timestamp_seconds", help, &["certificate"])
});

pub(crate) struct Replica {
    pub settings: Settings,
    pub secret: Cache<Stored>,
    /// In the order of [`View::configurations`].
    pub targets: Vec<Target>,
    served: Mutex<Option<Served>>,
}

/// A webhook configuration. Each has its own watch, so that a role can name it.
pub(crate) struct Target {
    pub resource: ApiResource,
    pub key: Key,
    pub cache: Cache<Configuration>,
}

impl Replica {
    pub fn new(manager: &mut Manager, settings: Settings) -> Self {
        let secret = manager.cache(Watch::of::<Secret>().only(&settings.secret), |raw| {
            Ok(Some(Stored::parse(raw.resource_version(), &raw.decode::<Secret>()?.data.unwrap_or_default())))
        });
        let mut targets = Vec::new();
        for (watch, names) in [
            (Watch::of::<MutatingWebhookConfiguration>(), &settings.mutating_configurations),
            (Watch::of::<ValidatingWebhookConfiguration>(), &settings.validating_configurations),
            (Watch::of::<MutatingWebhookConfiguration>(), &settings.optional_configurations),
            (Watch::of::<ValidatingWebhookConfiguration>(), &settings.optional_configurations),
        ] {
            for key in names.iter().map(|name| Key::new("", name)) {
                let cache = manager.cache(watch.clone().only(&key), configuration);
                targets.push(Target { resource: watch.resource().clone(), key, cache });
            }
        }
        Self { settings, secret, targets, served: Mutex::default() }
    }

    /// Reads the caches and brings the served certificate up to date with them.
    pub fn observe(&self) -> (View, Option<Served>, Timestamp) {
        // Held from before the reads, so that an older view cannot overtake a newer one.
        let mut served = self.served.lock();
        let configurations = self.targets.iter().map(|target| target.cache.get(&target.key)).collect();
        let view =
            View { configurations, secret: self.secret.get(&self.settings.secret).unwrap_or_default() };
        let now = Timestamp::now();
        let chosen = choose(&self.settings, &view, served.as_ref(), now);
        if let Some(Served { leaf, ca }) = &chosen {
            let certificate = &leaf.certificate;
            if served.as_ref().is_none_or(|last| last.leaf.certificate != *certificate) {
                info!(sha256 = certificate.fingerprint(), expires = %certificate.not_after, "serving a certificate");
            }
            EXPIRY.with_label_values(&["serving"]).set(certificate.not_after.as_second());
            if let Some(ca) = ca {
                EXPIRY.with_label_values(&["ca"]).set(ca.not_after.as_second());
            }
        }
        served.clone_from(&chosen);
        (view, chosen, now)
    }
}

fn configuration(raw: &Raw) -> serde_json::Result<Option<Configuration>> {
    #[derive(Deserialize)]
    struct Object {
        webhooks: Option<Vec<Entry>>,
    }
    let entries = raw.decode::<Object>()?.webhooks.unwrap_or_default();
    Ok(Some(Configuration { resource_version: raw.resource_version().to_owned(), entries }))
}

impl ResolvesServerCert for Replica {
    fn resolve(&self, _hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.served.lock().as_ref().map(|served| served.leaf.certified.clone())
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the certificate in Secret {}", self.settings.secret)
    }
}
