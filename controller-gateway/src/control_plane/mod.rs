//! ControlPlanes.

mod access;
mod desired;
mod status;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use oarlock_api::{
    deployment::count,
    gateway::{FINALIZERS, check_control_plane},
};
use oarlock_cert_rotator::{Authority, Usage};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, Owner, Result},
};
use serde_json::Value;

use self::{
    desired::{Target, WEBHOOK, parent},
    status::Observed,
};
use crate::{
    certificates::{ADMIN, CA, Certificates},
    data_plane,
    world::{ControlPlane, Uncollected, World},
};

pub struct ControlPlanes(pub Arc<World>);

/// The DataPlane that a ControlPlane names.
enum Found {
    None,
    /// It has no CA or Service yet. The ControlPlane's pods are left as they are.
    Unready,
    Ready(Target, Authority),
}

impl Reconciler for ControlPlanes {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let (world, planes) = (&*self.0, &self.0.control_planes);
        let plane = planes.cache().get(key);
        self.sweep(key, plane.as_ref().map(|plane| plane.uid())).await?;
        let Some(plane) = plane else { return Ok(Action::Done) };
        if plane.deleted.is_some() {
            return self.clean_up(&plane).await.map(|()| Action::Done);
        }
        let Some(plane) = planes.hold(&plane, &FINALIZERS).await? else { return Ok(Action::Done) };

        let asked = plane.spec.namespaces(plane.namespace());
        let is_granted = |from: &&str| {
            *from == plane.namespace() || world.grants.has(&(from.to_string(), plane.namespace().into()))
        };
        let granted = asked.as_ref().map(|asked| asked.iter().copied().filter(is_granted).collect());
        let ungranted: Vec<_> = asked.into_iter().flatten().filter(|from| !is_granted(from)).collect();
        let (findings, found) =
            (check_control_plane(plane.name(), &plane.spec), self.find_data_plane(&plane).await?);
        let mut certificates = Certificates::of(world, parent(&plane));
        self.revoke(&plane, granted.as_ref()).await?;
        let outcome = match findings.verdict() {
            Ok(()) => self.deploy(&plane, granted.as_ref(), &found, &mut certificates).await,
            // Nothing else changes, but a namespace that has taken its grant back is no longer overheard.
            Err(_) if !ungranted.is_empty() => world.webhooks.objects.apply_set(&plane, None).await.map(drop),
            Err(_) => Ok(()),
        };
        let observed = Observed {
            deployment: world.deployment(parent(&plane)),
            data_plane: match &found {
                Found::None => Err("does not exist"),
                Found::Unready => Err("has no CA or Service yet"),
                Found::Ready(target, _) => Ok(target.is_available),
            },
            ungranted,
            findings,
            error: outcome.as_ref().err(),
        };
        planes.set_status(&plane, status::of(&plane, observed, Timestamp::now())).await?;
        outcome.map(|()| certificates.renewal())
    }
}

impl ControlPlanes {
    /// `watched` is `None` for every namespace.
    async fn deploy(
        &self,
        plane: &ControlPlane,
        watched: Option<&BTreeSet<&str>>,
        found: &Found,
        certificates: &mut Certificates<'_>,
    ) -> Result<()> {
        let world = &*self.0;
        let access = async {
            // Rights go only to an account that is ours.
            world.accounts.apply(plane, access::account(plane)).await?;
            let ((cluster_role, cluster_binding), (roles, bindings)) =
                (access::cluster_wide(plane, watched), access::namespaced(plane, watched));
            let cluster_wide = async {
                world.cluster_roles.objects.apply(plane, cluster_role).await?;
                world.cluster_bindings.objects.apply(plane, cluster_binding).await
            };
            let namespaced = async {
                world.roles.objects.apply_set(plane, roles).await?;
                world.bindings.objects.apply_set(plane, bindings).await
            };
            let (cluster_wide, namespaced) = tokio::join!(cluster_wide, namespaced);
            cluster_wide.and(namespaced)
        };
        let secrets = async {
            let webhook = self.webhook(plane, watched, certificates).await?;
            let admin = match found {
                Found::Ready(_, authority) => {
                    certificates
                        .keep_leaf(ADMIN, authority, &desired::client_name(plane), Usage::Client)
                        .await?
                }
                Found::None | Found::Unready => Value::Null,
            };
            Ok([admin, webhook])
        };
        let (access, secrets) = tokio::join!(access, secrets);
        let [admin, webhook] = access.and(secrets)?;
        let target = match found {
            Found::Ready(target, _) => Some(target),
            Found::None => None,
            Found::Unready => return Ok(()),
        };
        if target.is_none() {
            world.secrets.delete(plane, &parent(plane).key_for(ADMIN)).await?;
        }
        let deployment = desired::deployment(plane, &world.settings, target, watched, &[&admin, &webhook]);
        world.apply_deployment(parent(plane), deployment).await
    }

