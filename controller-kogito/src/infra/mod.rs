//! KogitoInfra: looks a broker or database up, and says in status what its services are to be given.

mod connection;
mod server;

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::{
    kogito::{Backend, CONFIGURED, InfraStatus, References, VolumeReference, check_infra},
    problem::Quoted,
};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, digest},
};
use serde_json::{Value, json};

use self::connection::{Connection, TRUST_STORE_FILE, TRUST_STORE_FOLDER};
pub use self::server::Server;
use crate::{
    failure::Failure,
    world::{Infra, World},
};

const NOT_FOUND: &str = "ResourceNotFound";
const MISCONFIGURED: &str = "ResourceConfigError";
/// On a trust store: the digest of the certificates in it.
const CERTIFICATES: &str = "oarlock.dev/certificates";

pub struct Infras(pub Arc<World>);

pub fn server_key(infra: &Infra) -> Option<Key> {
    let resource = infra.spec.resource.as_ref()?;
    Some(Key::new(
        if resource.namespace.is_empty() { infra.namespace() } else { &resource.namespace },
        &resource.name,
    ))
}

impl Reconciler for Infras {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action, Error> {
        let Some(infra) = self.0.infras.active(key) else { return Ok(Action::Done) };
        let (mut status, now): (InfraStatus, _) = (infra.status.clone(), Timestamp::now());
        // After a failure, all that was given stays: running pods need it to restart.
        let outcome = self.configure(&infra).await.map(|references| {
            (status.references, status.env) = (references, infra.spec.envs.clone());
        });
        match &outcome {
            Ok(()) => status.conditions.set(CONFIGURED, true, "ResourceSuccessfullyConfigured", "", now),
            Err(failure) => status.conditions.set(CONFIGURED, false, failure.reason, &failure.message, now),
        }
        status.conditions.observe(infra.generation);
        self.0.infras.set_status(&infra, status).await?;
        Failure::settle(outcome)
    }
}

impl Infras {
    async fn configure(&self, infra: &Infra) -> Result<References, Failure> {
        let (world, spec) = (&*self.0, &infra.spec);
        check_infra(infra.name(), spec).verdict().map_err(|why| Failure::new(MISCONFIGURED, why))?;
        for reference in spec.references.all().filter(|it| !it.volume.is_some_and(|volume| volume.optional)) {
            let (kind, any) = if reference.is_secret {
                ("Secret", &world.any_secrets)
            } else {
                ("ConfigMap", &world.any_maps)
            };
            if any.cache().get(&infra.key().sibling(reference.name)).is_none() {
                return Err(Failure::new(
                    NOT_FOUND,
                    format!("there is no {kind} {}", Quoted(reference.name)),
                ));
            }
        }
        let Connection { properties, credentials, trusted } = self.connect(infra).await?;

        let named = |ending: &str| format!("{}-{ending}", infra.name());
        let (mut given, mut maps, mut secrets) = (spec.references.clone(), Vec::new(), Vec::new());
        // What was looked up comes first, so that the user's own settings win.
        if !properties.is_empty() {
            given.config_map_env_from_references.insert(0, named("connection"));
            maps.push(json!({"metadata": {"name": named("connection")}, "data": properties}));
        }
        if !credentials.is_empty() {
            given.secret_env_from_references.insert(0, named("credentials"));
            secrets.push(json!({"metadata": {"name": named("credentials")}, "stringData": credentials}));
        }
        if !spec.infra_properties.is_empty() {
            given.config_map_env_from_references.push(named("properties"));
            maps.push(json!({"metadata": {"name": named("properties")}, "data": spec.infra_properties}));
        }
        if let Some(certificates) = trusted {
            let (name, mount_path) = (named("truststore"), TRUST_STORE_FOLDER.to_owned());
            secrets.push(self.trust_store(infra, &name, &certificates)?);
            given.secret_volume_references.push(VolumeReference { name, mount_path, ..Default::default() });
        }
        tokio::try_join!(world.maps.apply_each(infra, maps), world.secrets.apply_each(infra, secrets))?;
        // A service that is blocked keeps its Deployment, whose pods could not start without the object.
        let is_needed =
            |key: &Key| given.all().any(|it| it.name == key.name()) || world.deployments_using.has(key);
        tokio::try_join!(world.maps.prune(infra, is_needed), world.secrets.prune(infra, is_needed))?;
        Ok(given)
    }

    async fn connect(&self, infra: &Infra) -> Result<Connection, Failure> {
        let Some((resource, key)) = infra.spec.resource.as_ref().zip(server_key(infra)) else {
            return Ok(Connection::default());
        };
        let place = resource.place().map_err(|why| Failure::new("UnsupportedAPIKind", why))?;
        let (servers, (_, api_version, kind, _)) = (&self.0.servers[place], Backend::SERVED[place]);
        if !servers.is_served() {
            return Err(Failure::new(
                "ResourceAPINotFound",
                format!("the cluster does not serve {kind} in {api_version}"),
            ));
        }
        if !self.0.settings.watches(key.namespace()) {
            return Err(Failure::new(
                MISCONFIGURED,
                format!("the controller does not watch the namespace {}", key.namespace()),
            ));
        }
        let server =
            servers.get(&key).ok_or_else(|| Failure::new(NOT_FOUND, format!("there is no {kind} {key}")))?;
        if !server.is_ready {
            return Err(Failure::new("ResourceNotReady", format!("{kind} {key} is not ready")));
        }
        let mut secrets = Vec::new();
        for key in server.secrets_for(&infra.spec.infra_properties).map(|name| key.sibling(name)) {
            let secret = self.0.any_secrets.get(&key).await?;
            secrets.push(secret.ok_or_else(|| Failure::new(NOT_FOUND, format!("there is no Secret {key}")))?);
        }
        let connection = Connection::new(&key, &server, &infra.spec.infra_properties, &secrets);
        connection.map_err(|why| Failure::new(MISCONFIGURED, format!("{kind} {key} {why}")))
    }

    /// Each encoding has a new salt, so the stored one is kept while it has the same certificates.
    fn trust_store(&self, infra: &Infra, name: &str, certificates: &[u8]) -> Result<Value, Failure> {
        let stored = self.0.secrets.get(infra, &infra.key().sibling(name)).unwrap_or_default();
        let mark = |store: &Value| digest(&(certificates, store));
        let mut store = stored["data"][TRUST_STORE_FILE].clone();
        if stored["metadata"]["annotations"][CERTIFICATES] != mark(&store) {
            store = json!(connection::pkcs12(certificates).map_err(|why| Failure::new(MISCONFIGURED, why))?);
        }
        Ok(
            json!({"metadata": {"name": name, "annotations": {CERTIFICATES: mark(&store)}}, "data": {TRUST_STORE_FILE: store}}),
        )
    }
}
