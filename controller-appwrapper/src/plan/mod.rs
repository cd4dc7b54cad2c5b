//! The state machine: from a wrapper, a snapshot and the time to a status and the steps that follow it.
//!
//! Phases that need no waiting are passed through in one plan, and so cost one write.

mod ailments;
mod attempt;
mod census;
mod ending;
mod health;
mod periods;
mod progress;
mod teardown;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use oarlock_api::{
    condition::{Time, Truth},
    duration::Shown,
    workload::{
        Deadline, Phase, Status,
        condition::{DELETING_RESOURCES, PODS_READY, QUOTA_RESERVED, RESOURCES_DEPLOYED, UNHEALTHY},
        is_managed_by_us, period,
    },
};
use oarlock_controller_runtime::{EventType, Key};

pub use self::attempt::{Creation, Obstacle};
use self::{
    ending::{Blame, Ending},
    periods::{after, later},
};
use crate::{
    observe::{Snapshot, object::Object},
    wrapper::Wrapper,
};

const DELETION_PAUSED: &str = "DeletionPaused";

#[derive(Debug)]
pub struct Plan {
    /// Stored before any step is taken.
    pub status: Status,
    pub phases_entered: Vec<Phase>,
    /// The reason of each reset.
    pub resets: Vec<&'static str>,
    /// Set when the pods are first ready after a reset: how long that took.
    pub recovered_in: Option<Duration>,
    pub events: Vec<(EventType, &'static str, String)>,
    pub steps: Vec<Step>,
    pub wake_at: Option<Timestamp>,
    /// The plan rests on something that a late cache can get wrong and that cannot be taken back. It
    /// must be made from a live snapshot.
    pub needs_live: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    AddFinalizer,
    RemoveFinalizer,
    /// The wrapper has finished and outlived its time to live.
    DeleteWrapper,
    /// The status has the pod sets, so Kueue may consider the wrapper.
    LiftGate,
    /// Create the components, and plan again with the results.
    Create,
    /// Give a component its labels back, so that the watch sees it.
    Relabel(usize, Arc<Object>),
    Delete(usize, Arc<Object>),
    /// Delete a pod with no grace period.
    Force(Key, Arc<Object>),
}

/// `created` has the results of a [`Step::Create`] that was just taken.
pub fn decide(wrapper: &Wrapper, snapshot: &Snapshot, created: Option<&[Creation]>, now: Timestamp) -> Plan {
    let plan = Plan {
        status: wrapper.status.clone(),
        phases_entered: Vec::new(),
        resets: Vec::new(),
        recovered_in: None,
        events: Vec::new(),
        steps: Vec::new(),
        wake_at: None,
        needs_live: false,
    };
    let mut planner = Planner { wrapper, snapshot, created, now, ready: 0, deadlines: Vec::new(), plan };
    planner.run();
    planner.plan
}

struct Planner<'a> {
    wrapper: &'a Wrapper,
    snapshot: &'a Snapshot,
    created: Option<&'a [Creation]>,
    now: Timestamp,
    /// The pods that run or have succeeded, if they were counted.
    ready: i64,
    /// Those of the current phase.
    deadlines: Vec<Deadline>,
    plan: Plan,
}

