//! Runs AppWrappers: creates their components, watches their health, retries and cleans up.
//!
//! Each reconcile has three parts. `observe` gathers a snapshot of a wrapper's components and pods,
//! `plan` turns that into a new status and some steps without any I/O, and `reconciler` stores the
//! status and then takes the steps. A plan that rests on something being absent or over is made
//! again from live reads before it is carried out.

mod adopt;
mod create;
mod metrics;
mod observe;
mod plan;
mod reconciler;
mod render;
mod wrapper;

use std::sync::Arc;

use oarlock_api::{
    config::AppWrapperConfig,
    workload::{self, kinds},
};
use oarlock_controller_runtime::{
    Manager, Queue,
    rbac::{READ, Rights, rule},
};

use crate::{observe::Observer, reconciler::WrapperReconciler};

/// The binary's name.
pub const NAME: &str = "controller-appwrapper";
/// The Go operator's too, so that the two never act at once.
const LEASE: &str = "f134c674.codeflare.dev";
/// ClusterRoles with this label set to `true` add to the controller's rights.
pub const AGGREGATION_LABEL: &str = "workload.codeflare.dev/aggregate-to-appwrapper-controller";
/// What the controller needs on a kind to run it as a component.
const COMPONENT_VERBS: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// Enough to keep the API server busy across a slow network.
const WORKERS: usize = 32;

/// Adds the controller and its caches to a manager.
pub fn start(manager: &mut Manager, config: AppWrapperConfig) {
    let (config, queue) = (Arc::new(config), Queue::new("AppWrapper"));
    let observer = Observer::start(manager, &config, &queue);
    let reconciler = WrapperReconciler::new(manager, observer, config);
    manager.controller(queue, WORKERS, reconciler);
    manager.elect(LEASE);
}

/// The rights that the binary needs.
pub fn rights() -> Rights {
    let mut rights = oarlock_setup::rights().with_controller(LEASE);
    rights.cluster.extend([
        rule(workload::GROUP, &[workload::PLURAL], &[READ, &["patch", "delete"]].concat()),
        // Setting `blockOwnerDeletion` on a component takes the right to update its owner's finalizers.
        rule(workload::GROUP, &["appwrappers/status", "appwrappers/finalizers"], &["update"]),
        rule("", &["nodes"], READ),
        // A pod that cannot mount a volume says so only in an Event.
        rule("", &["events"], &["list"]),
    ]);
    rights.cluster.extend(
        kinds::resources_by_group(|_| true).iter().map(|(group, names)| rule(group, names, COMPONENT_VERBS)),
    );
    rights
}