    /// Returns the webhook's Secret, or null if it is turned off.
    async fn webhook(
        &self,
        plane: &ControlPlane,
        watched: Option<&BTreeSet<&str>>,
        certificates: &mut Certificates<'_>,
    ) -> Result<Value> {
        let (world, key) = (&*self.0, parent(plane).key_for(WEBHOOK));
        if !plane.spec.has_webhook() {
            world.webhooks.objects.apply_set(plane, None).await?;
            tokio::try_join!(world.services.delete(plane, &key), world.secrets.delete(plane, &key))?;
            return Ok(Value::Null);
        }
        world.services.apply(plane, desired::webhook_service(plane)).await?;
        let secret =
            certificates.keep_standalone(WEBHOOK, &format!("{}.{}.svc", key.name(), key.namespace())).await?;
        world.webhooks.objects.apply(plane, desired::webhook_configuration(plane, watched, &secret)).await?;
        Ok(secret)
    }

    /// Takes away the rights in namespaces that are no longer watched, whatever else fails.
    async fn revoke(&self, plane: &ControlPlane, watched: Option<&BTreeSet<&str>>) -> Result<()> {
        let Some(watched) = watched else { return Ok(()) };
        for kind in [&self.0.bindings, &self.0.roles] {
            kind.objects.prune(plane, |key| watched.contains(key.namespace())).await?;
        }
        Ok(())
    }

    async fn find_data_plane(&self, plane: &ControlPlane) -> Result<Found> {
        let (world, key) = (&*self.0, plane.key().sibling(&plane.spec.dataplane));
        let Some(proxy) = world.data_planes.cache().get(&key) else {
            // Before pods are stopped for want of it.
            let is_running = world.deployment(parent(plane))["spec"]["replicas"].as_i64() > Some(0);
            let is_coming = is_running && world.data_planes.live_uid(&key).await?.is_some();
            return Ok(if is_coming { Found::Unready } else { Found::None });
        };
        let parent = data_plane::parent(&proxy);
        let authority =
            Certificates::of(world, parent).authority(CA).filter(|_| !proxy.status.service.is_empty());

        let target = Target {
            ingress: key.sibling(&proxy.status.service),
            admin: parent.key_for(ADMIN),
            is_available: count(&world.deployment(parent), "availableReplicas") > 0,
        };
        Ok(authority.map_or(Found::Unready, |authority| Found::Ready(target, authority)))
    }

    /// What stands behind each finalizer.
    fn stages(&self) -> [Vec<&Uncollected>; 3] {
        let World { webhooks, cluster_bindings, bindings, cluster_roles, roles, .. } = &*self.0;
        [vec![webhooks], vec![cluster_bindings, bindings], vec![cluster_roles, roles]]
    }

    async fn clean_up(&self, plane: &Arc<ControlPlane>) -> Result<()> {
        let mut cleared = Vec::new();
        'stages: for (finalizer, kinds) in FINALIZERS.into_iter().zip(self.stages()) {
            for kind in kinds.into_iter().filter(|_| plane.finalizers.iter().any(|held| held == finalizer)) {
                if !kind.objects.clean_up(plane).await? {
                    break 'stages;
                }
            }
            cleared.push(finalizer);
        }
        self.0.control_planes.release(plane, &cleared).await
    }

    /// Removes the rights of an earlier ControlPlane of this name whose finalizers were forced off.
    async fn sweep(&self, key: &Key, uid: Option<&str>) -> Result<()> {
        let kinds = self.stages().concat();
        let labelled = kinds.iter().flat_map(|kind| kind.by_label.get(key));
        let mut strays: BTreeSet<_> =
            labelled.filter_map(|(_, seen)| seen.owner().map(str::to_owned)).collect();
        strays.retain(|stray| Some(stray.as_str()) != uid && self.0.control_planes.key_of(stray).is_none());
        if strays.is_empty() {
            return Ok(());
        }
        let live = self.0.control_planes.live_uid(key).await?;
        for stray in strays.into_iter().filter(|stray| Some(stray) != live.as_ref()) {
            for kind in &kinds {
                kind.objects.apply_set(&Owner::detached(key.clone(), &stray), None).await?;
            }
        }
        Ok(())
    }
}