impl Planner<'_> {
    fn run(&mut self) {
        let Wrapper { metadata, spec, .. } = self.wrapper;
        let is_ours = is_managed_by_us(spec.managed_by.as_deref());
        if self.wrapper.gates_beside_ours.is_some()
            && (!is_ours || self.wrapper.status.phase.is_some())
            && !metadata.is_deleting()
        {
            return self.plan.steps.push(Step::LiftGate);
        }
        if !is_ours {
            return self.plan.steps.extend(metadata.has_our_finalizer().then_some(Step::RemoveFinalizer));
        }
        if metadata.is_deleting() {
            return self.terminating();
        }
        let will_deploy =
            !spec.suspend && !matches!(self.plan.status.phase, Some(Phase::Succeeded | Phase::Failed));
        if !metadata.has_our_finalizer() && (will_deploy || self.is(RESOURCES_DEPLOYED)) {
            return self.plan.steps.push(Step::AddFinalizer);
        }
        loop {
            let entered = self.plan.phases_entered.len();
            let phase = self.plan.status.phase;
            match phase {
                // Only someone else can have left a wrapper that is not being deleted in Terminating.
                None | Some(Phase::Suspended | Phase::Terminating) => self.suspended(),
                Some(Phase::Resuming | Phase::Running | Phase::Resetting) if spec.suspend => self.suspend(),
                Some(Phase::Resuming | Phase::Resetting) if self.miss_deadline() => {}
                Some(Phase::Resuming) => self.resuming(),
                Some(Phase::Running) => self.running(),
                Some(Phase::Resetting) => self.resetting(),
                Some(Phase::Suspending) => self.suspending(),
                Some(Phase::Succeeded) => self.succeeded(),
                Some(Phase::Failed) => self.failed(),
            }
            if self.plan.phases_entered.len() == entered {
                break;
            }
        }
        match self.plan.status.phase {
            Some(Phase::Running) => self.show_progress(self.ready),
            Some(Phase::Succeeded) => self.show_progress(i64::MAX),
            _ => self.show_progress(0),
        }
        self.show_deadlines();
    }

    fn suspended(&mut self) {
        if !self.tear_down(Phase::Suspended) {
            return;
        }
        if !self.wrapper.spec.suspend {
            return self.begin_attempt();
        }
        self.clear(QUOTA_RESERVED, "Suspended");
        if self.plan.status.phase != Some(Phase::Suspended) && self.describe_components().is_some() {
            self.enter(Phase::Suspended);
        }
    }

    fn suspend(&mut self) {
        let phase = self.plan.status.phase.unwrap_or(Phase::Running);
        self.plan.events.push((EventType::Normal, "Suspending", format!("Suspended while {phase}")));
        self.record("Suspended", "", None, false);
        self.enter(Phase::Suspending);
    }

    fn suspending(&mut self) {
        if self.tear_down(Phase::Suspended) {
            for type_ in [QUOTA_RESERVED, RESOURCES_DEPLOYED, PODS_READY, UNHEALTHY] {
                self.set(type_, false, "Suspended", "");
            }
            self.enter(Phase::Suspended);
        }
    }

    fn resetting(&mut self) {
        self.clear(PODS_READY, "Resetting");
        let (status, settings) = (&self.plan.status, &self.wrapper.settings);
        let was_disrupted = status.attempts.last().is_some_and(|last| last.disrupted);
        let pause = settings.pause_before_retry(if was_disrupted { 1 } else { status.resetting_count });
        if self.tear_down(Phase::Resetting)
            && self.period_is_over(period::RETRY_PAUSE, self.since(UNHEALTHY), pause)
        {
            self.begin_attempt();
        }
    }

    fn succeeded(&mut self) {
        let expired = !self.is(RESOURCES_DEPLOYED)
            || self.is(DELETING_RESOURCES)
            || self.period_is_over(
                period::SUCCESS_TTL,
                self.since(QUOTA_RESERVED),
                self.wrapper.settings.success_ttl,
            );
        if expired {
            self.tear_down(Phase::Succeeded);
        } else {
            self.expire_finished_components();
        }
        self.expire_wrapper();
    }

    fn failed(&mut self) {
        let hold = self.wrapper.settings.deletion_on_failure_grace;
        if self.is(RESOURCES_DEPLOYED)
            && !self.is(DELETING_RESOURCES)
            && !hold.is_zero()
            && !self.wrapper.spec.suspend
        {
            let conditions = &mut self.plan.status.conditions;
            // False since an earlier attempt's clean-up, which is not when the pause began.
            if conditions.get(DELETING_RESOURCES).is_some_and(|held| held.reason != DELETION_PAUSED) {
                conditions.remove(DELETING_RESOURCES);
            }
            self.set(
                DELETING_RESOURCES,
                false,
                DELETION_PAUSED,
                &format!("Resources are kept for {}", Shown(hold)),
            );
            if !self.period_is_over(period::DELETION_ON_FAILURE, self.since(DELETING_RESOURCES), hold) {
                return;
            }
        }
        if self.tear_down(Phase::Failed) {
            self.clear(QUOTA_RESERVED, "Failed");
            self.expire_wrapper();
        }
    }

    /// Only for a wrapper that has finished and given up its quota.
    fn expire_wrapper(&mut self) {
        let ttl = self.wrapper.settings.ttl_after_finished;
        if ttl.is_some_and(|ttl| {
            self.period_is_over(period::TTL_AFTER_FINISHED, self.since(QUOTA_RESERVED), ttl)
        }) {
            self.plan.steps = vec![Step::DeleteWrapper];
        }
    }

    /// Fails a wrapper that has held its quota for too long, retries included, and says whether it did.
    fn miss_deadline(&mut self) -> bool {
        let Some(deadline) = self.wrapper.settings.active_deadline else { return false };
        let is_missed = self.period_is_over(period::ACTIVE_DEADLINE, self.since(QUOTA_RESERVED), deadline);
        if is_missed {
            self.end(Ending::new(
                "DeadlineExceeded",
                format!("not finished within {}", Shown(deadline)),
                Blame::Terminal,
            ));
        }
        is_missed
    }

    fn terminating(&mut self) {
        let metadata = &self.wrapper.metadata;
        if self.plan.status.phase != Some(Phase::Terminating) {
            self.enter(Phase::Terminating);
        }
        let is_cleared = self.tear_down(Phase::Terminating);
        self.show_deadlines();
        if !is_cleared {
            return;
        }
        self.clear(QUOTA_RESERVED, "Terminating");
        if metadata.has_our_finalizer() {
            self.plan.steps.push(Step::RemoveFinalizer);
            if metadata.finalizers.len() == 1 {
                // The wrapper is about to vanish, which says it all.
                self.plan.status = self.wrapper.status.clone();
            }
        }
    }

    fn enter(&mut self, phase: Phase) {
        (self.plan.status.phase, self.plan.status.phase_time) = (Some(phase), Some(self.now.into()));
        self.plan.phases_entered.push(phase);
        self.deadlines.clear();
    }

    fn is(&self, type_: &str) -> bool {
        self.plan.status.conditions.is_true(type_)
    }

    fn set(&mut self, type_: &str, status: impl Into<Truth>, reason: &str, message: &str) {
        self.plan.status.conditions.set(type_, status, reason, message, self.now);
    }

    /// Makes a condition False if it is True, and otherwise leaves its reason and time alone.
    fn clear(&mut self, type_: &str, reason: &str) {
        if self.is(type_) {
            self.set(type_, false, reason, "");
        }
    }

    /// When a condition took its status; long ago if it is absent.
    fn since(&self, type_: &str) -> Time {
        self.plan
            .status
            .conditions
            .get(type_)
            .map_or(Timestamp::UNIX_EPOCH.into(), |held| held.last_transition_time)
    }
}
