//! The whole of a binary's `main`.

use clap::{Args, Command, FromArgMatches};
use oarlock_api::{config::Config, problem::Problem};
use oarlock_controller_runtime::{Flags, Manager};

use crate::config::{Error, connect};

type Start<'a> = Box<dyn FnOnce(&mut Manager, Config) -> Result<(), Problem> + 'a>;

/// Reads the command line, with the binary's `Own` flags among it, and the configuration. Then it has
/// `start` fill a manager, and runs that.
pub fn run<Own: Args>(
    name: &'static str,
    about: &'static str,
    start: impl FnOnce(&mut Manager, Own, Config) -> Result<(), Problem>,
) -> Result<(), Error> {
    let (own, flags) = {
        let command = Flags::augment_args(Own::augment_args(Command::new(name)));
        let matches = command.version(env!("CARGO_PKG_VERSION")).about(about).long_about(None).get_matches();
        let both =
            Own::from_arg_matches(&matches).and_then(|own| Ok((own, Flags::from_arg_matches(&matches)?)));
        both.unwrap_or_else(|error| error.exit())
    };
    serve(name, flags, Box::new(|manager, config| start(manager, own, config)))
}

/// Not generic, so that it is compiled here, for size, and not in a binary that is compiled for speed.
// One thread keeps up with an API server, with no wake-ups between threads.
#[tokio::main(flavor = "current_thread")]
async fn serve(name: &str, flags: Flags, start: Start<'_>) -> Result<(), Error> {
    let (mut manager, config) = connect(name, flags).await?;
    start(&mut manager, config).map_err(Error::Unusable)?;
    Ok(manager.run().await?)
}
