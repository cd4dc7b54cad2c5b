//! Joins the rotator to a manager and carries out its plans.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Client, Resource,
    api::{DynamicObject, Patch, PatchParams},
    core::Request,
};
use oarlock_controller_runtime::{
    Action, Key, Manager, Objects, Priority, Queue, Raw, Reconciler, describe, describe_guardedly,
    rbac::{Rights, named_rule, rule},
    status_code,
};
use rustls::server::ResolvesServerCert;
use serde_json::json;
use tracing::{debug, info};

use crate::{
    Settings, issue,
    plan::{Draft, plan},
    replica::{Replica, Target},
    serving::{View, ready},
};

/// After a lost race the winner's event brings us back. This is for one that a relist swallows.
const AFTER_CONFLICT: Duration = Duration::from_secs(1);

/// Adds the caches, the controller, the ready check `certificate` and the expiry metric to `manager`,
/// and returns the certificate for its [`TlsServer`](oarlock_controller_runtime::TlsServer).
///
/// The controller is meant to run in every replica. With no valid DNS name, or lifetimes that
/// [`Lifetimes::check`](crate::Lifetimes::check) refuses, it writes nothing and the ready check says why.
pub fn start(manager: &mut Manager, mut settings: Settings) -> Arc<dyn ResolvesServerCert> {
    let checked = settings.check();
    settings.rotate &= checked.is_ok();
    let (replica, queue) = (Arc::new(Replica::new(manager, settings)), Queue::new("cert-rotator"));

    let changed = || {
        let (replica, queue) = (replica.clone(), queue.clone());
        move || {
            // Here too, so that serving keeps up while a write hangs or the process drains.
            replica.observe();
            queue.add(replica.settings.secret.clone(), Priority::Normal);
        }
    };
    for target in &replica.targets {
        let changed = changed();
        target.cache.listen(move |_| changed());
    }
    let changed = changed();
    // Nothing may exist yet, and then no event comes.
    changed();
    replica.secret.listen(move |_| changed());

    let probed = replica.clone();
    manager.ready_check("certificate", move || {
        checked.clone()?;
        let (view, served, now) = probed.observe();
        ready(&probed.settings, &view, served.as_ref(), now)
    });
    let (client, secrets) = (manager.client(), Objects::of::<Secret>(manager.client()));
    manager.controller(queue, 1, Rotator { replica: replica.clone(), client, secrets });
    replica
}

/// Adds what [`start`] needs for a Secret in the binary's own namespace and for these configurations.
pub fn add_rights(rights: &mut Rights, secret_name: &str, mutating: &[&str], validating: &[&str]) {
    rights.own_namespace.extend([
        // RBAC cannot limit `create` to a name.
        rule("", &["secrets"], &["create"]),
        named_rule("", "secrets", &[secret_name], &["get", "list", "watch", "patch"]),
    ]);
    for (resource, names) in
        [("mutatingwebhookconfigurations", mutating), ("validatingwebhookconfigurations", validating)]
    {
        // A rule without names would cover every object.
        if !names.is_empty() {
            let verbs = ["list", "watch", "patch"];
            rights.cluster.push(named_rule("admissionregistration.k8s.io", resource, names, &verbs));
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("another writer came first")]
    Conflict,
    #[error(transparent)]
    Issue(#[from] issue::Error),
    #[error("cannot read the Secret: {}", describe(.0))]
    ReadSecret(kube::Error),
    #[error("cannot write the Secret: {0}")]
    WriteSecret(String),
    #[error("cannot set the caBundle of {0}: {why}", why = describe(.1))]
    Publish(Key, kube::Error),
}

struct Rotator {
    replica: Arc<Replica>,
    client: Client,
    secrets: Objects,
}

impl Reconciler for Rotator {
    type Error = Error;

    async fn reconcile(&self, _: &Key) -> Result<Action, Error> {
        let (view, served, now) = self.replica.observe();
        let plan = plan(&self.replica.settings, &view, served.as_ref(), now);

        // Each write is safe without the others, so one that is refused holds none of them up.
        let mut results = Vec::new();
        if !plan.publish_to.is_empty() {
            match self.confirm_secret(&view).await {
                Ok(()) => {
                    for place in plan.publish_to {
                        results.push(self.publish(&view, place, &plan.bundle).await);
                    }
                }
                unconfirmed => results.push(unconfirmed),
            }
        }
        if let Some(draft) = plan.secret {
            results.push(self.write_secret(&view, draft, now).await);
        }

        let mut wake_at = plan.wake_at;
        for result in results {
            match result {
                Err(conflict @ Error::Conflict) => {
                    debug!("{conflict}");
                    wake_at = wake_at.into_iter().chain([Timestamp::now() + AFTER_CONFLICT]).min();
                }
                other => other?,
            }
        }
        Ok(wake_at.map_or(Action::Done, Action::at))
    }
}

impl Rotator {
    /// A configuration's resourceVersion says nothing of the Secret that its bundle is copied from.
    async fn confirm_secret(&self, view: &View) -> Result<(), Error> {
        let read = async {
            // `Err(None)` keeps a missing Secret away from the cache.
            self.secrets.get(&self.replica.settings.secret).await.map_err(Some)?.ok_or(None)
        };
        let live = match self.replica.secret.write(read).await {
            Err(Some(error)) => return Err(Error::ReadSecret(error)),
            found => found.ok(),
        };
        let same = live.as_ref().map(Raw::resource_version) == view.secret.resource_version.as_deref();
        if same { Ok(()) } else { Err(Error::Conflict) }
    }

    async fn publish(&self, view: &View, place: usize, bundle: &[u8]) -> Result<(), Error> {
        let (Some(Target { resource, key, cache }), Some(Some(seen))) =
            (self.replica.targets.get(place), view.configurations.get(place))
        else {
            return Ok(());
        };
        let call = async {
            let params =
                PatchParams { field_manager: Some(env!("CARGO_PKG_NAME").into()), ..Default::default() };
            let request = Request::new(DynamicObject::url_path(resource, None))
                .patch(key.name(), &params, &Patch::Strategic(seen.patch(bundle)))
                .map_err(kube::Error::BuildRequest)?;
            self.client.request::<Raw>(request).await
        };
        cache.write(call).await.map_err(|error| match status_code(&error) {
            Some(404 | 409) => Error::Conflict,
            _ => Error::Publish(key.clone(), error),
        })?;
        info!(kind = resource.kind, name = key.name(), "set the caBundle");
        Ok(())
    }

    async fn write_secret(&self, view: &View, draft: Draft, now: Timestamp) -> Result<(), Error> {
        let Replica { settings, secret: cache, .. } = &*self.replica;
        let (key, reason, version) = (&settings.secret, draft.reason, &view.secret.resource_version);
        let object = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": key.name(), "resourceVersion": version},
            "data": issue::complete(settings, draft, now)?,
        });
        let written = match version {
            Some(_) => cache.write(self.secrets.merge(key, &object)).await,
            None => cache.write(self.secrets.create(key.namespace(), &object)).await,
        };
        written.map_err(|error| match &error {
            kube::Error::Api(status) if status.code == 409 || status.code == 404 && version.is_some() => {
                Error::Conflict
            }
            _ => Error::WriteSecret(describe_guardedly(&error)),
        })?;
        info!(secret = %key, "{reason}");
        Ok(())
    }
}
