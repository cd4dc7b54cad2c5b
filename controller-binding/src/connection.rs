//! The caches of one managed cluster, and whether they are current.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Namespace, Secret, Service, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
use oarlock_api::{binding::SYSTEM_BINDING, problem::cut};
use oarlock_controller_runtime::{
    Key, Priority, Remote, Watch, WatchState,
    dependent::{Dependents, Owner, digest},
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    desired::MONITORING,
    world::{Cluster, Wakers},
};

/// Of another server's text.
const LONGEST_CAUSE: usize = 500;

/// The kinds that are made there, in the order in which they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Secret,
    Account,
    ClusterRole,
    Role,
    ClusterRoleBinding,
    RoleBinding,
    Service,
    Deployment,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Connecting,
    Up,
    Down(String),
}

/// Its watches end when it is dropped.
pub struct Connection {
    pub remote: Remote,
    kinds: [Dependents; 9],
    health: watch::Receiver<Health>,
    /// Cancelled when another takes its place, so that no worker goes on waiting for this one.
    pub replaced: CancellationToken,
}

/// The owner of a binding's objects on one managed cluster. Two of those may be the same cluster, and must
/// not prune each other's objects.
pub fn owner(binding: &Owner, cluster: &Key) -> Owner {
    Owner::detached(binding.key().clone(), &format!("{}.{}", binding.uid(), &digest(&cluster.name())[..8]))
}

impl Connection {
    pub fn open(remote: Remote, cluster: &Cluster, wakers: &Wakers) -> Self {
        let watches = [
            // Others' too, which are used as they are.
            Watch::of::<Namespace>().labels(""),
            Watch::of::<Secret>(),
            Watch::of::<ServiceAccount>(),
            Watch::of::<ClusterRole>(),
            Watch::of::<Role>(),
            Watch::of::<ClusterRoleBinding>(),
            Watch::of::<RoleBinding>(),
            Watch::of::<Service>(),
            Watch::of::<Deployment>(),
        ];
        let kinds = watches.map(|watch| Dependents::remote(&remote, watch));
        for kind in &kinds {
            let (wakers, key, uid) = (wakers.clone(), cluster.key().clone(), cluster.uid().to_owned());
            kind.listen(move |change| {
                for owner in change.both().filter_map(|seen| seen.owner()?.split('.').next()) {
                    match wakers.bindings.key_of(owner) {
                        Some(binding) => wakers.place(&key, binding.name()),
                        None if owner == uid => wakers.place(&key, SYSTEM_BINDING),
                        None => {}
                    }
                }
            });
        }
        // Pushers wait for their namespace.
        let (woken, key) = (wakers.clone(), cluster.key().clone());
        kinds[Kind::Namespace as usize].cache().listen(move |change| {
            if change.key.name() == MONITORING && change.old.is_some() != change.new.is_some() {
                woken.all_on(&key);
            }
        });
        let states = WatchState::of_all(kinds.iter().map(|kind| kind.cache().state()).collect());
        Self {
            remote,
            kinds,
            replaced: CancellationToken::new(),
            health: follow(states, cluster.key().clone(), wakers.clone()),
        }
    }

    pub fn of(&self, kind: Kind) -> &Dependents {
        &self.kinds[kind as usize]
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }
}

/// Keeps the first cause of an outage, so that status is written once for it.
fn follow(mut states: watch::Receiver<WatchState>, cluster: Key, wakers: Wakers) -> watch::Receiver<Health> {
    let (report, health) = watch::channel(Health::Connecting);
    tokio::spawn(async move {
        while states.changed().await.is_ok() {
            let state = states.borrow_and_update().clone();
            let was_down = matches!(*report.borrow(), Health::Down(_));
            let health = match state.error {
                // An expired watch is routine.
                Some(error) if !was_down && error.code != Some(410) => {
                    Health::Down(cut(&error.message, LONGEST_CAUSE).to_owned())
                }
                None if state.synced => Health::Up,
                _ => continue,
            };
            if report.send_replace(health.clone()) != health {
                wakers.clusters.add(cluster.clone(), Priority::Normal);
                wakers.all_on(&cluster);
            }
        }
    });
    health
}
