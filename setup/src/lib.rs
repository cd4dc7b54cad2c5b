//! What every Oarlock binary learns about its installation before it starts its own work.

mod config;

pub use config::{Error, rights, start};
