//! One wrapper of a Service, a Job of two pods and a bare Pod, and the cluster around it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use oarlock_api::{
    config::AppWrapperConfig,
    workload::{
        ANNOTATION_PREFIX, Evidence, FINALIZER, Phase,
        condition::{RESOURCES_DEPLOYED, UNHEALTHY},
        kinds::Verdict,
    },
};
use oarlock_controller_runtime::Key;
use serde_json::{Value, json};

use crate::{
    observe::{
        Snapshot,
        object::{Life, Object},
        pod::{Pod, PodPhase, Trouble, TroubleKind},
    },
    plan::{Creation, Obstacle, Step, decide},
    wrapper::Wrapper,
};

pub const JOB: usize = 1;
pub const BARE_POD: usize = 2;

/// What the API server holds at one moment.
#[derive(Clone, Debug)]
pub struct State {
    /// `None` once it is gone.
    pub wrapper: Option<Wrapper>,
    /// The Service and the Job, by name.
    pub objects: Vec<(String, Object)>,
    pub pods: Vec<(String, Pod)>,
}

/// What goes wrong in one reconcile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mishaps {
    /// How many changes the wrapper's watch, and the other watches, are behind.
    pub lags: (usize, usize),
    /// The process dies after this many writes.
    pub dies_after: Option<usize>,
    /// Creates succeed, but report an error.
    pub loses_replies: bool,
}

pub struct Model {
    pub state: State,
    /// Each earlier state, the oldest first.
    pub past: Vec<State>,
    pub now: Timestamp,
    pub sighted_since: Option<Timestamp>,
    /// Pods stay Pending.
    pub is_stalled: bool,
    pub writes: usize,
    made: usize,
}

impl Model {
    pub fn new(settings: &[(&str, &str)]) -> Self {
        let pod = json!({"containers": [{"name": "main"}]});
        let component = |api_version: &str, kind: &str, metadata: Value, spec: Value| json!({"template": {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}});
        let components = [
            component("v1", "Service", json!({"name": "service"}), json!({})),
            component(
                "batch/v1",
                "Job",
                json!({"generateName": "job-"}),
                json!({"parallelism": 2, "template": {"spec": pod}}),
            ),
            component("v1", "Pod", json!({"name": "bare"}), pod),
        ];
        let annotations: Value =
            settings.iter().map(|(name, value)| (format!("{ANNOTATION_PREFIX}{name}"), *value)).collect();
        let metadata =
            json!({"name": "gang", "uid": "gang", "finalizers": [FINALIZER], "annotations": annotations});
        let stored = json!({"metadata": metadata, "spec": {"components": components}}).to_string();
        let wrapper =
            Some(Wrapper::new(serde_json::from_str(&stored).unwrap(), &AppWrapperConfig::default()));
        let now = "2027-01-01T00:00:00.5Z".parse().unwrap();
        let state = State { wrapper, objects: Vec::new(), pods: Vec::new() };
        Self { state, past: Vec::new(), now, sighted_since: Some(now), is_stalled: false, writes: 0, made: 0 }
    }

    /// The phase, the reason if it is unhealthy, and the retries used if any.
    pub fn summary(&self) -> String {
        let Some(Wrapper { status, .. }) = &self.state.wrapper else { return "gone".into() };
        let reason = status.conditions.having(UNHEALTHY, true).map(|held| held.reason.clone());
        let retries = Some(status.resetting_count).filter(|count| *count > 0).map(|count| count.to_string());
        [status.phase.as_ref().map(Phase::to_string), reason, retries]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn change(&mut self, change: impl FnOnce(&mut State)) {
        self.past.push(self.state.clone());
        change(&mut self.state);
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Wrapper)) {
        let version = self.past.len().to_string();
        self.change(|state| {
            if let Some(wrapper) = &mut state.wrapper {
                wrapper.metadata.resource_version = version;
                edit(wrapper);
            }
            state
                .wrapper
                .take_if(|wrapper| wrapper.metadata.is_deleting() && wrapper.metadata.finalizers.is_empty());
        });
    }

