//! What the caller chooses.

use std::time::Duration;

use oarlock_controller_runtime::Key;
use rustls::pki_types::DnsName;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Which certificate to keep, and where.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The Secret that all replicas share.
    pub secret: Key,
    /// The names that an issued certificate gets. The first is the one that the API server dials,
    /// `<service>.<namespace>.svc`; a certificate from another issuer needs only that one.
    pub dns_names: Vec<String>,
    /// The common name of a new CA.
    pub ca_name: String,
    /// The organization of a new CA.
    pub ca_organization: String,
    /// The MutatingWebhookConfigurations that must trust the certificate.
    pub mutating_configurations: Vec<String>,
    /// The ValidatingWebhookConfigurations that must trust the certificate.
    pub validating_configurations: Vec<String>,
    /// Names under which a configuration of either kind may be installed. Each gets the bundle while it
    /// exists, and readiness waits for none.
    pub optional_configurations: Vec<String>,
    /// If false, the Secret is served and reloaded, and nothing is written.
    pub rotate: bool,
    /// How long new certificates last.
    pub lifetimes: Lifetimes,
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.dns_names.is_empty() {
            return Err("the certificate needs a DNS name".into());
        }
        match self.dns_names.iter().find(|name| DnsName::try_from(name.as_str()).is_err()) {
            Some(name) => Err(format!("{name:?} is not a DNS name")),
            None => self.lifetimes.check(),
        }
    }

    /// The name that the API server dials.
    pub(crate) fn dialled(&self) -> &str {
        self.dns_names.first().map_or("", String::as_str)
    }
}

/// The pace of rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetimes {
    /// How long a CA is valid. Ten years by default.
    pub ca: Duration,
    /// How long a serving certificate is valid. A year by default.
    pub leaf: Duration,
    /// The wait between the steps that replace a CA. It must exceed the delay of any watch plus the
    /// skew between clocks. An hour by default.
    pub overlap: Duration,
}

impl Default for Lifetimes {
    fn default() -> Self {
        Self { ca: 3650 * DAY, leaf: 365 * DAY, overlap: DAY / 24 }
    }
}

impl Lifetimes {
    /// Refuses lifetimes that leave no room for a rollover, and says why.
    pub fn check(&self) -> Result<(), String> {
        let Self { ca, leaf, overlap } = *self;
        if overlap < Duration::from_secs(1) {
            Err(format!("the overlap ({overlap:?}) must be at least 1s"))
        } else if leaf / 4 < overlap {
            Err(format!("the leaf's lifetime ({leaf:?}) must be at least four overlaps of {overlap:?}"))
        } else if ca.saturating_sub(leaf) < 2 * overlap {
            Err(format!(
                "the CA's lifetime ({ca:?}) must be at least the leaf's ({leaf:?}) plus two overlaps of {overlap:?}"
            ))
        } else if ca > 36525 * DAY {
            Err(format!("the CA's lifetime ({ca:?}) must be at most 100 years"))
        } else {
            Ok(())
        }
    }

    /// How long before its expiry a leaf is replaced. Less than the 90 days of the Go operator, which
    /// therefore renews its own first for as long as it runs.
    pub(crate) fn margin(&self) -> Duration {
        (self.leaf / 3).min(30 * DAY)
    }
}
