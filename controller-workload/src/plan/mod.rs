//! Picks the next step for a wrapper and its Workloads. The write that a step makes brings on the next.
//!
//! One rule runs through all of it: a Workload that holds quota is not released, finished or let go
//! while its wrapper says that it is using that quota.

mod desired;
mod start;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use oarlock_api::{
    json::type_of,
    kueue::{
        self, Setup,
        condition::{ADMITTED, EVICTED, FINISHED, PODS_READY, QUOTA_RESERVED},
        key, max_execution_seconds, prebuilt_workload, queue_name,
    },
    problem::Quoted,
    workload::{AppWrapper, Phase, PodSetInfo, condition, is_managed_by_us},
};
use oarlock_controller_runtime::EventType;
use serde_json::{Value, json};

use self::start::Obstacle;
use crate::observe::{
    Flavor, Snapshot,
    workload::{Shape, Workload},
};

pub const WAIT_FOR_START: &str = "WaitForStart";
const WAIT_FOR_RECOVERY: &str = "WaitForRecovery";
const RECOVERED: &str = "Recovered";

/// The cluster-wide objects that plans refer to.
pub trait Catalog {
    fn flavor(&self, name: &str) -> Option<Arc<Flavor>>;
    fn workload_priority(&self, class: &str) -> Option<i32>;
    fn pod_priority(&self, class: &str) -> Option<i32>;
    fn default_pod_class(&self) -> Option<String>;
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Create(Value),
    /// A merge patch.
    Update(Arc<Workload>, Value),
    /// Make the wrapper the controller of a prebuilt Workload, with this reference.
    Adopt(Arc<Workload>, Value),
    Delete(Arc<Workload>),
    RemoveFinalizer(Arc<Workload>),
    /// With a reason and a message.
    Finish(Arc<Workload>, &'static str, String),
    /// With a reason.
    SetPodsReady(Arc<Workload>, bool, &'static str),
    /// Give back the quota of an evicted Workload.
    Release(Arc<Workload>),
    /// Unsuspend the wrapper, with these infos for each component and this message.
    Start(Vec<Vec<PodSetInfo>>, String),
    /// Suspend the wrapper, for this reason.
    Stop(String),
    /// Only an Event, with a reason and a message.
    Report(EventType, &'static str, String),
}

impl Step {
    /// Whether it stops work or frees quota on evidence that a late cache can get wrong.
    pub fn needs_live(&self) -> bool {
        match self {
            Self::Stop(_) | Self::Release(_) | Self::Delete(_) | Self::Adopt(..) => true,
            Self::RemoveFinalizer(workload) => !workload.is(FINISHED),
            // A wrapper never leaves these two phases.
            Self::Finish(_, reason, _) => !matches!(*reason, "Succeeded" | "Failed"),
            _ => false,
        }
    }
}

/// `covered` says whether jobs are queued in the wrapper's namespace.
pub fn decide(snapshot: &Snapshot, setup: &Setup, covered: bool, catalog: &impl Catalog) -> Option<Step> {
    let wrapper =
        snapshot.wrapper.as_deref().filter(|wrapper| !wrapper.metadata.is_deleting() || is_active(wrapper));
    let is_own = |workload: &&Arc<Workload>| {
        workload.wrapper().zip(wrapper).is_some_and(|(owner, of)| owner.uid == of.metadata.uid)
    };
    let (own, orphans): (Vec<_>, Vec<_>) = snapshot.workloads.iter().partition(is_own);
    if let Some(step) =
        orphans.into_iter().find_map(|orphan| wind_up(orphan, "OwnerNotFound", "The AppWrapper is gone"))
    {
        return Some(step);
    }
    let wrapper = wrapper.filter(|wrapper| !wrapper.metadata.is_deleting())?;
    let planner = Planner { wrapper, setup, catalog };
    let wants_queue = queue_name(&wrapper.metadata).is_some() || setup.manages_unlabelled;
    if !(covered && wants_queue) {
        // A Workload that exists is still followed, and goes only with the queue's name, once it is unused.
        let first = own.first()?;
        if !wants_queue && wrapper.spec.suspend && !is_active(wrapper) && !first.is(FINISHED) {
            return Some(Step::Delete(Arc::clone(first)));
        }
    }
    if let Some(reason) = planner.ending() {
        return own.into_iter().find_map(|workload| {
            wind_up(workload, reason, &format!("The AppWrapper has {}", reason.to_lowercase()))
        });
    }
    let pod_sets = match desired::pod_sets(wrapper, &setup.kinds) {
        Ok(pod_sets) => pod_sets,
        Err(why) => {
            return match own.iter().find(|workload| workload.holds_quota()) {
                Some(workload) => planner.follow(workload),
                None => planner.once_stopped(&why.clone(), || Some(cannot_queue(why))),
            };
        }
    };
    match prebuilt_workload(&wrapper.metadata) {
        Some(name) => planner.with_prebuilt(name, snapshot.prebuilt.as_ref(), &own, &pod_sets),
        None => planner.with_own(&own, pod_sets),
    }
}

struct Planner<'a, C> {
    wrapper: &'a AppWrapper,
    setup: &'a Setup,
    catalog: &'a C,
}

impl<C: Catalog> Planner<'_, C> {
    fn ending(&self) -> Option<&'static str> {
        let status = &self.wrapper.status;
        match status.phase {
            Some(Phase::Succeeded) => Some("Succeeded"),
            Some(Phase::Failed) if !status.conditions.is_true(condition::RESOURCES_DEPLOYED) => {
                Some("Failed")
            }
            _ => None,
        }
    }

