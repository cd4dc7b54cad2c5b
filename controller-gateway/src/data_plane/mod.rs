//! DataPlanes.

mod desired;
mod status;

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::{gateway::check_data_plane, json::items};
use oarlock_cert_rotator::Usage;
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, Result},
};

pub use self::desired::parent;
use crate::{
    certificates::{ADMIN, CA, Certificates},
    world::{DataPlane, World},
};

pub struct DataPlanes(pub Arc<World>);

impl Reconciler for DataPlanes {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let world = &*self.0;
        let Some(plane) = world.data_planes.active(key) else { return Ok(Action::Done) };
        let mut certificates = Certificates::of(world, parent(&plane));
        let verdict = check_data_plane(plane.name(), &plane.spec).verdict();
        let outcome = if verdict.is_ok() { self.deploy(&plane, &mut certificates).await } else { Ok(()) };
        let failure = match (verdict, &outcome) {
            (Err(why), _) => Some(("InvalidSpec", why)),
            (_, outcome) => outcome.as_ref().err().map(|error| ("ReconciliationFailed", error.to_string())),
        };
        let deployment = world.deployment(parent(&plane));
        // The former one, for as long as its successor cannot be made.
        let names = [desired::ingress_name(&plane), plane.status.service.clone()];
        let service =
            names.iter().find_map(|name| world.services.get(&plane, &key.sibling(name))).unwrap_or_default();
        world
            .data_planes
            .set_status(&plane, status::of(&plane, &deployment, &service, failure, Timestamp::now()))
            .await?;
        outcome.map(|()| certificates.renewal())
    }
}

impl DataPlanes {
    async fn deploy(&self, plane: &DataPlane, certificates: &mut Certificates<'_>) -> Result<()> {
        let world = &*self.0;
        let pods = async {
            let authority = certificates.keep_authority(CA).await?;
            let name = format!("*.{}.{}.svc", parent(plane).name_for(ADMIN), plane.namespace());
            let secret = certificates.keep_leaf(ADMIN, &authority, &name, Usage::Server).await?;
            world.apply_deployment(parent(plane), desired::deployment(plane, &secret)).await
        };
        // Not `try_join`: a Service that is refused must not hold a renewal up.
        let (pods, services) = tokio::join!(pods, self.expose(plane));
        pods.and(services)
    }

    async fn expose(&self, plane: &DataPlane) -> Result<()> {
        let (services, former) = (&self.0.services, plane.key().sibling(&plane.status.service));
        let is_renamed = former.name() != desired::ingress_name(plane);
        match services.apply_set(plane, desired::services(plane)).await {
            // A fixed node port can pass to the new Service only once the former has let go of it.
            Err(Error::Call { why, .. })
                if is_renamed && why.contains("already allocated") && self.holds_a_port(plane, &former) =>
            {
                services.delete(plane, &former).await?;
                services.apply_set(plane, desired::services(plane)).await.map(drop)
            }
            outcome => outcome.map(drop),
        }
    }

    fn holds_a_port(&self, plane: &DataPlane, service: &Key) -> bool {
        let service = self.0.services.get(plane, service).unwrap_or_default();
        let mut fixed = plane.spec.network.services.ingress.ports.iter().filter_map(|port| port.node_port);
        fixed.any(|fixed| items(&service["spec"]["ports"]).iter().any(|port| port["nodePort"] == fixed))
    }
}
