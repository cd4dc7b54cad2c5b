//! Verrazzano's rules that need the API server.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, core::Status};
use oarlock_api::{
    binding::{
        BINDING, BindingSpec, CLUSTER, ClusterSpec, FINALIZER, GROUP, MODEL, ModelSpec, check_binding,
        check_cluster, check_model, default_model,
    },
    metadata::Metadata,
    problem::Quoted,
};
use oarlock_controller_runtime::{
    Cache, Index, Key, Objects, OnDemand, Raw,
    rbac::{READ, Rights, rule},
};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{Admitted, Extension, Review, Unchecked};
use crate::author::Right;

pub const EXTENSION: Extension = Extension {
    name: "binding",
    kinds: &[
        Admitted { guards_deletion: true, ..Admitted::new(MODEL, default_model) },
        Admitted { finalizers: &[FINALIZER], ..Admitted::new(BINDING, |_| {}) },
        Admitted { finalizers: &[FINALIZER], ..Admitted::new(CLUSTER, |_| {}) },
    ],
    rights: || {
        let cluster = vec![
            rule(GROUP, &[BINDING.plural], READ),
            rule(GROUP, &[MODEL.plural, CLUSTER.plural], &["get"]),
            rule("", &["secrets"], &["get"]),
        ];
        Rights { cluster, ..Default::default() }
    },
};

/// What a binding holds: a model, and namespaces on clusters. The key is in the binding's namespace.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    Model(Key),
    Namespace(Key, String),
}

fn namespaces(binding: &Key, spec: &BindingSpec) -> Vec<Hold> {
    spec.claims()
        .map(|(cluster, namespace)| Hold::Namespace(binding.sibling(cluster), namespace.name.clone()))
        .collect()
}

fn holds(binding: &Raw) -> serde_json::Result<Option<Vec<Hold>>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Binding {
        metadata: Metadata,
        spec: BindingSpec,
    }
    let (Binding { metadata, spec }, key) = (binding.decode()?, binding.key());
    let model = Hold::Model(key.sibling(&spec.model_name));
    Ok((!metadata.is_deleting()).then(|| namespaces(&key, &spec).into_iter().chain([model]).collect()))
}

/// The stored bindings, watched from the first request that needs them, so that none costs a list.
pub struct Neighbours {
    bindings: OnDemand<Vec<Hold>>,
    index: Arc<Mutex<Index<Hold, Vec<Hold>>>>,
    objects: Objects,
}

impl Neighbours {
    pub fn new(client: Client) -> Self {
        let (index, objects) =
            (Arc::<Mutex<Index<_, _>>>::default(), Objects::new(client.clone(), BINDING.resource()));
        let filled = index.clone();
        let start = move |watch| {
            let cache = Cache::start(client.clone(), watch, holds);
            *filled.lock() = cache.index(|_, holds| holds.clone());
            cache
        };
        Self { bindings: OnDemand::new(start), index, objects }
    }

