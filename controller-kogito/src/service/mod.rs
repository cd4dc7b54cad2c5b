//! Runtimes and supporting services, which differ only in their inputs.

mod desired;
mod inputs;
mod pod;
mod status;

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::kogito::check_service;
use oarlock_controller_runtime::{Action, Key, Reconciler, dependent::Error};

pub use self::{
    desired::{ENDPOINT, image, metrics_path},
    pod::source_names,
};
use crate::{
    failure::{Failure, UNCLASSIFIED},
    published::Published,
    world::{Kogito, Kogitos, World},
};

pub struct Services {
    pub world: Arc<World>,
    pub owners: Kogitos,
    pub published: Published,
}

impl Reconciler for Services {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action, Error> {
        let Some(service) = self.owners.active(key) else {
            self.published.forget(key);
            return Ok(Action::Done);
        };
        let (mut note, world) = (None, &self.world);
        let outcome = self.deploy(&service, &mut note).await;
        let [deployment, route] =
            [&world.deployments, &world.routes].map(|kind| kind.get(&service, key).unwrap_or_default());
        let failure = outcome.clone().err().or(self.published.follow(&service, &deployment));
        let observed = status::Observed { deployment, route, failure, note };
        self.owners
            .set_status(
                &service,
                status::of(&service.spec, &service.status, service.generation, observed, Timestamp::now()),
            )
            .await?;
        Failure::settle(outcome)
    }
}

impl Services {
    async fn deploy(&self, service: &Kogito, note: &mut Option<String>) -> Result<(), Failure> {
        let (world, key) = (&*self.world, service.key());
        check_service(service.name(), &service.spec)
            .verdict()
            .map_err(|why| Failure::new(UNCLASSIFIED, why))?;
        self.check_seniority(service)?;
        *note = world.viewer.ensure(key).await?;
        let route = desired::route(service).filter(|_| world.routes.cache().is_served());
        let (_, _, routes) = tokio::try_join!(
            world.maps.apply_set(service, desired::config_maps(service)),
            world.services.apply(service, desired::service(service)),
            world.routes.apply_set(service, route),
        )?;
        let mut inputs = inputs::gather(world, service, routes.first()).await?;
        let failure = inputs.failure.take();
        world.deployments.apply(service, desired::deployment(service.name(), &service.spec, inputs)).await?;
        failure.map_or(Ok(()), Err)
    }

    fn check_seniority(&self, service: &Kogito) -> Result<(), Failure> {
        let Some(type_) = service.spec.service_type else { return Ok(()) };
        let mut others = self.world.supporting_in.get(&service.namespace().to_owned()).into_iter();
        match others.find(|(_, other)| {
            other.spec.service_type == Some(type_) && other.seniority() < service.seniority()
        }) {
            Some((first, _)) => {
                Err(Failure::new(UNCLASSIFIED, format!("{} is this namespace's {type_:?}", first.name())))
            }
            None => Ok(()),
        }
    }
}
