//! Carries out plans: the status first, then the steps.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use oarlock_api::{
    StringMap,
    config::AppWrapperConfig,
    kueue::key::ADMISSION_GATED_BY,
    workload::{self, API_VERSION, FINALIZER, KIND, Status, condition::DELETING_RESOURCES},
};
use oarlock_controller_runtime::{
    Action, EventType, Key, Manager, Objects, Raw, Reconciler, Recorder, describe, status_code,
};
use serde::Serialize;
use serde_json::json;
use tracing::{debug, info};

use crate::{
    AGGREGATION_LABEL, COMPONENT_VERBS, adopt,
    create::create_all,
    metrics,
    observe::{Observer, pod_resource},
    plan::{Creation, Plan, Step, decide},
    wrapper::Wrapper,
};

/// How soon to look again when the API server contradicted the caches, in case no event follows.
const RECHECK: Duration = Duration::from_secs(10);
const STEPS_AT_ONCE: usize = 16;

pub struct WrapperReconciler {
    observer: Observer,
    wrappers: Objects,
    recorder: Recorder,
    config: Arc<AppWrapperConfig>,
}

/// One reconcile of one wrapper.
struct Pass<'a> {
    of: &'a WrapperReconciler,
    key: &'a Key,
    wrapper: Arc<Wrapper>,
    /// The API server has shown, in this pass, that `wrapper` is current.
    confirmed: bool,
}

enum Stop {
    /// The wrapper has changed or gone, and the watch will say how.
    Outdated,
    Failed(kube::Error),
}

impl From<kube::Error> for Stop {
    fn from(error: kube::Error) -> Self {
        Self::Failed(error)
    }
}

impl WrapperReconciler {
    pub fn new(manager: &Manager, observer: Observer, config: Arc<AppWrapperConfig>) -> Self {
        Self {
            observer,
            wrappers: Objects::new(manager.client(), workload::resource()),
            recorder: manager.recorder(),
            config,
        }
    }
}

impl Reconciler for WrapperReconciler {
    type Error = String;

    async fn reconcile(&self, key: &Key) -> Result<Action, String> {
        let Some(stored) = self.observer.wrappers.get(key) else { return Ok(Action::Done) };
        let wrapper = Arc::new(stored.open(&self.config).map_err(|error| error.to_string())?);
        let mut pass = Pass { of: self, key, wrapper, confirmed: false };
        match pass.run().await {
            Ok(action) => Ok(action),
            Err(Stop::Outdated) => Ok(Action::Done),
            Err(Stop::Failed(error)) => {
                let message = with_remedy(describe(&error));
                if status_code(&error) == Some(403) {
                    pass.report_refusal(&message).await;
                }
                Err(message)
            }
        }
    }
}