    /// `then`, once the wrapper is suspended and has nothing left running.
    fn once_stopped(&self, why: &str, then: impl FnOnce() -> Option<Step>) -> Option<Step> {
        match (self.wrapper.spec.suspend, is_active(self.wrapper)) {
            (false, _) => Some(Step::Stop(why.to_owned())),
            (true, true) => None,
            (true, false) => then(),
        }
    }

    fn with_own(&self, own: &[&Arc<Workload>], pod_sets: Vec<Value>) -> Option<Step> {
        let shapes: Vec<_> = pod_sets.iter().cloned().map(Shape::from).collect();
        let matching = own
            .iter()
            .filter(|workload| matches(workload, &shapes))
            .max_by_key(|workload| workload.holds_quota());
        let Some(workload) = matching else {
            return self.once_stopped("It has no Workload that matches it", || {
                Some(match own {
                    [only] if !only.is(QUOTA_RESERVED) && !only.metadata.is_deleting() => {
                        rewrite(only, &pod_sets)
                    }
                    [first, ..] => Step::Delete(Arc::clone(first)),
                    [] => desired::workload(&self.wrapper.metadata, pod_sets, self.setup, self.catalog)
                        .map_or_else(cannot_queue, Step::Create),
                })
            });
        };
        if let Some(step) = discard_others(own, &workload.metadata.name) {
            return Some(step);
        }
        // One that the Go operator wrote may leave out a sidecar. It is put right while it holds no quota.
        if !counts_all(workload, &shapes) && !workload.is(QUOTA_RESERVED) && !workload.is(FINISHED) {
            return Some(rewrite(workload, &pod_sets));
        }
        self.follow(workload).or_else(|| self.sync(workload))
    }

    fn with_prebuilt(
        &self,
        name: &str,
        found: Option<&Arc<Workload>>,
        own: &[&Arc<Workload>],
        pod_sets: &[Value],
    ) -> Option<Step> {
        let (metadata, is_idle) =
            (&self.wrapper.metadata, self.wrapper.spec.suspend && !is_active(self.wrapper));
        if let Some(step) = discard_others(own, name).filter(|_| is_idle) {
            return Some(step);
        }
        let Some(workload) =
            found.filter(|found| found.metadata.controller().is_none_or(|owner| owner.uid == metadata.uid))
        else {
            let why = format!("prebuilt Workload {} does not exist, or belongs to another job", Quoted(name));
            return self.once_stopped(&why.clone(), || Some(cannot_queue(why)));
        };
        if workload.metadata.controller().is_none() {
            return Some(Step::Adopt(workload.clone(), metadata.controller_reference()));
        }
        let shapes: Vec<_> = pod_sets.iter().cloned().map(Shape::from).collect();
        if !matches(workload, &shapes) || (is_idle && !counts_all(workload, &shapes)) {
            let why = "The prebuilt Workload does not match the AppWrapper";
            return self.once_stopped(why, || wind_up(workload, "OutOfSync", why));
        }
        self.follow(workload)
    }

