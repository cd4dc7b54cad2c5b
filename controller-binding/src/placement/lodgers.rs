//! What others have put in a namespace.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use oarlock_api::{
    metadata::{self, Metadata},
    names::group_of,
};
use oarlock_controller_runtime::{
    Key, Objects, Watch,
    dependent::{Error, Result},
    describe, status_code,
};

const CALLS_AT_ONCE: usize = 8;
/// Kubernetes keeps these for other objects, with no owner reference.
const DERIVED: [&str; 2] = ["Event", "Endpoints"];
/// What Kubernetes and Istio put in every namespace.
const FURNITURE: [(&str, &str); 4] = [
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
    ("ConfigMap", "istio-ca-crl"),
];

/// The kind and name of an object there that neither is going nor belongs to another object there.
pub async fn any(client: Client, namespace: &Key) -> Result<Option<String>> {
    let kinds = stored_kinds(&client, namespace).await?;
    let stays = |metadata: Metadata| {
        let is_here = |owner: &metadata::Owner| kinds.iter().any(|(_, listed)| listed.kind == owner.kind);
        !metadata.is_deleting() && !metadata.owner_references.iter().any(is_here)
    };
    let asked = kinds.iter().filter(|(_, listed)| !DERIVED.contains(&listed.kind.as_str()));
    let lists = asked.map(|(api_version, APIResource { kind, name, .. })| {
        let objects = Objects::new(client.clone(), Watch::kind(api_version, kind, name).resource().clone());
        async move {
            let all = objects.list_metadata(namespace.name()).await;
            let lodger = all.map_err(|error| unknown(namespace, name, &error))?.into_iter().find(|object| {
                !FURNITURE.contains(&(kind, object.name())) && object.metadata().map_or(true, stays)
            });
            Ok(lodger.map(|object| format!("{kind} {}", object.name())))
        }
    });
    Ok(all(lists.collect()).await?.into_iter().flatten().min())
}

/// Each kind that the deletion of a namespace takes with it, in one API version. Every version is asked for
/// itself, since aggregated discovery shows no kinds for an API that is down, and none at all on an old server.
async fn stored_kinds(client: &Client, namespace: &Key) -> Result<Vec<(String, APIResource)>> {
    let groups = client.list_api_groups().await.map_err(|error| unknown(namespace, "APIs", &error))?.groups;
    let versions = groups.into_iter().flat_map(|group| group.versions).map(|it| it.group_version);
    let lists = versions.chain(["v1".into()]).map(|api_version: String| async move {
        let listed = match api_version.as_str() {
            "v1" => client.list_core_api_resources("v1").await,
            _ => client.list_api_group_resources(&api_version).await,
        };
        Ok((listed.map_err(|error| unknown(namespace, &api_version, &error))?.resources, api_version))
    });
    let mut kinds = BTreeMap::new();
    for (resources, api_version) in all(lists.collect()).await? {
        let is_stored = |it: &APIResource| {
            it.namespaced && ["list", "delete"].iter().all(|verb| it.verbs.iter().any(|can| can == verb))
        };
        for listed in resources.into_iter().filter(is_stored) {
            // The preferred version comes first.
            let resource = (group_of(&api_version).to_owned(), listed.name.clone());
            kinds.entry(resource).or_insert((api_version.clone(), listed));
        }
    }
    Ok(kinds.into_values().collect())
}

async fn all<T>(calls: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

fn unknown(namespace: &Key, asked: &str, error: &kube::Error) -> Error {
    let why = format!("cannot tell what it holds of {asked}: {}", describe(error).trim());
    Error::Call { kind: "Namespace".into(), key: namespace.clone(), code: status_code(error), why }
}
