//! The whole of a binary's `main`.

use clap::{Args, Command, FromArgMatches};
use oarlock_api::{config::Config, problem::Problem};
use oarlock_controller_runtime::{Flags, Manager};

use crate::config::{Error, connect};

/// Reads the command line, with the binary's `Own` flags among it, and the configuration. Then it has
/// `start` fill a manager, and runs that.
// One thread keeps up with an API server, with no wake-ups between threads.
#[tokio::main(flavor = "current_thread")]
pub async fn run<Own: Args>(
    name: &'static str,
    about: &'static str,
    start: impl FnOnce(&mut Manager, Own, Config) -> Result<(), Problem>,
) -> Result<(), Error> {
    let command = Flags::augment_args(Own::augment_args(Command::new(name)));
    let matches = command.version(env!("CARGO_PKG_VERSION")).about(about).long_about(None).get_matches();
    let (own, flags) = (Own::from_arg_matches(&matches), Flags::from_arg_matches(&matches));
    let (own, flags) = own.and_then(|own| Ok((own, flags?))).unwrap_or_else(|error| error.exit());
    drop(matches);
    let (mut manager, config) = connect(name, flags).await?;
    start(&mut manager, own, config).map_err(Error::Unusable)?;
    Ok(manager.run().await?)
}
