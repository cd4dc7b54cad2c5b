//! DataPlanes.

mod desired;
mod status;

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::gateway::check_data_plane;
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
        let deployment =
            world.deployments.get(&plane, &key.sibling(&parent(&plane).name())).unwrap_or_default();
        let service =
            world.services.get(&plane, &key.sibling(&desired::ingress_name(&plane))).unwrap_or_default();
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
            world.deployments.apply(plane, desired::deployment(plane, &secret)).await
        };
        // Not `try_join`: a Service that is refused must not hold a renewal up.
        let (pods, services) = tokio::join!(pods, world.services.apply_set(plane, desired::services(plane)));
        pods.and(services).map(drop)
    }
}
