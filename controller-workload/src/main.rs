//! The `controller-workload` binary.

use oarlock_controller_workload::{NAME, start};

fn main() -> anyhow::Result<()> {
    Ok(oarlock_setup::run(NAME, env!("CARGO_PKG_DESCRIPTION"), |manager, (), config| {
        start(manager, config);
        Ok(())
    })?)
}