    /// Changes the pods of a component that are not being deleted.
    pub fn edit_pods(&mut self, component: usize, count: usize, edit: impl Fn(&mut Pod)) {
        let chosen =
            |pod: &&mut Pod| pod.object.component == Some(component as u16) && pod.object.life == Life::Alive;
        self.change(|state| {
            state.pods.iter_mut().map(|(_, pod)| pod).filter(chosen).take(count).for_each(edit)
        });
    }

    pub fn fail_pod(&mut self, component: usize, exit_code: i32) {
        let time = Some(self.now.into());
        self.edit_pods(component, 1, |pod| {
            if pod.is_active() {
                pod.phase = PodPhase::Failed;
                let evidence = Evidence { exit_code: Some(exit_code.into()), ..Evidence::default() };
                pod.troubles = [Trouble { kind: TroubleKind::Failed, time, evidence }].into();
            }
        });
    }

    pub fn finish_pods(&mut self, component: usize) {
        self.edit_pods(component, 2, |pod| {
            if pod.phase == PodPhase::Running {
                pod.phase = PodPhase::Succeeded;
                Arc::make_mut(&mut pod.object).verdict = Some(Verdict::Succeeded);
            }
        });
    }

    pub fn judge_job(&mut self, verdict: Verdict) {
        let is_job = |object: &&mut Object| object.component == Some(JOB as u16) && object.verdict.is_none();
        self.change(|state| {
            state
                .objects
                .iter_mut()
                .map(|(_, job)| job)
                .filter(is_job)
                .for_each(|job| job.verdict = Some(verdict.clone()))
        });
    }

    /// One round of the garbage collector and the kubelet.
    pub fn progress(&mut self) {
        let is_stalled = self.is_stalled;
        self.change(|State { objects, pods, .. }| {
            pods.retain(|(_, pod)| pod.object.life == Life::Alive || is_stalled);
            for (_, pod) in pods {
                let owner = &pod.object.controller_uid;
                if **owner != *"gang" && objects.iter().all(|(_, object)| object.uid != *owner) {
                    Arc::make_mut(&mut pod.object).life = Life::Leaving;
                } else if pod.phase == PodPhase::Pending && !is_stalled {
                    pod.phase = PodPhase::Running;
                }
            }
        });
    }

