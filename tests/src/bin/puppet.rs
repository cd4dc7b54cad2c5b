//! An operator for the tests of dependent resources: each Puppet lists the objects to make for it.
//!
//! Its stages are made in order, each once the Deployments before it are available, and go in reverse.

use std::collections::BTreeMap;

use clap::Parser;
use futures::future::try_join_all;
use oarlock_api::deployment::{has_progressed, unready};
use oarlock_controller_runtime::{
    Action, Flags, Key, Manager, Reconciler, Watch,
    dependent::{Dependents, Error, Owner, Owners, ReadOnly, Result, ignoring_empty},
};
use serde::Deserialize;
use serde_json::{Value, json};

const FINALIZER: &str = "example.com/puppet";

#[derive(Parser)]
struct Cli {
    #[arg(long, value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The API version of an optional kind. Looking for it makes calls of its own, and its arrival wakes all.
    #[arg(long)]
    widgets: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Spec {
    stages: Vec<Vec<Value>>,
    method: String,
    /// A Secret whose data goes into status.
    reads: String,
}

struct Puppets {
    puppets: Owners<Spec>,
    kinds: BTreeMap<String, Dependents>,
    secrets: ReadOnly,
}

impl Puppets {
    fn kind_of(&self, object: &Value) -> Result<&Dependents> {
        let kind = object["kind"].as_str().unwrap_or_default();
        self.kinds.get(kind).ok_or_else(|| Error::NotServed(kind.into()))
    }

    async fn make(&self, owner: &Owner, method: &str, object: &Value) -> Result<Value> {
        let (kind, object) = (self.kind_of(object)?, object.clone());
        match method {
            "update" => kind.update(owner, object, ignoring_empty).await,
            "lenient" => {
                kind.update(owner, object, |desired, actual| {
                    desired["data"]["judged"] == actual["data"]["judged"]
                })
                .await
            }
            "create" => kind.create(owner, object).await,
            _ => kind.apply(owner, object).await,
        }
    }

    async fn make_all(&self, owner: &Owner, spec: &Spec) -> Result<()> {
        for (name, kind) in &self.kinds {
            let is_wanted = |key: &Key| {
                spec.stages
                    .iter()
                    .flatten()
                    .any(|it| it["kind"] == **name && it["metadata"]["name"] == key.name())
            };
            kind.prune(owner, is_wanted).await?;
        }
        for stage in &spec.stages {
            let stored =
                try_join_all(stage.iter().map(|object| self.make(owner, &spec.method, object))).await?;
            if stage
                .iter()
                .zip(&stored)
                .any(|(object, stored)| object["kind"] == "Deployment" && unready(stored).is_some())
            {
                break;
            }
        }
        Ok(())
    }
}

impl Reconciler for Puppets {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let Some(puppet) = self.puppets.cache().get(key) else { return Ok(Action::Done) };
        if puppet.deleted.is_some() {
            for object in puppet.spec.stages.iter().flatten().rev() {
                if !self.kind_of(object)?.clean_up(&puppet).await? {
                    return Ok(Action::Done);
                }
            }
            return self.puppets.release(&puppet, &[FINALIZER]).await.map(|()| Action::Done);
        }
        let Some(puppet) = self.puppets.hold(&puppet, &[FINALIZER]).await? else { return Ok(Action::Done) };
        let outcome = self.make_all(&puppet, &puppet.spec).await;
        let read = self
            .secrets
            .get(&key.sibling(&puppet.spec.reads))
            .await?
            .map_or(json!({}), |secret| secret["data"].clone());
        let error = outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
        self.puppets
            .set_status(&puppet, json!({"generation": puppet.generation, "error": error, "read": read}))
            .await?;
        match outcome {
            // Its arrival must be what wakes us.
            Ok(()) | Err(Error::NotServed(_)) => Ok(Action::Done),
            Err(error) => Err(error),
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Cli { namespaces, widgets, flags } = Cli::parse();
    let mut manager = Manager::new("puppet", flags).await?;
    let scoped = |api_version: &str, kind: &str, plural: &str| {
        Watch::kind(api_version, kind, plural).within_each(&namespaces)
    };
    let puppets: Owners<Spec> = Owners::new(&mut manager, scoped("example.com/v1", "Puppet", "puppets"));
    let watches = [
        scoped("v1", "ConfigMap", "configmaps"),
        scoped("v1", "Secret", "secrets"),
        scoped("v1", "Service", "services"),
        scoped("apps/v1", "Deployment", "deployments"),
        scoped("apps/v1", "StatefulSet", "statefulsets"),
        scoped("networking.k8s.io/v1", "Ingress", "ingresses"),
        Watch::kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles").cluster_scoped(),
    ];
    let widgets = widgets.map(|api_version| scoped(&api_version, "Widget", "widgets").optional());
    let kinds = watches.into_iter().chain(widgets).map(|watch| {
        (
            watch.resource().kind.clone(),
            Dependents::new(&mut manager, watch).waking_if(&puppets, has_progressed),
        )
    });
    let kinds = kinds.collect();
    let secrets = ReadOnly::new(&mut manager, scoped("v1", "Secret", "secrets"));
    puppets.reading(secrets.cache(), |puppet| [puppet.key().sibling(&puppet.spec.reads)]);
    manager.controller(puppets.queue(), 4, Puppets { puppets, kinds, secrets });
    Ok(manager.run().await?)
}
