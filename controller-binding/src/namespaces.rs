//! Namespaces on a managed cluster. Deleting one deletes all in it, so it takes more than having made it.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Client, Discovery,
    discovery::{ApiCapabilities, Scope},
};
use oarlock_api::{
    binding::SYSTEM_NAMESPACES,
    metadata::{self, Metadata},
};
use oarlock_controller_runtime::{
    Key, Objects,
    dependent::{Error, OPERATOR_LABEL, Owner, Result, Seen},
    describe, status_code,
};
use serde_json::Value;

use crate::connection::{Connection, Kind};

const LISTS_AT_ONCE: usize = 8;
/// Kubernetes keeps these for other objects, with no owner reference.
const DERIVED: [&str; 2] = ["Event", "Endpoints"];
/// What Kubernetes and Istio put in every namespace.
const FURNITURE: [(&str, &str); 4] = [
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
    ("ConfigMap", "istio-ca-crl"),
];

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
            false => match lodger(connection.remote.client(), key.name()).await {
                Ok(lodger) => lodger.map(|lodger| format!("it holds {lodger}")),
                // These do not pass, so waiting would strand the binding.
                Err(error) if matches!(status_code(&error), Some(403 | 503)) => Some(describe(&error)),
                Err(error) => return Err(Error::call("Namespace", &key, &error)),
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

/// The kind and name of an object there that neither is going nor belongs to another object there.
async fn lodger(client: Client, namespace: &str) -> kube::Result<Option<String>> {
    let discovery = Discovery::new(client.clone()).run_aggregated().await?;
    let kinds = discovery.groups().flat_map(|group| group.resources_by_stability());
    let is_stored = |can: &ApiCapabilities| {
        can.scope == Scope::Namespaced && ["list", "delete"].iter().all(|verb| can.supports_operation(verb))
    };
    let kinds: Vec<_> = kinds.filter(|(_, can)| is_stored(can)).map(|(resource, _)| resource).collect();
    let stays = |metadata: Metadata| {
        let is_here = |owner: &metadata::Owner| kinds.iter().any(|resource| resource.kind == owner.kind);
        !metadata.is_deleting() && !metadata.owner_references.iter().any(is_here)
    };
    let lists = kinds.iter().filter(|resource| !DERIVED.contains(&resource.kind.as_str())).map(|resource| {
        let (kind, objects) = (resource.kind.as_str(), Objects::new(client.clone(), resource.clone()));
        async move {
            let mut all = objects.list_metadata(namespace).await?.into_iter();
            let lodger = all.find(|object| {
                !FURNITURE.contains(&(kind, object.name())) && object.metadata().map_or(true, stays)
            });
            Ok::<_, kube::Error>(lodger.map(|object| format!("{kind} {}", object.name())))
        }
    });
    let found: Vec<_> =
        stream::iter(lists.collect::<Vec<_>>()).buffer_unordered(LISTS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().min())
}
