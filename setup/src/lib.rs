//! How every Oarlock binary starts, and what it learns about its installation: its configuration, and how Kueue is set up.

mod config;
mod entry;
mod kueue;

pub use config::{Error, rights};
pub use entry::run;
pub use kueue::Kueue;
