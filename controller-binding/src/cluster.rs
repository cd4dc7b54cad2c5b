//! Managed clusters: their connection, finalizer and status. It calls none of them.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use oarlock_api::{
    binding::{FINALIZER, SYSTEM_BINDING, State, check_cluster},
    problem::Quoted,
};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, Result, digest, secret_bytes},
};

use crate::{
    connection::{Connection, Health},
    ledger::Outcome,
    links::Link,
    world::{Cluster, World},
};

/// How long a cluster that is being deleted may be unreachable before it is given up.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Clusters(pub Arc<World>);

impl Reconciler for Clusters {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let World { clusters, links, wakers, .. } = &*self.0;
        let cluster = match clusters.cache().get(key) {
            Some(cluster) => clusters.hold(&cluster, &[FINALIZER]).await?,
            None => {
                if links.replace(key, None) {
                    wakers.all_on(key);
                }
                None
            }
        };
        let Some(cluster) = cluster else { return Ok(Action::Done) };
        let now = Timestamp::now();
        let link = self.connect(&cluster, now).await?;
        let (down_since, is_used) = (links.down_since(key, now), wakers.bindings_on.has(key));
        let give_up_at = cluster
            .deleted
            .zip(down_since)
            .map(|(deleted, since)| if link.is_unconfigured { now } else { since.max(deleted) + PATIENCE });
        let is_given_up = give_up_at.is_some_and(|time| time <= now);
        if is_given_up {
            let message = "It cannot be reached, so what was made on it is left there";
            self.0.warn(&cluster, "LeftBehind", message);
        }
        if is_given_up || cluster.deleted.is_some() && !is_used && link.system == Some(Outcome::Gone) {
            return clusters.release(&cluster, &[FINALIZER]).await.map(|()| Action::Done);
        }
        if cluster.deleted.is_some() && !is_used {
            wakers.place(key, SYSTEM_BINDING);
        }
        self.report(&cluster, &link, is_used).await?;
        let disconnect_at = link.lingers_until().filter(|_| cluster.deleted.is_none());
        Ok(give_up_at.or(disconnect_at).map_or(Action::Done, Action::at))
    }
}

impl Clusters {
    async fn connect(&self, cluster: &Cluster, now: Timestamp) -> Result<Link> {
        let (world, key, name) = (&*self.0, cluster.key(), &cluster.spec.kubeconfig_secret);
        let kubeconfig = world
            .secrets
            .get(&key.sibling(name))
            .await?
            .and_then(|secret| secret_bytes(&secret, "kubeconfig"));
        let identity = digest(&(cluster.uid(), name, &kubeconfig));
        if let Some(link) = world.links.kept(cluster, &identity, kubeconfig.is_some(), now) {
            return Ok(link);
        }
        let remote = match (check_cluster(cluster.name(), &cluster.spec).verdict(), &kubeconfig) {
            (Err(why), _) => Err(why),
            (_, None) => Err(format!("there is no Secret {} with the key kubeconfig", Quoted(name))),
            (_, Some(text)) => world
                .remotes
                .connect(text)
                .await
                .map_err(|why| format!("the kubeconfig in Secret {name} {why}")),
        };
        let connection = remote.map(|remote| Arc::new(Connection::open(remote, cluster, &world.wakers)));
        let link = Link::new(identity, connection, kubeconfig.is_none());
        world.links.replace(key, Some(link.clone()));
        world.wakers.all_on(key);
        Ok(link)
    }

    async fn report(&self, cluster: &Arc<Cluster>, link: &Link, is_used: bool) -> Result<()> {
        let (reason, message) = match (link.health(), link.system.clone()) {
            (Health::Down(why), _) => (format!("{:?}", State::Unreachable), why),
            _ if is_used && cluster.deleted.is_some() => {
                ("InUse".into(), "It is deleted once no binding is placed on it".into())
            }
            (Health::Up, Some(Outcome::Is(state, message))) if state != State::Unreachable => {
                (format!("{state:?}"), message)
            }
            _ => return Ok(()),
        };
        let mut status = cluster.status.clone();
        status.conditions.set("Ready", reason == "Ready", &reason, &message, Timestamp::now());
        status.conditions.observe(cluster.generation);
        self.0.clusters.set_status(cluster, status).await.map(drop)
    }
}
