//! Oarlock's development commands, and the local installation that the demo and the tests share.

pub mod cargo;
pub mod demo;
pub mod image;
pub mod manifests;
pub mod stack;

use std::path::Path;

use oarlock_controller_runtime::rbac::Rights;

/// The namespace that `deploy/` installs into.
pub const NAMESPACE: &str = "appwrapper-system";

/// The image that `deploy/` runs.
pub const IMAGE: &str = concat!("oarlock:", env!("CARGO_PKG_VERSION"));

/// The name of the kubectl plugin's file.
pub const PLUGIN: &str = "kubectl-appwrapper";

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
    /// `controller-workload`
    Workload,
}

impl Binary {
    /// All of them, in the order in which they are started.
    pub const ALL: [Self; 3] = [Self::Webhook, Self::AppWrapper, Self::Workload];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook => oarlock_webhook::NAME,
            Self::AppWrapper => oarlock_controller_appwrapper::NAME,
            Self::Workload => oarlock_controller_workload::NAME,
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
            Self::Workload => oarlock_controller_workload::rights(),
        }
    }

    /// The label of the ClusterRoles through which an admin gives it rights on further kinds.
    fn aggregation_label(self) -> Option<&'static str> {
        match self {
            Self::Webhook => None,
            Self::AppWrapper => Some(oarlock_controller_appwrapper::AGGREGATION_LABEL),
            Self::Workload => Some(oarlock_controller_workload::AGGREGATION_LABEL),
        }
    }
}