    /// Lets time pass, with a sound controller and cluster at work throughout.
    pub fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        loop {
            let mut wake_at = None;
            for _ in 0..4 {
                self.progress();
                wake_at = self.reconcile(Mishaps::default());
            }
            if self.now == end {
                return;
            }
            self.now = wake_at.map_or(end, |moment| moment.min(end));
        }
    }

    /// Follows the reconciler's protocol, and returns when it wants to be woken.
    pub fn reconcile(&mut self, mishaps: Mishaps) -> Option<Timestamp> {
        let behind = |lag: usize| self.past.iter().rev().take(lag).next_back().unwrap_or(&self.state).clone();
        let (mut wrapper, cache) = (behind(mishaps.lags.0).wrapper?, behind(mishaps.lags.1));
        let last_write = mishaps.dies_after.map(|writes| self.writes + writes);
        let mut created: Option<Vec<Creation>> = None;
        loop {
            let mut plan = decide(&wrapper, &self.snapshot(&cache, &wrapper), created.as_deref(), self.now);
            if plan.needs_live {
                plan = decide(&wrapper, &self.snapshot(&self.state, &wrapper), created.as_deref(), self.now);
            }
            if self.state.wrapper.as_ref()?.metadata.resource_version != wrapper.metadata.resource_version {
                return None;
            }
            if plan.status != wrapper.status {
                self.write(last_write)?;
                self.edit(|stored| stored.status = plan.status.clone());
                wrapper = self.state.wrapper.clone()?;
            }
            if !plan.steps.contains(&Step::Create) || created.is_some() {
                plan.steps.iter().try_for_each(|step| self.take(step, last_write))?;
                return plan.wake_at;
            }
            let entries = wrapper.status.component_status.iter().enumerate();
            let wanted = entries.filter(|(_, entry)| !entry.conditions.is_true(RESOURCES_DEPLOYED));
            let creations = wanted.map(|(index, entry)| {
                self.write(last_write)?;
                self.create(index, &entry.name);
                Some(Creation {
                    index,
                    result: if mishaps.loses_replies {
                        Err(Obstacle::Passing("no reply".into()))
                    } else {
                        Ok(())
                    },
                })
            });
            created = Some(creations.collect::<Option<_>>()?);
        }
    }

    fn write(&mut self, last: Option<usize>) -> Option<()> {
        (Some(self.writes) != last).then(|| self.writes += 1)
    }

    fn snapshot(&self, state: &State, wrapper: &Wrapper) -> Snapshot {
        let find = |name: &String| {
            let pod = state.pods.iter().find(|(held, _)| held == name).map(|(_, pod)| pod.object.clone());
            pod.or_else(|| {
                state
                    .objects
                    .iter()
                    .find(|(held, _)| held == name)
                    .map(|(_, object)| Arc::new(object.clone()))
            })
        };
        Snapshot {
            components: wrapper.status.component_status.iter().map(|entry| find(&entry.name)).collect(),
            pods: state.pods.iter().map(|(name, pod)| (Key::new("", name), Arc::new(pod.clone()))).collect(),
            sighted_since: self.sighted_since,
            ..Snapshot::default()
        }
    }

    fn object(&mut self, component: usize, controller_uid: &str) -> Object {
        self.made += 1;
        Object {
            uid: self.made.to_string().into(),
            wrapper: "gang".into(),
            wrapper_uid: "gang".into(),
            component: Some(component as u16),
            attempt: self.state.wrapper.as_ref().map_or(0, |wrapper| wrapper.status.attempt),
            controller_uid: controller_uid.into(),
            ..Object::default()
        }
    }

    fn create(&mut self, index: usize, name: &str) {
        let State { objects, pods, .. } = &self.state;
        if objects
            .iter()
            .map(|(held, _)| held)
            .chain(pods.iter().map(|(held, _)| held))
            .any(|held| held == name)
        {
            return;
        }
        let object = self.object(index, "gang");
        let pod = |object: Object| Pod { object: Arc::new(object), node: "node".into(), ..Pod::default() };
        if index == BARE_POD {
            return self.change(|state| state.pods.push((name.to_owned(), pod(object))));
        }
        let pods: Vec<_> = (0..2)
            .filter(|_| index == JOB)
            .map(|n| (format!("{name}-{n}"), pod(self.object(JOB, &object.uid))))
            .collect();
        self.change(|state| {
            state.objects.push((name.to_owned(), object));
            state.pods.extend(pods);
        });
    }

    fn take(&mut self, step: &Step, last_write: Option<usize>) -> Option<()> {
        self.write(last_write)?;
        match step {
            Step::AddFinalizer => self.edit(|wrapper| wrapper.metadata.finalizers.push(FINALIZER.into())),
            Step::RemoveFinalizer => self.edit(|wrapper| wrapper.metadata.finalizers.clear()),
            Step::Force(_, doomed) => {
                self.change(|state| state.pods.retain(|(_, pod)| pod.object.uid != doomed.uid))
            }
            Step::Delete(_, doomed) => self.change(|state| {
                state.objects.retain(|(_, object)| object.uid != doomed.uid);
                for (_, pod) in state.pods.iter_mut().filter(|(_, pod)| pod.object.uid == doomed.uid) {
                    Arc::make_mut(&mut pod.object).life = Life::Leaving;
                }
            }),
            Step::DeleteWrapper => {
                self.edit(|wrapper| wrapper.metadata.deletion_timestamp = Some(String::new()))
            }
            Step::Create | Step::LiftGate | Step::Relabel(..) => {}
        }
        Some(())
    }
}
