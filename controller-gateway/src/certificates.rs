//! The Secrets of one parent, as they are and as they should be.

use jiff::Timestamp;
use oarlock_cert_rotator::{Authority, Data, Issued, Usage};
use oarlock_controller_runtime::{
    Action,
    dependent::{Error, Result, ignoring_empty},
};
use serde_json::{Value, json};

use crate::{children::Parent, world::World};

/// The purpose of a DataPlane's Secret with its CA.
pub const CA: &str = "ca";
/// The purpose of the Secrets at either end of the admin API.
pub const ADMIN: &str = "admin";

const TLS: &str = "kubernetes.io/tls";

type Made<T> = std::result::Result<T, oarlock_cert_rotator::Error>;

pub struct Certificates<'a> {
    world: &'a World,
    parent: Parent<'a>,
    now: Timestamp,
    due: Option<Timestamp>,
}

impl<'a> Certificates<'a> {
    pub fn of(world: &'a World, parent: Parent<'a>) -> Self {
        Self { world, parent, now: Timestamp::now(), due: None }
    }

    /// The CA in a Secret, from the cache.
    pub fn authority(&self, purpose: &str) -> Option<Authority> {
        Authority::stored(&data(&self.cached(purpose)?), self.world.settings.certificate_lifetime, self.now)
    }

    /// Keeps a CA in a Secret of its own.
    pub async fn keep_authority(&mut self, purpose: &str) -> Result<Authority> {
        let renewed = self.renewer();
        let secret = self.keep(purpose, "Opaque", |stored| Ok(renewed(stored)?.own())).await?;
        renewed(&data(&secret)).map_err(unmade)
    }

    /// Keeps a certificate in a Secret, and returns that.
    pub async fn keep_leaf(
        &mut self,
        purpose: &str,
        authority: &Authority,
        name: &str,
        usage: Usage,
    ) -> Result<Value> {
        let now = self.now;
        self.keep(purpose, TLS, |stored| authority.issue(stored, name, usage, now)).await
    }

    /// The same for a server whose CA signs nothing else, and is kept beside it.
    pub async fn keep_standalone(&mut self, purpose: &str, name: &str) -> Result<Value> {
        let (renewed, now) = (self.renewer(), self.now);
        let both = |stored: &Data| {
            let authority = renewed(stored)?;
            let (own, leaf) = (authority.own(), authority.issue(stored, name, Usage::Server, now)?);
            Ok(Issued { data: own.data.into_iter().chain(leaf.data).collect(), due: own.due.min(leaf.due) })
        };
        self.keep(purpose, TLS, both).await
    }

    /// Has the parent reconciled when the first of them is due.
    pub fn renewal(&self) -> Action {
        self.due.map_or(Action::Done, Action::at)
    }

    fn renewer(&self) -> impl Fn(&Data) -> Made<Authority> + use<> {
        let (name, lifetimes, now) = (self.parent.name(), self.world.settings.certificate_lifetime, self.now);
        move |stored| Authority::renewed(stored, &name, lifetimes, now)
    }

    fn cached(&self, purpose: &str) -> Option<Value> {
        self.world.secrets.get(self.parent.owner, &self.parent.key_for(purpose))
    }

    async fn keep(
        &mut self,
        purpose: &str,
        type_: &str,
        next: impl Fn(&Data) -> Made<Issued>,
    ) -> Result<Value> {
        let (secrets, parent) = (&self.world.secrets, self.parent);
        let metadata = parent.metadata(parent.name_for(purpose), &[("secret-used-by-service", purpose)]);
        let secret = |data: Data| json!({"metadata": metadata, "type": type_, "data": data});
        let stored = match self.cached(purpose) {
            Some(stored) => stored,
            // If the cache has only missed it, this returns it: its keys may be in use.
            None => secrets.create(parent.owner, secret(next(&Data::new()).map_err(unmade)?.data)).await?,
        };
        let Issued { data, due } = next(&data(&stored)).map_err(unmade)?;
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
        secrets.update(parent.owner, secret(data), ignoring_empty).await
    }
}

fn data(secret: &Value) -> Data {
    serde_json::from_value(secret["data"].clone()).unwrap_or_default()
}

fn unmade(error: oarlock_cert_rotator::Error) -> Error {
    Error::Malformed(error.to_string())
}
