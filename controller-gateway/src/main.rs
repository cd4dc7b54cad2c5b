//! The `controller-gateway` binary.

use clap::Parser;
use oarlock_controller_gateway::{NAME, Settings, start};
use oarlock_controller_runtime::Flags;

#[derive(Parser)]
#[command(name = NAME, version, about)]
struct Cli {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    flags: Flags,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Cli { settings, flags } = Cli::parse();
    let (mut manager, _) = oarlock_setup::start(NAME, flags).await?;
    start(&mut manager, settings);
    Ok(manager.run().await?)
}
