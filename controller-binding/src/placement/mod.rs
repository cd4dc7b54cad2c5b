//! One binding on one cluster: what it should have there, and how that turned out.

mod lodgers;
mod namespaces;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use oarlock_api::{
    binding::{SYSTEM_BINDING, State},
    problem::{Quoted, cut},
};
use oarlock_controller_runtime::{
    Action, Key, Priority, Reconciler,
    dependent::{Error, Owner, Result},
};

use crate::{
    connection::{self, Connection, Health, Kind},
    desired::{self, Desired, MONITORING, Site},
    ledger::{Basis, Outcome},
    links::Link,
    settings::MicroOperator,
    world::World,
};

const LONGEST_MESSAGE: usize = 1024;

pub struct Place {
    pub cluster: Key,
    pub binding: String,
}

impl Place {
    /// Its namespace stands for the cluster, which thus has workers of its own.
    pub fn key(&self) -> Key {
        Key::new(
            &format!("{}.{}", self.cluster.namespace(), self.cluster.name().replace('/', "_")),
            &self.binding,
        )
    }

    fn of(key: &Key) -> Option<Self> {
        let (namespace, cluster) = key.namespace().split_once('.')?;
        Some(Self { cluster: Key::new(namespace, cluster), binding: key.name().to_owned() })
    }
}

pub struct Placements(pub Arc<World>);

impl Reconciler for Placements {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        match Place::of(key) {
            Some(place) if place.binding == SYSTEM_BINDING => self.system(&place.cluster).await?,
            Some(place) => self.binding(&place).await?,
            None => {}
        }
        Ok(Action::Done)
    }
}

impl Placements {
    async fn binding(&self, Place { cluster, binding }: &Place) -> Result<()> {
        let (world, key) = (&*self.0, cluster.sibling(binding));
        let Some(basis) = world.ledger.basis(&key, cluster.name()).filter(|basis| self.is_current(basis))
        else {
            return Ok(());
        };
        let binding = &basis.binding;
        let model = basis
            .model
            .as_ref()
            .filter(|_| binding.spec.placement.iter().any(|it| it.name == cluster.name()));
        let result = match (world.clusters.cache().get(cluster), world.links.get(cluster)) {
            (Some(_), Some(link)) => {
                let site =
                    Site { settings: &world.settings, binding: binding.name(), cluster: cluster.name() };
                let objects = model.map(|model| desired::binding(site, &binding.spec, &model.spec));
                self.settle(&link, binding, cluster, objects).await
            }
            (Some(_), None) => Ok(None),
            (None, _) if model.is_some() => {
                Ok(Some(Outcome::Is(State::Unreachable, "there is no such VerrazzanoManagedCluster".into())))
            }
            (None, _) => {
                world.clusters.live_uid(cluster).await.map(|live| live.is_none().then_some(Outcome::Gone))
            }
        };
        if outcome(&result).is_some_and(|outcome| world.ledger.report(&basis, cluster.name(), outcome)) {
            world.bindings.queue().add(key, Priority::Normal);
        }
        result.map(drop)
    }

    /// False while the binding cannot be acted on, or has changed and is yet to say what that means.
    fn is_current(&self, basis: &Basis) -> bool {
        self.0.bindings.cache().get(basis.binding.key()).is_some_and(|binding| {
            let model = self.0.model_of(&binding).filter(|_| binding.deleted.is_none());
            (model.is_some() || binding.deleted.is_some()) && *basis == Basis { binding, model }
        })
    }

    async fn system(&self, key: &Key) -> Result<()> {
        let world = &*self.0;
        let Some((cluster, link)) = world.clusters.cache().get(key).zip(world.links.get(key)) else {
            return Ok(());
        };
        let site = Site { settings: &world.settings, binding: SYSTEM_BINDING, cluster: key.name() };
        let is_wanted = cluster.deleted.is_none() || world.wakers.bindings_on.has(key);
        let objects = is_wanted.then(|| desired::system(site, self.operators(key, &link)));
        let result = self.settle(&link, &cluster, key, objects).await;
        if outcome(&result).is_some_and(|outcome| world.links.report(key, &link, outcome)) {
            world.clusters.queue().add(key.clone(), Priority::Normal);
        }
        result.map(drop)
    }

