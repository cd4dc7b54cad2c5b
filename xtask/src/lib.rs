//! Oarlock's development commands, and the local installation that the demo and the tests share.

pub mod cargo;
pub mod demo;
pub mod image;
pub mod manifests;
pub mod stack;

use std::path::Path;

use oarlock_controller_runtime::rbac::Rights;
use oarlock_webhook::Extension;
use serde_json::Value;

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
    /// `controller-kogito`
    Kogito,
    /// `controller-gateway`
    Gateway,
    /// `controller-binding`
    Binding,
}

impl Binary {
    /// Those of the default install.
    pub const CORE: [Self; 3] = [Self::Webhook, Self::AppWrapper, Self::Workload];
    /// Those that an install has only if it asks.
    pub const OPT_IN: [Self; 3] = [Self::Kogito, Self::Gateway, Self::Binding];
    /// Both.
    pub const ALL: [Self; 6] =
        [Self::Webhook, Self::AppWrapper, Self::Workload, Self::Kogito, Self::Gateway, Self::Binding];

    /// If it is opt-in: its part in admission, whose name is that of its folder in `deploy/`, and its CRDs.
    pub fn extension(self) -> Option<(Extension, Vec<Value>)> {
        match self {
            Self::Webhook | Self::AppWrapper | Self::Workload => None,
            Self::Kogito => Some((Extension::KOGITO, oarlock_api::kogito::crds())),
            Self::Gateway => Some((Extension::GATEWAY, oarlock_api::gateway::crds())),
            Self::Binding => Some((Extension::BINDING, oarlock_api::binding::crds())),
        }
    }

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Webhook => oarlock_webhook::NAME,
            Self::AppWrapper => oarlock_controller_appwrapper::NAME,
            Self::Workload => oarlock_controller_workload::NAME,
            Self::Kogito => oarlock_controller_kogito::NAME,
            Self::Gateway => oarlock_controller_gateway::NAME,
            Self::Binding => oarlock_controller_binding::NAME,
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
            Self::Kogito => oarlock_controller_kogito::rights(),
            Self::Gateway => oarlock_controller_gateway::rights(),
            Self::Binding => oarlock_controller_binding::rights(),
        }
    }

    /// The label of the ClusterRoles through which an admin gives it rights on further kinds.
    fn aggregation_label(self) -> Option<&'static str> {
        match self {
            Self::Webhook | Self::Kogito | Self::Gateway | Self::Binding => None,
            Self::AppWrapper => Some(oarlock_controller_appwrapper::AGGREGATION_LABEL),
            Self::Workload => Some(oarlock_controller_workload::AGGREGATION_LABEL),
        }
    }
}
