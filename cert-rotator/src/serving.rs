//! Which certificate a replica serves, and whether that makes it ready. No I/O.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    Settings,
    certificate::{Certificate, Leaf},
    configuration::Configuration,
    secret::Stored,
};

/// What one replica sees of the cluster. Any part may be out of date.
#[derive(Clone)]
pub(crate) struct View {
    pub secret: Arc<Stored>,
    /// The mutating ones of the settings, the validating ones, then the optional ones; `None` if missing.
    pub configurations: Vec<Option<Arc<Configuration>>>,
}

impl View {
    /// The configurations that exist. A missing one makes no calls, so it holds nothing up.
    pub fn present(&self) -> impl Iterator<Item = &Configuration> {
        self.configurations.iter().flatten().map(Arc::as_ref)
    }

    /// Every CA in any bundle, with repeats.
    pub fn published(&self) -> impl Iterator<Item = &Certificate> {
        self.present().flat_map(|configuration| &configuration.entries).flat_map(|entry| &entry.cas)
    }
}

/// A leaf in use, with the CA to publish for it if Secret and bundles are lost together.
#[derive(Clone)]
pub(crate) struct Served {
    pub leaf: Arc<Leaf>,
    pub ca: Option<Certificate>,
}

/// The Secret's leaf if it is trusted or there is nothing better, else the last one.
pub(crate) fn choose(
    settings: &Settings,
    view: &View,
    last: Option<&Served>,
    now: Timestamp,
) -> Option<Served> {
    let fit = |leaf: &Leaf| leaf.certificate.valid_at(now) && leaf.covers(settings.dialled());
    let trusted = |leaf: &Leaf| view.present().all(|found| found.distrusting(leaf, now).is_none());
    let leaf = match (&view.secret.leaf, last) {
        (Some(offered), Some(last)) if !fit(&last.leaf) || fit(offered) && trusted(offered) => offered,
        (_, Some(last)) => &last.leaf,
        (offered, None) => offered.as_ref()?,
    };
    let remembered = last.and_then(|last| last.ca.as_ref());
    let cas = remembered.into_iter().chain(view.published()).chain(&view.secret.cas);
    Some(Served { leaf: leaf.clone(), ca: leaf.anchor(cas, now).cloned() })
}

/// Fails, with the reason, unless every webhook entry would accept what is served.
pub(crate) fn ready(
    settings: &Settings,
    view: &View,
    served: Option<&Served>,
    now: Timestamp,
) -> Result<(), String> {
    let Served { leaf, .. } =
        served.ok_or_else(|| format!("Secret {} holds no certificate with its key", settings.secret))?;
    let Certificate { not_before, not_after, .. } = leaf.certificate;
    if !leaf.certificate.valid_at(now) {
        return Err(format!("the certificate is valid only from {not_before} to {not_after}"));
    }
    if !leaf.covers(settings.dialled()) {
        return Err(format!("the certificate is not for {}", settings.dialled()));
    }
    let mutating = settings.mutating_configurations.iter().map(|name| ("Mutating", name));
    let validating = settings.validating_configurations.iter().map(|name| ("Validating", name));
    for ((kind, name), found) in mutating.chain(validating).zip(&view.configurations) {
        let found =
            found.as_ref().ok_or_else(|| format!("{kind}WebhookConfiguration {name} does not exist"))?;
        if let Some(entry) = found.distrusting(leaf, now) {
            return Err(format!(
                "the caBundle of {} in {kind}WebhookConfiguration {name} does not trust the certificate",
                entry.name
            ));
        }
    }
    Ok(())
}
