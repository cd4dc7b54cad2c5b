//! Runs Kong proxies, and the ingress controllers that configure them.
//!
//! ```text
//! DataPlane ──▶ CA ─┬▶ admin certificate, two Services, Deployment
//!     ▲             │
//! ControlPlane ─────┴▶ client certificate, account and roles, its own webhook, Deployment
//! ```
//!
//! Each has a `desired` module that describes its objects, and a reconciler that puts them in order.
//! `world` has the caches, and says what wakes whom.

mod certificates;
mod children;
mod control_plane;
mod data_plane;
mod world;

use std::{sync::Arc, time::Duration};

use clap::ArgAction;
use oarlock_api::gateway::{self, Scope, controller_rules};
use oarlock_cert_rotator::Lifetimes;
use oarlock_controller_runtime::{
    Manager,
    rbac::{self, Rights, WATCH, rule},
};

use crate::{control_plane::ControlPlanes, data_plane::DataPlanes, world::World};

/// The binary's name.
pub const NAME: &str = "controller-gateway";
/// The Lease under which it acts.
const LEASE: &str = "controller-gateway.oarlock.dev";

const WORKERS: usize = 16;

/// The flags that only this binary has.
#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// Whether ingress controllers send usage reports to Kong, unless their template says
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    pub anonymous_reports: bool,

    /// How long a certificate is valid; its CA is for ten times as long. Pods roll at each renewal
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetimes)]
    pub certificate_lifetime: Lifetimes,
}

fn lifetimes(text: &str) -> Result<Lifetimes, String> {
    let leaf = oarlock_api::duration::parse(text)?;
    // The overlap must outlast a rollout of every pod that holds the bundle.
    let lifetimes = Lifetimes {
        ca: leaf.saturating_mul(10),
        leaf,
        overlap: (leaf / 8).min(Duration::from_secs(24 * 3600)),
    };
    lifetimes.check().map(|()| lifetimes)
}

/// Adds the controllers to a manager.
pub fn start(manager: &mut Manager, settings: Settings) {
    let world = Arc::new(World::new(manager, settings));
    manager.controller(world.control_planes.queue(), WORKERS, ControlPlanes(world.clone()));
    manager.controller(world.data_planes.queue(), WORKERS, DataPlanes(world));
    manager.elect(LEASE);
}

/// The rights that the binary needs.
pub fn rights() -> Rights {
    let mut rights = (oarlock_setup::rights().with_controller(LEASE))
        .with_owners(gateway::GROUP, &[gateway::CONTROL_PLANE.plural, gateway::DATA_PLANE.plural])
        .with_dependents("", &["secrets", "services", "serviceaccounts"])
        .with_dependents("apps", &["deployments"])
        .with_dependents(rbac::GROUP, &["roles", "rolebindings", "clusterroles", "clusterrolebindings"])
        .with_dependents("admissionregistration.k8s.io", &["validatingwebhookconfigurations"]);
    rights.cluster.push(rule(gateway::GROUP, &[gateway::GRANT.plural], WATCH));
    // It holds what it hands out, and so needs neither `escalate` nor `bind`.
    rights.cluster.extend([Scope::Namespaced, Scope::Cluster].into_iter().flat_map(controller_rules));
    rights
}