    /// Those that the cluster's bindings need. One that cannot be acted on keeps any that it may have needed.
    fn operators(&self, cluster: &Key, link: &Link) -> BTreeSet<MicroOperator<'_>> {
        let (world, mut needed) = (&*self.0, BTreeSet::new());
        let known: Vec<_> = world.settings.operators().into_iter().flatten().collect();
        let is_running = |operator: &MicroOperator<'_>| {
            link.connection.as_ref().is_ok_and(|it| {
                it.of(Kind::Deployment).cache().get(&desired::operator_key(operator)).is_some()
            })
        };
        let bindings = if known.is_empty() { Vec::new() } else { world.wakers.bindings_on.get(cluster) };
        for (_, binding) in bindings.iter().filter(|(_, binding)| binding.deleted.is_none()) {
            match world
                .ledger
                .basis(binding.key(), cluster.name())
                .and_then(|basis| Some((basis.model?, basis.binding)))
            {
                Some((model, judged)) => needed.extend(desired::operators(
                    &world.settings,
                    cluster.name(),
                    &judged.spec,
                    &model.spec,
                )),
                None => needed.extend(known.iter().copied().filter(is_running)),
            }
        }
        needed
    }

    /// Brings a cluster to these objects, or with `None` removes all of the owner's. No outcome means that
    /// nothing is known yet.
    async fn settle(
        &self,
        link: &Link,
        owner: &Owner,
        cluster: &Key,
        objects: Option<Desired>,
    ) -> Result<Option<Outcome>> {
        match (link.health(), &link.connection) {
            (Health::Up, Ok(connection)) => connection
                .replaced
                .run_until_cancelled(self.work(connection, owner, cluster, objects))
                .await
                .transpose(),
            (Health::Down(why), _) => Ok(Some(Outcome::Is(State::Unreachable, why))),
            _ => Ok(None),
        }
    }

    async fn work(
        &self,
        connection: &Connection,
        owner: &Owner,
        cluster: &Key,
        objects: Option<Desired>,
    ) -> Result<Outcome> {
        let kept =
            |message: String| self.0.warn(owner, "NamespaceKept", &format!("{}: {message}", cluster.name()));
        let owner = connection::owner(owner, cluster);
        let Some(mut objects) = objects else { return writes::remove(connection, &owner, &kept).await };

        let mut secrets = BTreeMap::new();
        for name in objects.secrets() {
            secrets.extend(self.0.secrets.get(&cluster.sibling(&name)).await?.map(|secret| (name, secret)));
        }
        let monitoring = Key::new("", MONITORING);
        let has_monitoring = objects.has(Kind::Namespace, &monitoring)
            || connection.of(Kind::Namespace).cache().get(&monitoring).is_some();
        let (missing, note) = (objects.add_copies(&secrets), objects.add_pusher(&secrets, has_monitoring));
        let failed = |key: &Key| {
            Ok(Outcome::Is(State::Failed, format!("there is no Secret {} to copy", Quoted(key.name()))))
        };
        // An earlier copy serves meanwhile, so that repairs go on.
        if let Some(key) = missing.iter().find(|key| connection.of(Kind::Secret).get(&owner, key).is_none()) {
            return failed(key);
        }
        let waiting = writes::apply(connection, &owner, &objects).await?;
        if let Some(key) = missing.first() {
            return failed(key);
        }
        // Only now, so that a component that moves within the cluster is never nowhere.
        writes::prune(connection, &owner, &objects, &kept).await?;
        Ok(match &waiting[..] {
            [] => Outcome::Is(State::Ready, note),
            _ => Outcome::Is(State::Progressing, format!("waiting for the pods of {}", waiting.join(", "))),
        })
    }
}

fn outcome(result: &Result<Option<Outcome>>) -> Option<Outcome> {
    let outcome = match result {
        Ok(outcome) => outcome.clone()?,
        Err(error @ Error::Call { code: None, .. }) => Outcome::Is(State::Unreachable, error.to_string()),
        Err(error @ (Error::Leaving(..) | Error::Contended(..))) => {
            Outcome::Is(State::Progressing, error.to_string())
        }
        Err(error) => Outcome::Is(State::Failed, error.to_string()),
    };
    Some(match outcome {
        Outcome::Is(state, message) => Outcome::Is(state, cut(&message, LONGEST_MESSAGE).to_owned()),
        gone => gone,
    })
}
