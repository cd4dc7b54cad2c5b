//! Defaults and validates AppWrappers, and keeps its own certificate current.
//!
//! `review` handles HTTP and the AdmissionReview once; each kind has a module with its rules.

mod access;
mod appwrapper;
mod certificate;
mod review;

use std::{sync::Arc, time::Duration};

use oarlock_api::{config::Config, problem::Problem};
use oarlock_controller_runtime::{Address, Manager, TlsServer, rbac::Rights};
use tracing::warn;

/// The binary's name.
pub const NAME: &str = "webhook";
/// The port that it listens on by default.
pub const PORT: u16 = 9443;
/// Where AppWrappers are defaulted.
pub const MUTATE_APPWRAPPER: &str = "/mutate-workload-codeflare-dev-v1beta2-appwrapper";
/// Where AppWrappers are validated.
pub const VALIDATE_APPWRAPPER: &str = "/validate-workload-codeflare-dev-v1beta2-appwrapper";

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
        .merge(review::route(VALIDATE_APPWRAPPER, appwrapper::Validator(wrappers)));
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
    oarlock_cert_rotator::add_rights(
        &mut rights,
        &names.webhook_secret_name,
        &[&names.mutating_webhook_config_name],
        &[&names.validating_webhook_config_name],
    );
    appwrapper::Queueing::add_rights(&mut rights);
    rights
}
