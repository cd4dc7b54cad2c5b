//! Places the components of an application on other clusters.
//!
//! ```text
//! VerrazzanoBinding ── binding ──▶ ledger ──▶ placement ──▶ objects on one cluster
//!          status ◀────────────── outcomes ◀──┘   ▲
//! VerrazzanoManagedCluster ── cluster ──▶ connection
//! ```
//!
//! A *placement* is one binding on one cluster, and the only thing that calls that cluster. Each cluster
//! has workers of its own for them. `binding` lists a cluster in status before it lets a placement act
//! there, and sums their outcomes up. `desired` describes the objects.

mod binding;
mod cluster;
mod connection;
mod desired;
mod ledger;
mod links;
mod placement;
mod settings;
mod world;

use std::sync::Arc;

use oarlock_api::binding::{BINDING, CLUSTER, GROUP, MODEL};
use oarlock_controller_runtime::{
    Manager,
    rbac::{READ, Rights, WATCH, rule},
};

pub use crate::settings::Settings;
use crate::{binding::Bindings, cluster::Clusters, placement::Placements, world::World};

/// The binary's name.
pub const NAME: &str = "controller-binding";
/// The Lease under which it acts.
const LEASE: &str = "controller-binding.oarlock.dev";

const WORKERS: usize = 8;

/// Adds the controllers to a manager.
pub fn start(manager: &mut Manager, settings: Settings) {
    let world = Arc::new(World::new(manager, settings));
    manager.controller(world.bindings.queue(), WORKERS, Bindings(world.clone()));
    manager.controller(world.clusters.queue(), WORKERS, Clusters(world.clone()));
    manager.controller_per_namespace(world.wakers.placements.clone(), WORKERS, Placements(world));
    manager.elect(LEASE);
}

/// The rights that the binary needs on its own cluster. On the others it has those of their kubeconfigs.
pub fn rights() -> Rights {
    let mut rights =
        oarlock_setup::rights().with_controller(LEASE).with_owners(GROUP, &[BINDING.plural, CLUSTER.plural]);
    rights.cluster.extend([rule(GROUP, &[MODEL.plural], WATCH), rule("", &["secrets"], READ)]);
    rights
}
