//! The `webhook` binary.

use clap::Parser;
use oarlock_controller_runtime::Flags;
use oarlock_webhook::{NAME, ServerFlags, start};

#[derive(Parser)]
#[command(name = NAME, version, about)]
struct Cli {
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    flags: Flags,
}

// One thread answers more requests than an API server can send, with no wake-ups between threads.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let (mut manager, config) = oarlock_setup::start(NAME, cli.flags).await?;
    start(&mut manager, cli.server, config)?;
    Ok(manager.run().await?)
}