    /// Makes the wrapper do what Kueue has decided, and tells Kueue how it is doing.
    fn follow(&self, workload: &Arc<Workload>) -> Option<Step> {
        let spec = &self.wrapper.spec;
        if workload.is(FINISHED) {
            // Another manager's wrapper hears that it has ended only after its Workload does.
            let runs_on = !spec.suspend && is_managed_by_us(spec.managed_by.as_deref());
            return if runs_on {
                Some(Step::Stop("Its Workload has finished".into()))
            } else {
                let_go(workload)
            };
        }
        if workload.metadata.is_deleting() {
            return self.once_stopped("Its Workload was deleted", || let_go(workload));
        }
        if let Some(eviction) = workload.status.conditions.having(EVICTED, true) {
            return self.once_stopped(&eviction.message, || {
                workload.is(QUOTA_RESERVED).then(|| Step::Release(workload.clone()))
            });
        }
        // Applying the user's file again takes the infos away, and the next attempt would lack them.
        let lacks_infos = spec.components.iter().all(|component| component.pod_set_infos.is_empty());
        match (workload.is(ADMITTED), spec.suspend) {
            (true, true) => Some(self.start(workload)),
            (true, false) if lacks_infos => self.pods_ready(workload).or_else(|| Some(self.start(workload))),
            (false, false) => Some(Step::Stop("Its Workload is not admitted".into())),
            _ => self.pods_ready(workload),
        }
    }

    fn start(&self, workload: &Arc<Workload>) -> Step {
        let infos = match start::pod_set_infos(workload, self.catalog) {
            Ok(infos) => infos,
            Err(Obstacle::Conflict(why)) if self.wrapper.spec.suspend && !is_active(self.wrapper) => {
                return Step::Finish(workload.clone(), "FailedToStart", why);
            }
            Err(Obstacle::Conflict(why)) => return Step::Report(EventType::Warning, "CannotStart", why),
            Err(Obstacle::MissingFlavor(name)) => {
                return Step::Report(
                    EventType::Warning,
                    "CannotStart",
                    format!("ResourceFlavor {name} does not exist"),
                );
            }
        };
        let mut infos = infos.into_iter();
        let components = self.wrapper.pod_sets(&self.setup.kinds).unwrap_or_default();
        let queue = workload.status.admission.as_ref().map_or("", |admission| &admission.cluster_queue);
        let mut by_component: Vec<Vec<_>> =
            components.iter().map(|sets| infos.by_ref().take(sets.len()).collect()).collect();
        for (component, infos) in self.wrapper.spec.components.iter().zip(&mut by_component) {
            let manifest = component.template.parse().unwrap_or_default();
            let [api_version, kind] = type_of(&manifest);
            if self.setup.may_queue_again(api_version, kind) {
                infos.iter_mut().for_each(start::leave_room_for_a_child);
            }
        }
        Step::Start(by_component, format!("Admitted by ClusterQueue {queue}"))
    }

    fn pods_ready(&self, workload: &Arc<Workload>) -> Option<Step> {
        // Kueue reads an absent condition as this one, so writing it would only race with admission.
        let held = workload.status.conditions.get(PODS_READY).map_or(WAIT_FOR_START, |held| &held.reason);
        let is_ready = workload.is(ADMITTED) && self.wrapper.status.conditions.is_true(condition::PODS_READY);
        let reason = match (is_ready, held) {
            (true, WAIT_FOR_RECOVERY | RECOVERED) => RECOVERED,
            (true, _) => "Started",
            (false, _) if workload.is(ADMITTED) && (workload.is(PODS_READY) || held == WAIT_FOR_RECOVERY) => {
                WAIT_FOR_RECOVERY
            }
            (false, _) => WAIT_FOR_START,
        };
        (reason != held || is_ready != workload.is(PODS_READY))
            .then(|| Step::SetPodsReady(workload.clone(), is_ready, reason))
    }

