//! What passes between a managed cluster and its placements: a connection one way, and the system binding's
//! outcome the other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use oarlock_controller_runtime::Key;
use parking_lot::Mutex;

use crate::{
    connection::{Connection, Health},
    ledger::Outcome,
    world::Cluster,
};

/// How long a connection outlives its Secret, which is often deleted a moment before the cluster and its bindings.
const LINGERING: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Link {
    /// Tells one kubeconfig from the next.
    identity: String,
    /// Or why there is none.
    pub connection: Result<Arc<Connection>, String>,
    /// That of the system binding.
    pub system: Option<Outcome>,
    down_since: Option<Timestamp>,
    secret_gone_since: Option<Timestamp>,
    /// There was no kubeconfig to make it from.
    pub is_unconfigured: bool,
}

impl Link {
    pub fn new(identity: String, connection: Result<Arc<Connection>, String>, is_unconfigured: bool) -> Self {
        Self {
            identity,
            connection,
            system: None,
            down_since: None,
            secret_gone_since: None,
            is_unconfigured,
        }
    }

    /// When a connection whose Secret is gone ends.
    pub fn lingers_until(&self) -> Option<Timestamp> {
        self.secret_gone_since.map(|since| since + LINGERING)
    }

    pub fn health(&self) -> Health {
        self.connection
            .as_ref()
            .map_or_else(|why| Health::Down(why.clone()), |connection| connection.health())
    }
}

#[derive(Default)]
pub struct Links(Mutex<HashMap<Key, Link>>);

impl Links {
    pub fn get(&self, cluster: &Key) -> Option<Link> {
        self.0.lock().get(cluster).cloned()
    }

    /// The present one, if it still serves for a kubeconfig with this identity, or for none.
    pub fn kept(
        &self,
        cluster: &Cluster,
        identity: &str,
        has_kubeconfig: bool,
        now: Timestamp,
    ) -> Option<Link> {
        let mut links = self.0.lock();
        let link = links.get_mut(cluster.key())?;
        let is_missed = !has_kubeconfig && link.connection.is_ok();
        link.secret_gone_since = is_missed.then(|| link.secret_gone_since.unwrap_or(now));
        let lingers = link.lingers_until().is_some_and(|end| cluster.deleted.is_some() || now < end);
        (link.identity == identity || lingers).then(|| link.clone())
    }

    /// Says whether that is news.
    pub fn report(&self, cluster: &Key, through: &Link, outcome: Outcome) -> bool {
        let mut links = self.0.lock();
        let link = links.get_mut(cluster).filter(|link| link.identity == through.identity);
        link.is_some_and(|link| link.system.replace(outcome.clone()) != Some(outcome))
    }

    /// Says whether there was one before.
    pub fn replace(&self, cluster: &Key, link: Option<Link>) -> bool {
        let mut links = self.0.lock();
        let old = links.remove(cluster);
        links.extend(link.map(|link| (cluster.clone(), link)));
        old.iter().flat_map(|old| &old.connection).for_each(|connection| connection.replaced.cancel());
        old.is_some()
    }

    /// Since when it has been down, as far as this was asked.
    pub fn down_since(&self, cluster: &Key, now: Timestamp) -> Option<Timestamp> {
        let mut links = self.0.lock();
        let link = links.get_mut(cluster)?;
        link.down_since = matches!(link.health(), Health::Down(_)).then(|| link.down_since.unwrap_or(now));
        link.down_since
    }
}