    /// One that came a moment ago may be missed. The controller then lets the older one have its way.
    async fn holder(&self, hold: &Hold, other_than: &str) -> Result<Option<Key>, Unchecked> {
        let listed = self.bindings.get(&BINDING.resource()).await;
        listed.map_err(|error| kube::Error::Api(Status::failure(&error.message, "").boxed()))?;
        let candidates = self.index.lock().keys(hold);
        for key in candidates.into_iter().filter(|key| key.name() != other_than) {
            let live = self.objects.get(&key).await?;
            if live.as_ref().map(holds).transpose()?.flatten().is_some_and(|holds| holds.contains(hold)) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }
}

pub(super) async fn validate(review: &mut Review<'_>, neighbours: &Neighbours) -> Result<(), Unchecked> {
    match review.kind {
        BINDING => validate_binding(review, neighbours).await,
        MODEL => {
            let spec: ModelSpec = review.object.spec()?;
            review.answer.include(check_model(&spec));
            let mut secrets = BTreeMap::new();
            for (name, is_required) in spec.components().flat_map(|(_, component)| component.secrets()) {
                *secrets.entry(name).or_default() |= is_required;
            }
            check_secrets(review, "spec", secrets).await
        }
        _ => {
            let spec: ClusterSpec = review.object.spec()?;
            review.answer.include(check_cluster(review.name(), &spec));
            check_secrets(review, "spec.kubeconfigSecret", [(spec.kubeconfig_secret, false)].into()).await
        }
    }
}

async fn validate_binding(review: &mut Review<'_>, neighbours: &Neighbours) -> Result<(), Unchecked> {
    let (spec, key): (BindingSpec, _) = (review.object.spec()?, Key::new(review.namespace, review.name()));
    let model =
        Objects::new(review.client.clone(), MODEL.resource()).get(&key.sibling(&spec.model_name)).await?;
    let model: Option<ModelSpec> =
        model.map(|model| model.spec().map(Option::unwrap_or_default)).transpose()?;
    review.answer.include(check_binding(key.name(), &spec, model.as_ref()));
    if !review.is_sound() {
        return Ok(());
    }
    let clusters = Objects::new(review.client.clone(), CLUSTER.resource());
    let keys: Vec<_> = spec.placement.iter().map(|placement| key.sibling(&placement.name)).collect();
    let mut kubeconfigs = Vec::new();
    for (key, cluster) in keys.iter().zip(try_join_all(keys.iter().map(|key| clusters.get(key))).await?) {
        match cluster.map(|cluster| cluster.spec::<ClusterSpec>()).transpose()?.flatten() {
            Some(cluster) => kubeconfigs
                .push(Right::new("get", "", "secrets", key.namespace()).named(&cluster.kubeconfig_secret)),
            None => review.answer.findings.refuse(
                "spec.placement",
                format_args!("there is no VerrazzanoManagedCluster {} in this namespace", Quoted(key.name())),
            ),
        }
    }
    review.require("spec.placement", "it acts with its clusters' kubeconfigs", kubeconfigs).await?;
    for hold in namespaces(&key, &spec) {
        if let (Some(other), Hold::Namespace(cluster, namespace)) =
            (neighbours.holder(&hold, key.name()).await?, &hold)
        {
            review.answer.findings.refuse(
                "spec.placement",
                format_args!(
                    "the binding {} has the namespace {namespace} on {}",
                    other.name(),
                    cluster.name()
                ),
            );
        }
    }
    // They are copied to where this author can read them.
    let components = model.as_ref().map(ModelSpec::by_name).unwrap_or_default();
    let placed = spec.placed().filter_map(|placed| components.get(placed.component));
    let copied = placed.flat_map(|component| component.secrets().into_keys()).map(|name| (name, false));
    check_secrets(review, "spec.modelName", copied.collect()).await?;
    check_secrets(
        review,
        "spec.databaseBindings",
        spec.database_bindings.into_iter().map(|it| (it.credentials, true)).collect(),
    )
    .await
}

pub(super) async fn validate_deletion(
    review: &mut Review<'_>,
    neighbours: &Neighbours,
) -> Result<(), Unchecked> {
    let hold = Hold::Model(Key::new(review.namespace, review.name()));
    if review.kind == MODEL
        && let Some(binding) = neighbours.holder(&hold, "").await?
    {
        review.answer.findings.refuse(
            "metadata.name",
            format_args!("the binding {} uses this model; delete that first", binding.name()),
        );
    }
    Ok(())
}

/// The author must be able to read each, and a required one must exist.
async fn check_secrets(
    review: &mut Review<'_>,
    field: &str,
    secrets: BTreeMap<String, bool>,
) -> Result<(), Unchecked> {
    if review.is_sound() {
        let rights = secrets
            .keys()
            .map(|name| Right::new("get", "", "secrets", review.namespace).named(name))
            .collect();
        review.require(field, "its Secrets would be used on other clusters", rights).await?;
    }
    let required = secrets
        .iter()
        .filter(|(_, is_required)| **is_required && review.is_sound())
        .map(|(name, _)| name.as_str());
    for name in missing(
        &Objects::of::<Secret>(review.client.clone()),
        &Key::new(review.namespace, ""),
        required.collect(),
    )
    .await?
    {
        review
            .answer
            .findings
            .refuse(field, format_args!("there is no Secret {} in this namespace", Quoted(name)));
    }
    Ok(())
}

async fn missing<'a>(objects: &Objects, beside: &Key, names: Vec<&'a str>) -> kube::Result<Vec<&'a str>> {
    let keys: Vec<_> = names.iter().map(|name| beside.sibling(name)).collect();
    let found = try_join_all(keys.iter().map(|key| objects.get_metadata(key))).await?;
    Ok(names.into_iter().zip(found).filter(|(_, found)| found.is_none()).map(|(name, _)| name).collect())
}
