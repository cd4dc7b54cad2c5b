//! The `controller-kogito` binary.

use oarlock_controller_kogito::{NAME, start};

fn main() -> anyhow::Result<()> {
    Ok(oarlock_setup::run(NAME, env!("CARGO_PKG_DESCRIPTION"), |manager, settings, _| {
        start(manager, settings);
        Ok(())
    })?)
}
