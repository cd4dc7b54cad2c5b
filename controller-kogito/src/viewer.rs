//! The account that a namespace's services share, with its Role.

use std::sync::Arc;

use k8s_openapi::api::{
    core::v1::ServiceAccount,
    rbac::v1::{Role, RoleBinding},
};
use oarlock_controller_runtime::{
    Action, Key, Reconciler, Watch,
    dependent::{Dependents, Error, Owner, Result},
    rbac::{self, READ, rule},
};
use serde_json::json;

use crate::world::World;

pub const NAME: &str = "kogito-service-viewer";

pub struct Viewer {
    accounts: Dependents,
    roles: Dependents,
    bindings: Dependents,
}

impl Viewer {
    pub fn new(mut dependents: impl FnMut(Watch) -> Dependents) -> Self {
        let watches = [Watch::of::<ServiceAccount>(), Watch::of::<Role>(), Watch::of::<RoleBinding>()];
        let [accounts, roles, bindings] = watches.map(|watch| dependents(watch.named(NAME)));
        Self { accounts, roles, bindings }
    }

    pub fn key(beside: &Key) -> Key {
        beside.sibling(NAME)
    }

    /// In the order in which they go.
    pub fn kinds(&self) -> [&Dependents; 3] {
        [&self.bindings, &self.roles, &self.accounts]
    }

    /// Others' objects of the name are used as they are, and named in the note that this returns.
    pub async fn ensure(&self, beside: &Key) -> Result<Option<String>> {
        let owner = owner(beside);
        let role = json!({"rules": [rule("", &["services", "configmaps"], READ)]});
        let binding = rbac::binding("Role", NAME, owner.key());
        let account = self.accounts.apply(&owner, json!({})).await;
        // Another's Role may give anything, so it is not ours to bind.
        let bound = match self.roles.apply(&owner, role).await {
            Ok(_) => self.bindings.apply(&owner, binding).await,
            unbound => unbound,
        };
        let mut note = None;
        for outcome in [account, bound] {
            match outcome {
                Err(foreign @ Error::Foreign(..)) => {
                    note = Some(format!("{foreign}, so it is used as it is"))
                }
                other => drop(other?),
            }
        }
        Ok(note)
    }
}

fn owner(beside: &Key) -> Owner {
    Owner::detached(Viewer::key(beside), NAME)
}

/// Repairs them, and removes them after the namespace's last service and its Deployment, which may be orphaned.
pub struct Viewers(pub Arc<World>);

impl Reconciler for Viewers {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let World { viewer, runtimes, supporting, runtimes_in, supporting_in, deployments_in, .. } = &*self.0;
        let (owner, namespace) = (owner(key), key.namespace().to_owned());
        let is_used =
            || runtimes_in.has(&namespace) || supporting_in.has(&namespace) || deployments_in.has(&namespace);
        let is_made = viewer.kinds().iter().any(|kind| kind.get(&owner, key).is_some());
        if !is_used()
            && is_made
            && !runtimes.any_live(&namespace).await?
            && !supporting.any_live(&namespace).await?
        {
            for kind in viewer.kinds() {
                kind.delete(&owner, key).await?;
            }
        }
        // Also for a service that came while they were being removed.
        if is_used() {
            viewer.ensure(key).await?;
        }
        Ok(Action::Done)
    }
}
