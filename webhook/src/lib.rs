//! Defaults and validates every kind of ours, and keeps its own certificate current.
//!
//! `review` handles HTTP and the AdmissionReview once; each kind has a module with its rules.

mod access;
mod appwrapper;
mod author;
mod certificate;
mod extension;
mod review;

use std::{sync::Arc, time::Duration};

use oarlock_api::{config::Config, problem::Problem};
use oarlock_controller_runtime::{Address, Manager, TlsServer, rbac::Rights};
use tracing::warn;

use crate::extension::Extensions;
pub use crate::extension::{Admitted, Extension};

/// The binary's name.
pub const NAME: &str = "webhook";
/// The port that it listens on by default.
pub const PORT: u16 = 9443;
/// Where AppWrappers are defaulted.
pub const MUTATE_APPWRAPPER: &str = "/mutate-workload-codeflare-dev-v1beta2-appwrapper";
/// Where AppWrappers are validated.
pub const VALIDATE_APPWRAPPER: &str = "/validate-workload-codeflare-dev-v1beta2-appwrapper";
/// Where the kinds of every [`Extension`] are defaulted.
pub const MUTATE_EXTENSION: &str = "/mutate";
/// Where they are validated.
pub const VALIDATE_EXTENSION: &str = "/validate";

/// The flags that only the webhook has.
#[derive(Clone, Debug, clap::Args)]
pub struct ServerFlags {
    /// Address of the admission endpoints
    #[arg(long, value_name = "ADDRESS", default_value_t = Address::Port(PORT))]
    pub listen_addr: Address,

    /// Seconds to go on serving after SIGTERM, while the Service drops this replica
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    pub drain: u16,
}

/// Adds the admission server and the certificate rotator to a manager.
pub fn start(manager: &mut Manager, flags: ServerFlags, config: Config) -> Result<(), Problem> {
    if config.webhooks_enabled == Some(false) {
        warn!(
            "webhooksEnabled is false, so nothing is served; the webhook configurations must be removed too"
        );
        return Ok(());
    }
    let settings = certificate::settings(&config.cert_management, manager.namespace())?;
    let certificate = oarlock_cert_rotator::start(manager, settings);
    let wrappers = Arc::new(appwrapper::Admission::new(manager, config));
    let router = review::route(MUTATE_APPWRAPPER, appwrapper::Defaulter(wrappers.clone()))
        .merge(review::route(VALIDATE_APPWRAPPER, appwrapper::Validator(wrappers)))
        .merge(review::route(MUTATE_EXTENSION, Extensions::Defaulter))
        .merge(review::route(VALIDATE_EXTENSION, Extensions::validator(manager.client())));
    manager.serve(TlsServer {
        address: flags.listen_addr,
        certificate,
        router,
        drain: Duration::from_secs(flags.drain.into()),
    });
    Ok(())
}

/// The rights that the binary needs, with the default names.
pub fn rights() -> Rights {
    let (mut rights, names) = (oarlock_setup::rights(), Config::default().cert_management);
    let optional = Extension::ALL.map(|extension| extension.configuration());
    let [mutating, validating] = [&names.mutating_webhook_config_name, &names.validating_webhook_config_name]
        .map(|own| [own].into_iter().chain(&optional).map(String::as_str).collect::<Vec<_>>());
    oarlock_cert_rotator::add_rights(&mut rights, &names.webhook_secret_name, &mutating, &validating);
    appwrapper::Queueing::add_rights(&mut rights);
    rights
}
