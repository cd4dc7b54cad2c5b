//! Namespaces on a managed cluster. Deleting one deletes all in it, so it takes more than having made it.

use std::sync::Arc;

use oarlock_api::binding::SYSTEM_NAMESPACES;
use oarlock_controller_runtime::{
    Key,
    dependent::{Error, OPERATOR_LABEL, Owner, Result, Seen},
};
use serde_json::Value;

use super::lodgers;
use crate::connection::{Connection, Kind};

/// One that was there before is used as it is, unless it is another binding's.
pub async fn ensure(connection: &Connection, owner: &Owner, key: &Key, namespace: Value) -> Result<()> {
    let namespaces = connection.of(Kind::Namespace);
    let is_system = SYSTEM_NAMESPACES.contains(&key.name());
    match namespaces.cache().get(key) {
        Some(found) if found.is_leaving() => Err(Error::Leaving("Namespace".into(), key.clone())),
        Some(found) if found.owner() != Some(owner.uid()) && (is_system || !is_a_bindings(&found)) => Ok(()),
        _ => namespaces.apply(owner, namespace).await.map(drop),
    }
}

fn is_a_bindings(namespace: &Seen) -> bool {
    namespace.object()["metadata"]["labels"][OPERATOR_LABEL] == crate::NAME
}

/// Deletes each of ours that holds nothing of anyone else's, and gives the others up. Says whether that is over.
pub async fn remove(
    connection: &Connection,
    ours: Vec<(Key, Arc<Seen>)>,
    kept: &(impl Fn(String) + Sync),
) -> Result<bool> {
    let (namespaces, mut is_over) = (connection.of(Kind::Namespace), true);
    for (key, namespace) in ours {
        let why_keep = match namespace.is_leaving() {
            true => None,
            false => match lodgers::any(connection.remote.client(), &key).await {
                Ok(lodger) => lodger.map(|lodger| format!("it holds {lodger}")),
                // That will not pass, so waiting would strand the binding.
                Err(Error::Call { code: Some(403), why, .. }) => Some(why),
                Err(error) => return Err(error),
            },
        };
        match why_keep {
            Some(why) => namespaces
                .disown(&key, &namespace)
                .await
                .map(|()| kept(format!("{key} is not deleted: {why}")))?,
            None => is_over &= namespaces.remove(&key, &namespace).await?,
        }
    }
    Ok(is_over)
}
