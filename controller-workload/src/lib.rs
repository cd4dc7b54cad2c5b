//! Queues AppWrappers with Kueue, which knows them as an external framework.
//!
//! The main controller keeps one Workload for each wrapper, starts the wrapper when Kueue admits the
//! Workload, and gives quota back only once the wrapper has stopped: `observe` gathers the objects,
//! `plan` picks one step, and `reconciler` takes it. `children` admits Workloads that a wrapper's
//! components give rise to, and `slack` keeps the slack queue's lending limits.
//!
//! Nothing of Kueue's is watched, and no wrapper either, until the set-up says that we are in charge.

mod children;
mod observe;
mod plan;
mod reconciler;
mod slack;
mod status;

use oarlock_api::{
    config::Config,
    kueue,
    workload::{
        self,
        kinds::{self, Kind},
    },
};
use oarlock_controller_runtime::{
    Manager, Queue,
    rbac::{READ, Rights, WATCH, rule},
};
use oarlock_setup::Kueue;

use crate::{children::ChildAdmitter, observe::Observer, reconciler::WorkloadReconciler};

/// The binary's name.
pub const NAME: &str = "controller-workload";
/// The Lease under which it acts.
const LEASE: &str = "controller-workload.oarlock.dev";
/// ClusterRoles with this label set to `true` add to the controller's rights.
pub const AGGREGATION_LABEL: &str = "workload.codeflare.dev/aggregate-to-workload-controller";

const WORKERS: usize = 16;
const CHILD_WORKERS: usize = 4;

/// Adds the controllers to a manager.
pub fn start(manager: &mut Manager, config: Config) {
    let wrappers = Queue::new("AppWrapperWorkload");
    let parents = (!config.appwrapper.disable_child_admission_ctrl).then(|| Queue::new("ChildWorkload"));
    let observer = Observer::start(manager, &config, wrappers.clone(), parents.clone());
    if let Some(parents) = parents {
        manager.controller(parents, CHILD_WORKERS, ChildAdmitter::new(manager, observer.clone()));
    }
    manager.controller(wrappers, WORKERS, WorkloadReconciler::new(manager, observer));
    if !config.appwrapper.slack_queue_name.is_empty() {
        slack::start(manager, config.appwrapper);
    }
    manager.elect(LEASE);
}

/// The rights that the binary needs.
pub fn rights() -> Rights {
    let mut rights = oarlock_setup::rights().with_controller(LEASE);
    Kueue::add_rights(&mut rights, &["Workload", "ResourceFlavor", "WorkloadPriorityClass", "ClusterQueue"]);
    rights.cluster.extend([
        rule(workload::GROUP, &[workload::PLURAL], &[READ, &["patch"]].concat()),
        rule(workload::GROUP, &["appwrappers/finalizers"], &["update"]),
        rule(kueue::GROUP, &["workloads"], &["get", "create", "patch", "delete"]),
        rule(kueue::GROUP, &["workloads/status", "clusterqueues"], &["patch"]),
        rule("scheduling.k8s.io", &["priorityclasses"], WATCH),
        rule("", &["nodes"], WATCH),
    ]);
    // For following a child Workload's owners up to its wrapper.
    rights.cluster.extend(
        kinds::resources_by_group(Kind::has_pods).iter().map(|(group, names)| rule(group, names, &["get"])),
    );
    rights
}
