//! The rotator's settings, from the configuration.

use oarlock_api::{config::CertManagement, problem::Problem};
use oarlock_cert_rotator::{Lifetimes, Settings};
use oarlock_controller_runtime::Key;

use crate::Extension;

pub fn settings(config: &CertManagement, own_namespace: &str) -> Result<Settings, Problem> {
    let namespace = if config.namespace.is_empty() { own_namespace } else { &config.namespace };
    let defaults = Lifetimes::default();
    let lifetimes = Lifetimes {
        ca: config.ca_lifetime.map_or(defaults.ca, |period| period.0),
        leaf: config.certificate_lifetime.map_or(defaults.leaf, |period| period.0),
        overlap: config.overlap.map_or(defaults.overlap, |period| period.0),
    };
    lifetimes
        .check()
        .map_err(|why| Problem::new("certManagement.{caLifetime,certificateLifetime,overlap}", why))?;
    Ok(Settings {
        secret: Key::new(namespace, &config.webhook_secret_name),
        dns_names: vec![format!("{}.{namespace}.svc", config.webhook_service_name)],
        ca_name: config.certificate_name.clone(),
        ca_organization: config.certificate_org.clone(),
        mutating_configurations: vec![config.mutating_webhook_config_name.clone()],
        validating_configurations: vec![config.validating_webhook_config_name.clone()],
        optional_configurations: Extension::ALL.iter().map(Extension::configuration).collect(),
        rotate: config.rotate,
        lifetimes,
    })
}
