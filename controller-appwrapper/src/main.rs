//! The `controller-appwrapper` binary.

use oarlock_controller_appwrapper::{NAME, start};

fn main() -> anyhow::Result<()> {
    Ok(oarlock_setup::run(NAME, env!("CARGO_PKG_DESCRIPTION"), |manager, (), config| {
        start(manager, config.appwrapper);
        Ok(())
    })?)
}
