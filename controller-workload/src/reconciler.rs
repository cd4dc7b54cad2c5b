//! Takes the step that the plan picks.

use std::sync::Arc;

use jiff::Timestamp;
use oarlock_api::{
    kueue::{self, condition, key},
    workload::{AppWrapper, PodSetInfo},
};
use oarlock_controller_runtime::{
    Action, EventType, Key, Manager, Raw, Reconciler, Recorder, describe, status_code,
};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::info;

use crate::{
    observe::{Caches, Observer, workload::Workload},
    plan::{Step, decide},
    status::{self, Apply},
};

pub struct WorkloadReconciler {
    observer: Arc<Observer>,
    recorder: Recorder,
}

/// The writes, each on the condition that its object is still as it was read.
pub struct Writer<'a> {
    pub observer: &'a Observer,
    pub caches: &'a Caches,
}

type Note = (EventType, &'static str, String);

impl WorkloadReconciler {
    pub fn new(manager: &Manager, observer: Arc<Observer>) -> Self {
        Self { observer, recorder: manager.recorder() }
    }

    async fn step(&self, key: &Key) -> kube::Result<()> {
        let Some((setup, caches)) = self.observer.in_charge().await else { return Ok(()) };
        let mut snapshot = caches.snapshot(key);
        let covered =
            snapshot.wrapper.is_some() && self.observer.kueue.covers(&setup, key.namespace()).await?;
        let mut step = decide(&snapshot, &setup, covered, caches);
        if step.as_ref().is_some_and(Step::needs_live) {
            let cached = snapshot;
            snapshot = self.observer.live(key, &cached).await?;
            // The Workloads were looked for on the cached wrapper's behalf. Its successor has an event coming.
            let [was, is] = [&cached, &snapshot].map(|of| {
                of.wrapper.as_ref().map(|w| (&w.metadata.uid, kueue::prebuilt_workload(&w.metadata)))
            });
            step = decide(&snapshot, &setup, covered, caches).filter(|_| is.is_none() || was == is);
        }
        let Some(step) = step else { return Ok(()) };
        let (is_create, wrapper) = (matches!(step, Step::Create(_)), snapshot.wrapper.as_deref());
        let taken = Writer { observer: &self.observer, caches }.take(key, wrapper, step).await;
        let note = match &taken {
            Ok(note) => note.clone(),
            Err(error) if is_create && matches!(status_code(error), Some(400 | 403 | 422)) => {
                Some((EventType::Warning, "CannotQueue", describe(error)))
            }
            Err(_) => None,
        };
        if let Some(((type_, reason, message), wrapper)) = note.zip(wrapper) {
            info!(wrapper = %key, reason, ?message);
            self.recorder.record(wrapper.metadata.reference(), type_, reason, &message);
        }
        taken.map(drop)
    }
}

impl Reconciler for WorkloadReconciler {
    type Error = String;

    async fn reconcile(&self, key: &Key) -> Result<Action, String> {
        settled(self.step(key).await)
    }
}

/// A write that met a newer version has not failed: the watch brings that version, and another pass.
pub fn settled(result: kube::Result<()>) -> Result<Action, String> {
    match result {
        Err(kube::Error::Api(status))
            if status.is_conflict() || (status.is_not_found() && status.details.is_some()) =>
        {
            Ok(Action::Done)
        }
        // The name may be another's, whose Workloads wake nobody. If it is ours, the watch ends the backoff.
        other => other.map(|()| Action::Done).map_err(|error| describe(&error)),
    }
}

impl Writer<'_> {
    /// Returns the Event to record.
    async fn take(&self, key: &Key, wrapper: Option<&AppWrapper>, step: Step) -> kube::Result<Option<Note>> {
        let note = |reason, message: String| Ok(Some((EventType::Normal, reason, message)));
        let (now, workloads) = (Timestamp::now(), &self.observer.workloads);
        match (step, wrapper) {
            (Step::Create(workload), _) => {
                let created =
                    self.caches.workloads.write(workloads.create(key.namespace(), &workload)).await?;
                note("CreatedWorkload", format!("Created Workload {}", created.name()))
            }
            (Step::Update(workload, patch), _) => {
                self.patch(&workload, patch).await?;
                note("UpdatedWorkload", format!("Updated Workload {}", workload.metadata.name))
            }
            (Step::Adopt(workload, owner), _) => {
                let mut owners =
                    workload.whole["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
                owners.retain(|other| other["uid"] != owner["uid"]);
                let labels = json!({key::JOB_UID: owner["uid"]});
                owners.push(owner);
                let mut finalizers = workload.metadata.finalizers.clone();
                finalizers.extend((!workload.has_finalizer()).then(|| kueue::FINALIZER.to_owned()));
                let metadata = json!({"ownerReferences": owners, "labels": labels, "finalizers": finalizers});
                self.patch(&workload, json!({"metadata": metadata})).await.map(|_| None)
            }
            (Step::Delete(workload), _) => {
                self.remove_finalizer(&workload).await?;
                let (key, uid) = (workload.key(), &workload.metadata.uid);
                self.caches.workloads.delete(&key, uid, workloads.delete(&key, uid, None)).await?;
                note("DeletedWorkload", format!("Deleted Workload {}", key.name()))
            }
            (Step::RemoveFinalizer(workload), _) => self.remove_finalizer(&workload).await.map(|()| None),
            (Step::Finish(workload, reason, message), _) => {
                self.apply(
                    &workload,
                    status::condition(&workload, condition::FINISHED, true, reason, &message, now),
                )
                .await?;
                note(
                    "FinishedWorkload",
                    format!("Workload {} is finished: {message}", workload.metadata.name),
                )
            }
            (Step::SetPodsReady(workload, ready, reason), _) => {
                let message =
                    if ready { "All pods are running or have succeeded" } else { "The pods are not ready" };
                self.apply(
                    &workload,
                    status::condition(&workload, condition::PODS_READY, ready, reason, message, now),
                )
                .await
                .map(|_| None)
            }
            (Step::Release(workload), _) => {
                self.apply(&workload, status::release(&workload, now)).await.map(|_| None)
            }
            (Step::Start(infos, message), Some(wrapper)) => {
                self.set_suspend(key, wrapper, false, infos).await?;
                if wrapper.spec.suspend { note("Started", message) } else { Ok(None) }
            }
            (Step::Stop(why), Some(wrapper)) => {
                self.set_suspend(key, wrapper, true, Vec::new()).await?;
                note("Stopped", why)
            }
            (Step::Report(type_, reason, message), _) => Ok(Some((type_, reason, message))),
            (Step::Start(..) | Step::Stop(_), None) => Ok(None),
        }
    }

    pub async fn patch(&self, workload: &Workload, mut patch: Value) -> kube::Result<Raw> {
        patch["metadata"]["resourceVersion"] = json!(workload.metadata.resource_version);
        self.caches.workloads.write(self.observer.workloads.merge(&workload.key(), &patch)).await
    }

    pub async fn apply(&self, workload: &Workload, Apply { manager, object }: Apply) -> kube::Result<Raw> {
        self.caches
            .workloads
            .write(self.observer.workloads.apply_status(&workload.key(), &manager, &object))
            .await
    }

    async fn remove_finalizer(&self, workload: &Workload) -> kube::Result<()> {
        let others: Vec<_> =
            workload.metadata.finalizers.iter().filter(|finalizer| *finalizer != kueue::FINALIZER).collect();
        if workload.has_finalizer() {
            self.patch(workload, json!({"metadata": {"finalizers": others}})).await?;
        }
        if workload.metadata.is_deleting() && others.is_empty() {
            self.caches.workloads.forget(&workload.key(), &workload.metadata.uid);
        }
        Ok(())
    }

    /// One patch, so that the wrapper never runs with another admission's infos.
    async fn set_suspend(
        &self,
        key: &Key,
        wrapper: &AppWrapper,
        suspend: bool,
        infos: Vec<Vec<PodSetInfo>>,
    ) -> kube::Result<Raw> {
        #[derive(Serialize)]
        struct Patch<Spec> {
            metadata: Value,
            spec: Spec,
        }
        #[derive(Serialize)]
        struct Spec<Components> {
            suspend: bool,
            components: Components,
        }
        let (mut components, mut infos) = (wrapper.spec.components.clone(), infos.into_iter());
        components
            .iter_mut()
            .for_each(|component| component.pod_set_infos = infos.next().unwrap_or_default());
        let patch = Patch {
            metadata: json!({"resourceVersion": wrapper.metadata.resource_version}),
            spec: Spec { suspend, components },
        };
        self.caches.wrappers.write(self.observer.wrappers.merge(key, &patch)).await
    }
}
