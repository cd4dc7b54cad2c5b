//! The `controller-workload` binary.

use clap::Parser;
use oarlock_controller_runtime::Flags;
use oarlock_controller_workload::{NAME, start};

#[derive(Parser)]
#[command(name = NAME, version, about)]
struct Cli {
    #[command(flatten)]
    flags: Flags,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (mut manager, config) = oarlock_setup::start(NAME, Cli::parse().flags).await?;
    start(&mut manager, config);
    Ok(manager.run().await?)
}
