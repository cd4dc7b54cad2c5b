//! Bindings: their finalizer and status. It calls no other cluster.

mod status;

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::{
    binding::{FINALIZER, SYSTEM_BINDING, check_binding},
    problem::Quoted,
};
use oarlock_controller_runtime::{
    Action, Key, Reconciler,
    dependent::{Error, Result},
};

use crate::{
    desired,
    ledger::{Basis, Page},
    world::{Binding, Model, World, claims_of},
};

pub struct Bindings(pub Arc<World>);

impl Reconciler for Bindings {
    type Error = Error;

    async fn reconcile(&self, key: &Key) -> Result<Action> {
        let World { bindings, ledger, wakers, settings, .. } = &*self.0;
        let binding = match bindings.cache().get(key) {
            Some(binding) => bindings.hold(&binding, &[FINALIZER]).await?,
            None => {
                ledger.close(key).into_iter().for_each(|page| self.wake_systems(&page));
                None
            }
        };
        let Some(binding) = binding else { return Ok(Action::Done) };
        let (verdict, last) = (self.judge(&binding), ledger.page(key));
        let basis = Basis {
            model: verdict.clone().ok().filter(|_| binding.deleted.is_none()),
            binding: binding.clone(),
        };
        let not_run =
            basis.model.as_ref().map(|model| desired::not_run(settings, &binding.spec, &model.spec));
        let status = status::of(&basis, last.as_ref(), verdict.map(drop), not_run, Timestamp::now());
        if binding.deleted.is_some() && status.clusters.is_empty() {
            return bindings.release(&binding, &[FINALIZER]).await.map(|()| Action::Done);
        }
        let listed: Vec<_> = status.clusters.iter().map(|entry| entry.name.clone()).collect();
        if bindings.set_status(&binding, status).await?.is_some() {
            let opened = ledger.open(&basis, listed.into_iter());
            opened.iter().for_each(|cluster| wakers.place(&key.sibling(cluster), key.name()));
            if last.as_ref().is_none_or(|last| last.basis != basis) {
                last.into_iter().chain(ledger.page(key)).for_each(|page| self.wake_systems(&page));
            }
        }
        Ok(Action::Done)
    }
}

impl Bindings {
    /// Its model, or why nothing may be changed for it.
    fn judge(&self, binding: &Binding) -> std::result::Result<Arc<Model>, String> {
        let model = self.0.model_of(binding);
        check_binding(binding.name(), &binding.spec, model.as_ref().map(|model| &model.spec)).verdict()?;
        let model = model.ok_or("there is no model")?;
        model
            .verdict
            .as_ref()
            .map_err(|why| format!("VerrazzanoModel {}: {why}", binding.spec.model_name))?;
        for claim in claims_of(binding) {
            if let Some((first, _)) =
                self.0.claims.get(&claim).iter().find(|(_, other)| other.seniority() < binding.seniority())
            {
                return Err(format!(
                    "the binding {} has the namespace {} on {}",
                    first.name(),
                    Quoted(&claim.1),
                    claim.0.name()
                ));
            }
        }
        Ok(model)
    }

    /// The system binding runs the micro-operators that this one needs, or needed.
    fn wake_systems(&self, page: &Page) {
        let World { settings, wakers, .. } = &*self.0;
        let Basis { binding, model } = &page.basis;
        let matters = match model {
            Some(model) => {
                model.spec.components().any(|(_, component)| settings.operator_of(component).is_some())
            }
            None => settings.operators().iter().any(Option::is_some),
        };
        for cluster in page.outcomes.keys().filter(|_| matters) {
            wakers.place(&binding.key().sibling(cluster), SYSTEM_BINDING);
        }
    }
}
