//! What every Oarlock binary learns about its installation: its configuration, and how Kueue is set up.

mod config;
mod kueue;

pub use config::{Error, rights, start};
pub use kueue::Kueue;
