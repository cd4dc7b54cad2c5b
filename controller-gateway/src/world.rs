//! Every cache, and what wakes whom. Each mapping is a look-up in an index.

use k8s_openapi::api::{
    admissionregistration::v1::ValidatingWebhookConfiguration,
    apps::v1::Deployment,
    core::v1::{Secret, Service, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
use oarlock_api::{
    deployment::has_progressed,
    gateway::{self, ControlPlaneSpec, ControlPlaneStatus, DataPlaneSpec, DataPlaneStatus, GrantSpec},
};
use oarlock_controller_runtime::{
    Index, Key, Manager, Raw, Watch,
    dependent::{Dependents, Error, Owners, Primary, Result, Seen, ignoring_empty},
};
use serde_json::Value;

use crate::{
    Settings,
    children::{self, Parent},
};

pub type ControlPlane = Primary<ControlPlaneSpec, ControlPlaneStatus>;
pub type DataPlane = Primary<DataPlaneSpec, DataPlaneStatus>;

pub struct World {
    pub settings: Settings,
    pub control_planes: Owners<ControlPlaneSpec, ControlPlaneStatus>,
    pub data_planes: Owners<DataPlaneSpec, DataPlaneStatus>,
    /// By the namespace that grants, and the one that it admits.
    pub grants: Index<(String, String), GrantSpec>,

    pub secrets: Dependents,
    pub services: Dependents,
    pub deployments: Dependents,
    pub accounts: Dependents,
    pub webhooks: Uncollected,
    pub cluster_bindings: Uncollected,
    pub bindings: Uncollected,
    pub cluster_roles: Uncollected,
    pub roles: Uncollected,
}

/// A kind of a ControlPlane's objects for which an owner reference may be illegal.
pub struct Uncollected {
    pub objects: Dependents,
    /// By the ControlPlane's namespace and name, which outlast one whose finalizers were forced off.
    pub by_label: Index<Key, Seen>,
}

impl World {
    pub fn new(manager: &mut Manager, settings: Settings) -> Self {
        let control_planes: Owners<ControlPlaneSpec, _> =
            Owners::new(manager, Watch::new(gateway::CONTROL_PLANE.resource()));
        let data_planes = Owners::new(manager, Watch::new(gateway::DATA_PLANE.resource()));
        let grants = manager.cache(Watch::new(gateway::GRANT.resource()), Raw::spec::<GrantSpec>);
        let mut uncollected = |watch| {
            let objects = Dependents::new(manager, watch).waking(&control_planes);
            let by_label = objects.cache().index(|_, seen| children::labelled_owner(&seen.object()));
            control_planes.queue().follow(objects.cache(), |change| {
                change
                    .new
                    .filter(|_| change.initial)
                    .and_then(|seen| children::labelled_owner(&seen.object()))
            });
            Uncollected { objects, by_label }
        };
        let world = Self {
            webhooks: uncollected(Watch::of::<ValidatingWebhookConfiguration>()),
            cluster_bindings: uncollected(Watch::of::<ClusterRoleBinding>()),
            bindings: uncollected(Watch::of::<RoleBinding>()),
            cluster_roles: uncollected(Watch::of::<ClusterRole>()),
            roles: uncollected(Watch::of::<Role>()),
            accounts: Dependents::of::<ServiceAccount>(manager).waking(&control_planes),
            secrets: Dependents::of::<Secret>(manager).waking(&control_planes).waking(&data_planes),
            services: Dependents::of::<Service>(manager).waking(&control_planes).waking(&data_planes),
            deployments: Dependents::of::<Deployment>(manager)
                .waking_if(&control_planes, has_progressed)
                .waking_if(&data_planes, has_progressed),
            grants: grants.index(|key, grant| {
                Vec::from_iter(grant.admitted().map(|to| (key.namespace().into(), to.into())))
            }),
            control_planes,
            data_planes,
            settings,
        };

        let (queue, planes) = (world.control_planes.queue(), &world.control_planes);
        let users = planes.reading(world.data_planes.cache(), |it| [it.key().sibling(&it.spec.dataplane)]);
        // A DataPlane's CA and Deployment, by way of the DataPlane.
        for kind in [&world.secrets, &world.deployments] {
            let (data_planes, users) = (world.data_planes.clone(), users.clone());
            queue.follow(kind.cache(), move |change| {
                let owners = change.both().filter_map(|seen| data_planes.key_of(seen.owner()?));
                Vec::from_iter(owners.flat_map(|owner| users.keys(&owner)))
            });
        }
        let asking = planes.cache().index(|key, it| {
            Vec::from_iter(
                it.spec.watch_namespaces.list.iter().map(|from| (from.clone(), key.namespace().to_owned())),
            )
        });
        queue.follow(&grants, move |change| {
            let admitted = change.both().flat_map(|grant| grant.admitted());
            Vec::from_iter(admitted.flat_map(|to| asking.keys(&(change.key.namespace().into(), to.into()))))
        });
        world
    }

    /// If it is refused, the pods still roll for their certificates, which would else expire under them.
    pub async fn apply_deployment(&self, parent: Parent<'_>, desired: Value) -> Result<()> {
        let outcome = self.deployments.apply(parent.owner, desired.clone()).await;
        if matches!(outcome, Err(Error::Call { code: Some(_), .. }))
            && let Some(rolled) = children::with_certificates_of(self.deployment(parent), &desired)
        {
            self.deployments.update(parent.owner, rolled, ignoring_empty).await?;
        }
        outcome.map(drop)
    }

    /// A parent's Deployment, or null.
    pub fn deployment(&self, parent: Parent<'_>) -> Value {
        self.deployments.get(parent.owner, &parent.owner.key().sibling(&parent.name())).unwrap_or_default()
    }
}
