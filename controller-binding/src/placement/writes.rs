//! Making and removing an owner's objects on one cluster, in order.

use futures::future::join_all;
use oarlock_api::{binding::State, deployment::unready};
use oarlock_controller_runtime::dependent::{Owner, Result};

use super::namespaces;
use crate::{
    connection::{Connection, Kind},
    desired::Desired,
    ledger::Outcome,
};

/// What is within namespaces or beside them. Each stage waits for the one before, and they go in reverse.
const STAGES: [&[Kind]; 3] = [
    &[Kind::Secret, Kind::Account, Kind::ClusterRole, Kind::Role],
    &[Kind::ClusterRoleBinding, Kind::RoleBinding],
    &[Kind::Service, Kind::Deployment],
];

/// Returns the Deployments that are not available yet.
pub async fn apply(connection: &Connection, owner: &Owner, objects: &Desired) -> Result<Vec<String>> {
    for (key, namespace) in objects.of(Kind::Namespace) {
        namespaces::ensure(connection, owner, key, namespace.clone()).await?;
    }
    // A Secret's type cannot change.
    let secrets = connection.of(Kind::Secret);
    for (key, copy) in objects.of(Kind::Secret).filter(|(_, copy)| copy["type"].is_string()) {
        if secrets.get(owner, key).is_some_and(|stored| stored["type"] != copy["type"]) {
            secrets.delete(owner, key).await?;
        }
    }
    let mut waiting = Vec::new();
    for stage in STAGES {
        let calls = stage.iter().map(|&kind| {
            connection.of(kind).apply_each(owner, objects.of(kind).map(|(_, it)| it.clone()).collect())
        });
        for (&kind, stored) in stage.iter().zip(join_all(calls).await) {
            let stored = objects.of(kind).zip(stored?).filter(|_| kind == Kind::Deployment);
            waiting.extend(stored.filter_map(|((key, _), stored)| match unready(&stored)? {
                "" => Some(key.to_string()),
                obstacle => Some(format!("{key} ({obstacle})")),
            }));
        }
    }
    Ok(waiting)
}

/// Deletes what is no longer among the objects. `kept` hears of each namespace that has to stay.
pub async fn prune(
    connection: &Connection,
    owner: &Owner,
    objects: &Desired,
    kept: &(impl Fn(String) + Sync),
) -> Result<()> {
    for kind in STAGES.concat().into_iter().rev() {
        connection.of(kind).prune(owner, |key| objects.has(kind, key)).await?;
    }
    let mut surplus = connection.of(Kind::Namespace).cached(owner);
    surplus.retain(|(key, _)| !objects.has(Kind::Namespace, key));
    namespaces::remove(connection, surplus, kept).await.map(drop)
}

pub async fn remove(
    connection: &Connection,
    owner: &Owner,
    kept: &(impl Fn(String) + Sync),
) -> Result<Outcome> {
    let waiting = || Ok(Outcome::Is(State::Progressing, "waiting for its objects to go".into()));
    for stage in STAGES.iter().rev() {
        let gone = join_all(stage.iter().map(|&kind| connection.of(kind).clean_up(owner))).await;
        if gone.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
            return waiting();
        }
    }
    let ours = connection.of(Kind::Namespace).list(owner).await?;
    if namespaces::remove(connection, ours, kept).await? { Ok(Outcome::Gone) } else { waiting() }
}
