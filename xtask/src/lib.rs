//! Oarlock's development commands, and the local installation that the demo and the tests share.

pub mod cargo;
pub mod demo;
pub mod manifests;
pub mod stack;

use std::path::Path;

use oarlock_controller_runtime::rbac::Rights;

/// The namespace that `deploy/` installs into.
pub const NAMESPACE: &str = "appwrapper-system";

/// The checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// A program that `deploy/` runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    /// `webhook`
    Webhook,
    /// `controller-appwrapper`
    AppWrapper,
}

impl Binary {
    /// All of them, in the order in which they are started.
    pub const ALL: [Self; 2] = [Self::Webhook, Self::AppWrapper];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook => oarlock_webhook::NAME,
            Self::AppWrapper => oarlock_controller_appwrapper::NAME,
        }
    }

    /// The name of its Deployment, ServiceAccount and roles.
    pub fn object_name(self) -> String {
        format!("oarlock-{}", self.name())
    }

    fn rights(self) -> Rights {
        match self {
            Self::Webhook => oarlock_webhook::rights(),
            Self::AppWrapper => oarlock_controller_appwrapper::rights(),
        }
    }
}
