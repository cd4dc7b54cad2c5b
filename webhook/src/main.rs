//! The `webhook` binary.

use oarlock_webhook::{NAME, start};

fn main() -> anyhow::Result<()> {
    Ok(oarlock_setup::run(NAME, env!("CARGO_PKG_DESCRIPTION"), start)?)
}
