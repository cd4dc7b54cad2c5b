//! The `controller-gateway` binary.

use oarlock_controller_gateway::{NAME, start};

fn main() -> anyhow::Result<()> {
    Ok(oarlock_setup::run(NAME, env!("CARGO_PKG_DESCRIPTION"), |manager, settings, _| {
        start(manager, settings);
        Ok(())
    })?)
}