impl Pass<'_> {
    async fn run(&mut self) -> Result<Action, Stop> {
        if let Some(status) = adopt::unrecorded(&self.wrapper, &self.of.observer).await? {
            self.store(&status).await?;
        }
        let mut plan = self.plan_and_store(None).await?;
        if plan.steps.contains(&Step::Create) {
            self.confirm().await?;
            let created = create_all(&self.wrapper, &self.of.observer, &self.of.config).await;
            plan = self.plan_and_store(Some(&created)).await?;
        }
        match plan.steps[..] {
            // A further attempt has begun, and its status write has queued the wrapper again.
            [] | [Step::Create] => {}
            [Step::AddFinalizer] => self.set_finalizer(true).await?,
            [Step::LiftGate] => {
                let others = self.wrapper.gates_beside_ours.as_ref().filter(|others| !others.is_empty());
                self.patch_metadata(json!({"annotations": {ADMISSION_GATED_BY: others}})).await?;
            }
            [Step::DeleteWrapper] => {
                self.confirm().await?;
                let (uid, cache) = (&self.wrapper.metadata.uid, &self.of.observer.wrappers);
                cache.delete(self.key, uid, self.of.wrappers.delete(self.key, uid, None)).await?;
            }
            [Step::RemoveFinalizer] => self.set_finalizer(false).await?,
            _ => {
                self.confirm().await?;
                let steps: Vec<_> = plan.steps.iter().map(|step| self.take(step)).collect();
                let results: Vec<_> = stream::iter(steps).buffer_unordered(STEPS_AT_ONCE).collect().await;
                results.into_iter().collect::<kube::Result<()>>()?;
            }
        }
        Ok(plan.wake_at.map_or(Action::Done, Action::at))
    }

    async fn plan_and_store(&mut self, created: Option<&[Creation]>) -> Result<Plan, Stop> {
        let (observer, wrapper) = (&self.of.observer, self.wrapper.clone());
        let mut plan = decide(&wrapper, &observer.cached(&wrapper).await, created, Timestamp::now());
        if plan.needs_live {
            let live = observer.live(&wrapper).await?;
            plan = decide(&wrapper, &live, created, Timestamp::now());
            // No watch tells of a component that has lost its label.
            if !plan.needs_live || live.components.iter().flatten().any(|object| object.wrapper.is_empty()) {
                debug!(wrapper = %self.key, "the caches are behind");
                let recheck = Timestamp::now().checked_add(RECHECK).ok();
                plan.wake_at = plan.wake_at.into_iter().chain(recheck).min();
            }
        }
        if plan.status != wrapper.status {
            self.store(&plan.status).await?;
            for phase in &plan.phases_entered {
                info!(wrapper = %self.key, %phase, "entered");
            }
            metrics::record(self.key.namespace(), &wrapper.status, &plan);
            for (type_, reason, message) in &plan.events {
                self.of.recorder.record(wrapper.metadata.reference(), *type_, reason, message);
            }
        }
        Ok(plan)
    }

    /// Sends no spec: the API server keeps the stored one, and this is its cheapest status write.
    async fn store(&mut self, status: &Status) -> Result<(), Stop> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Update<'a> {
            api_version: &'a str,
            kind: &'a str,
            metadata: serde_json::Value,
            status: &'a Status,
        }
        let held = &self.wrapper.metadata;
        let metadata = json!({"name": held.name, "uid": held.uid, "resourceVersion": held.resource_version});
        let update = Update { api_version: API_VERSION, kind: KIND, metadata, status };
        let reply = on_wrapper(
            self.of.observer.wrappers.write(self.of.wrappers.replace_status(self.key, &update)).await,
        )?;
        let mut stored = Wrapper { status: status.clone(), ..Wrapper::clone(&self.wrapper) };
        stored.metadata.resource_version = reply.resource_version().to_owned();
        (self.wrapper, self.confirmed) = (Arc::new(stored), true);
        Ok(())
    }

    /// Steps are taken only for a status that is known to be the stored one.
    async fn confirm(&mut self) -> Result<(), Stop> {
        if !self.confirmed {
            let current = self.of.wrappers.get_metadata(self.key).await?;
            self.confirmed =
                current.is_some_and(|raw| raw.resource_version() == self.wrapper.metadata.resource_version);
        }
        if self.confirmed { Ok(()) } else { Err(Stop::Outdated) }
    }

    async fn set_finalizer(&self, present: bool) -> Result<(), Stop> {
        let (metadata, cache) = (&self.wrapper.metadata, &self.of.observer.wrappers);
        let others =
            metadata.finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(FINALIZER)).collect();
        self.patch_metadata(json!({"finalizers": finalizers})).await?;
        if metadata.is_deleting() && finalizers.is_empty() {
            cache.forget(self.key, &metadata.uid);
        }
        Ok(())
    }

    async fn patch_metadata(&self, mut metadata: serde_json::Value) -> Result<Raw, Stop> {
        metadata["resourceVersion"] = json!(self.wrapper.metadata.resource_version);
        on_wrapper(
            self.of
                .observer
                .wrappers
                .write(self.of.wrappers.merge(self.key, &json!({"metadata": metadata})))
                .await,
        )
    }

    async fn take(&self, step: &Step) -> kube::Result<()> {
        let observer = &self.of.observer;
        let (index, object) = match step {
            Step::Force(key, pod) => return observer.delete(&pod_resource(), key, pod, Some(0)).await,
            Step::Relabel(index, object) | Step::Delete(index, object) => (*index, object),
            Step::AddFinalizer
            | Step::RemoveFinalizer
            | Step::DeleteWrapper
            | Step::LiftGate
            | Step::Create => return Ok(()),
        };
        let Some(entry) = self.wrapper.status.component_status.get(index) else { return Ok(()) };
        let Some(served) = observer.discovery.resolve(&entry.api_version, &entry.kind).await? else {
            return Ok(());
        };
        let (resource, key) = (&served.resource, self.wrapper.key_of(&entry.name));
        if matches!(step, Step::Delete(..)) {
            return observer.delete(resource, &key, object, None).await;
        }
        let labels: StringMap = self.wrapper.labels(index).map(|(key, value)| (key.to_owned(), value)).into();
        // A UID cannot be changed, so it is a precondition.
        let patch = json!({"metadata": {"uid": object.uid, "labels": labels}});
        observer.write(resource, observer.objects(resource).merge(&key, &patch)).await.map(drop)
    }

    /// Tells the wrapper's owner, who cannot read our log, what we were not allowed to do.
    async fn report_refusal(&mut self, message: &str) {
        self.of.recorder.record(self.wrapper.metadata.reference(), EventType::Warning, "Forbidden", message);
        let mut status = self.wrapper.status.clone();
        if let Some(held) =
            status.conditions.having(DELETING_RESOURCES, true).filter(|held| held.message.is_empty())
        {
            status.conditions.set(DELETING_RESOURCES, true, &held.reason.clone(), message, Timestamp::now());
            // The reconcile has failed already, and is tried again either way.
            let _ = self.store(&status).await;
        }
    }
}

fn on_wrapper(result: kube::Result<Raw>) -> Result<Raw, Stop> {
    result.map_err(
        |error| if matches!(status_code(&error), Some(404 | 409)) { Stop::Outdated } else { error.into() },
    )
}

/// Adds what to do about it to the API server's message that RBAC refused the controller.
pub fn with_remedy(message: String) -> String {
    if !(message.contains(" is forbidden: User ") && message.contains(" cannot ")) {
        return message;
    }
    let verbs = COMPONENT_VERBS.join(", ");
    format!(
        "{message}. An admin can grant {verbs} on that resource in a ClusterRole labelled {AGGREGATION_LABEL}=true"
    )
}