    /// Carries changed labels over to the Workload, as far as its state allows.
    fn sync(&self, workload: &Arc<Workload>) -> Option<Step> {
        if workload.is(FINISHED) || workload.metadata.is_deleting() {
            return None;
        }
        let (wrapper, held, is_reserved) =
            (&self.wrapper.metadata, &workload.spec, workload.is(QUOTA_RESERVED));
        let mut patch = Value::Null;
        let gates = wrapper.annotation(key::ADMISSION_GATED_BY);
        if gates != workload.metadata.annotation(key::ADMISSION_GATED_BY) {
            patch["metadata"]["annotations"][key::ADMISSION_GATED_BY] = json!(gates);
        }
        if !is_reserved && queue_name(wrapper).unwrap_or_default() != held.queue_name {
            patch["spec"]["queueName"] = json!(queue_name(wrapper));
        }
        if !workload.is(ADMITTED) && max_execution_seconds(wrapper) != held.maximum_execution_time_seconds {
            patch["spec"]["maximumExecutionTimeSeconds"] = json!(max_execution_seconds(wrapper));
        }
        let wanted = wrapper.label(key::PRIORITY_CLASS).filter(|name| !name.is_empty());
        let class = held.priority_class_ref.as_ref();
        if wanted.is_some_and(|name| {
            class.map_or(!is_reserved, |class| class.group == kueue::GROUP && class.name != name)
        }) {
            match desired::priority(wrapper, &[], self.catalog) {
                Ok((class, priority)) => {
                    (patch["spec"]["priorityClassRef"], patch["spec"]["priority"]) =
                        (json!(class), json!(priority))
                }
                Err(why) if patch.is_null() => return Some(cannot_queue(why)),
                Err(_) => {}
            }
        }
        if patch.is_null() { pending_checks(workload) } else { Some(Step::Update(workload.clone(), patch)) }
    }
}

/// Whether the wrapper says that it uses quota.
pub fn is_active(wrapper: &AppWrapper) -> bool {
    wrapper.status.conditions.is_true(condition::QUOTA_RESERVED)
}

/// Only counts and containers' requests are compared, so that a Workload which the Go operator wrote,
/// or into which a server wrote defaults, stays good.
fn matches(workload: &Workload, shapes: &[Shape]) -> bool {
    let same = |(held, ours): (&Shape, &Shape)| {
        held.count == ours.count
            && held.containers.len() == ours.containers.len()
            && held.containers.iter().zip(&ours.containers).all(|(held, ours)| covers(held, ours))
    };
    workload.spec.pod_sets.len() == shapes.len() && workload.spec.pod_sets.iter().zip(shapes).all(same)
}

/// Whether sidecars, pod-level resources, runtime classes and claims are all there too.
fn counts_all(workload: &Workload, shapes: &[Shape]) -> bool {
    workload
        .spec
        .pod_sets
        .iter()
        .zip(shapes)
        .all(|(held, ours)| covers(&held.per_pod, &ours.per_pod) && held.extras >= ours.extras)
}

fn covers<T: PartialEq>(held: &[T], wanted: &[T]) -> bool {
    wanted.iter().all(|amount| held.contains(amount))
}

fn rewrite(workload: &Arc<Workload>, pod_sets: &[Value]) -> Step {
    Step::Update(workload.clone(), json!({"spec": {"podSets": pod_sets}}))
}

fn discard_others(own: &[&Arc<Workload>], kept: &str) -> Option<Step> {
    let is_other = |workload: &&&Arc<Workload>| {
        workload.metadata.name != kept && (workload.has_finalizer() || !workload.metadata.is_deleting())
    };
    own.iter().find(is_other).map(|other| Step::Delete(Arc::clone(other)))
}

/// Finishes a Workload, and then lets it go.
fn wind_up(workload: &Arc<Workload>, reason: &'static str, message: &str) -> Option<Step> {
    if workload.is(FINISHED) || workload.metadata.is_deleting() {
        return let_go(workload);
    }
    Some(Step::Finish(workload.clone(), reason, message.to_owned()))
}

fn let_go(workload: &Arc<Workload>) -> Option<Step> {
    workload.has_finalizer().then(|| Step::RemoveFinalizer(workload.clone()))
}

fn pending_checks(workload: &Workload) -> Option<Step> {
    let pending = workload
        .status
        .admission_checks
        .iter()
        .filter(|check| check.state == "Pending" && !check.message.is_empty());
    let lines: Vec<_> = pending.map(|check| format!("{}: {}", check.name, check.message)).collect();
    (workload.is(QUOTA_RESERVED) && !lines.is_empty())
        .then(|| Step::Report(EventType::Normal, "UpdatedAdmissionCheck", lines.join("; ")))
}

fn cannot_queue(why: String) -> Step {
    Step::Report(EventType::Warning, "CannotQueue", why)
}
