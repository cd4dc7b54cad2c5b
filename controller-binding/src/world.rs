//! Every cache of our own cluster, and what wakes whom.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Secret;
use oarlock_api::binding::{
    BINDING, BindingSpec, BindingStatus, CLUSTER, ClusterSpec, ClusterStatus, MODEL, ModelSpec,
    SYSTEM_BINDING, check_model,
};
use oarlock_controller_runtime::{
    Cache, EventType, Index, Key, Manager, Priority, Queue, Recorder, Remotes, Watch,
    dependent::{Owner, Owners, Primary, ReadOnly},
};

use crate::{Settings, desired::PUSHER_SECRET, ledger::Ledger, links::Links, placement::Place};

pub type Binding = Primary<BindingSpec, BindingStatus>;
pub type Cluster = Primary<ClusterSpec, ClusterStatus>;

#[derive(PartialEq)]
pub struct Model {
    pub spec: ModelSpec,
    pub verdict: Result<(), String>,
}

pub struct World {
    pub settings: Settings,
    pub remotes: Remotes,
    recorder: Recorder,
    pub bindings: Owners<BindingSpec, BindingStatus>,
    pub clusters: Owners<ClusterSpec, ClusterStatus>,
    pub models: Cache<Model>,
    pub secrets: ReadOnly,
    /// By managed cluster, and the namespace there.
    pub claims: Index<(Key, String), Binding>,
    pub wakers: Wakers,
    pub ledger: Ledger,
    pub links: Links,
}

/// What a connection needs to wake placements.
#[derive(Clone)]
pub struct Wakers {
    pub placements: Queue,
    pub clusters: Queue,
    pub bindings: Owners<BindingSpec, BindingStatus>,
    /// By each managed cluster that they are placed on, or may still have objects on.
    pub bindings_on: Index<Key, Binding>,
}

impl Wakers {
    pub fn place(&self, cluster: &Key, binding: &str) {
        self.placements
            .add(Place { cluster: cluster.clone(), binding: binding.to_owned() }.key(), Priority::Normal);
    }

    pub fn all_on(&self, cluster: &Key) {
        self.place(cluster, SYSTEM_BINDING);
        self.bindings_on.keys(cluster).iter().for_each(|binding| self.place(cluster, binding.name()));
    }

    fn all_of(&self, binding: &Binding) {
        clusters_of(binding).iter().for_each(|cluster| self.place(cluster, binding.name()));
    }
}

fn clusters_of(binding: &Binding) -> BTreeSet<Key> {
    let (placed, recorded) =
        (binding.spec.placement.iter().map(|it| &it.name), binding.status.clusters.iter().map(|it| &it.name));
    placed.chain(recorded).map(|name| binding.key().sibling(name)).collect()
}

pub fn claims_of(binding: &Binding) -> Vec<(Key, String)> {
    binding
        .spec
        .claims()
        .map(|(cluster, namespace)| (binding.key().sibling(cluster), namespace.name.clone()))
        .collect()
}

impl World {
    pub fn new(manager: &mut Manager, settings: Settings) -> Self {
        let (bindings, clusters) = (
            Owners::new(manager, Watch::new(BINDING.resource())),
            Owners::new(manager, Watch::new(CLUSTER.resource())),
        );
        let wakers = Wakers {
            placements: Queue::new("VerrazzanoPlacement"),
            clusters: clusters.queue(),
            bindings: bindings.clone(),
            bindings_on: bindings.cache().index(|_, binding| clusters_of(binding)),
        };
        let world = Self {
            models: manager.cache(Watch::new(MODEL.resource()), |raw| {
                let spec = raw.spec()?.unwrap_or_default();
                Ok(Some(Model { verdict: check_model(&spec).verdict(), spec }))
            }),
            secrets: ReadOnly::new(manager, Watch::of::<Secret>()),
            claims: bindings.cache().index(|_, binding| claims_of(binding)),
            remotes: Remotes::new(manager),
            recorder: manager.recorder(),
            ledger: Ledger::default(),
            links: Links::default(),
            settings,
            bindings,
            clusters,
            wakers,
        };
        world.wake();
        world
    }

    fn wake(&self) {
        let users = self.bindings.reading(&self.models, |it| [it.key().sibling(&it.spec.model_name)]);
        self.clusters.reading(self.secrets.cache(), |it| [it.key().sibling(&it.spec.kubeconfig_secret)]);

        // A namespace that one binding gives up is free for the next.
        let claims = self.claims.clone();
        self.bindings.queue().follow(self.bindings.cache(), move |change| {
            Vec::from_iter(
                change
                    .superseded()
                    .into_iter()
                    .flat_map(|old| claims_of(old))
                    .flat_map(|claim| claims.keys(&claim)),
            )
        });
        // A cluster that is being deleted waits for its last binding.
        self.clusters.queue().follow(self.bindings.cache(), |change| {
            let [old, new] =
                [change.old, change.new].map(|it| it.map(|it| clusters_of(it)).unwrap_or_default());
            Vec::from_iter(old.difference(&new).cloned())
        });

        let naming = self.models.index(|key, model| {
            BTreeSet::from_iter(
                model
                    .spec
                    .components()
                    .flat_map(|(_, it)| it.secrets().into_keys())
                    .map(|name| key.sibling(&name)),
            )
        });
        let clusters_in = self.clusters.cache().by_namespace();
        let (wakers, pull_secrets) = (self.wakers.clone(), self.settings.pull_secrets.clone());
        self.secrets.cache().listen(move |change| {
            naming
                .keys(change.key)
                .iter()
                .flat_map(|model| users.get(model))
                .for_each(|(_, binding)| wakers.all_of(&binding));
            if change.key.name() == PUSHER_SECRET || pull_secrets.iter().any(|name| name == change.key.name())
            {
                clusters_in
                    .keys(&change.key.namespace().to_owned())
                    .iter()
                    .for_each(|cluster| wakers.all_on(cluster));
            }
        });
    }

    /// In the log too, since a namespace that is being deleted takes no Events.
    pub fn warn(&self, about: &Owner, reason: &str, message: &str) {
        tracing::warn!(object = %about.key(), reason, detail = message, "something is left on a managed cluster");
        self.recorder.record(about.reference(), EventType::Warning, reason, message);
    }

    pub fn model_of(&self, binding: &Binding) -> Option<Arc<Model>> {
        self.models.get(&binding.key().sibling(&binding.spec.model_name))
    }
}
