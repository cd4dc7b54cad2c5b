//! `PodsReady` and the count of ready pods.

use std::time::Duration;

use oarlock_api::workload::{
    condition::{PODS_READY, RESOURCES_DEPLOYED, UNHEALTHY},
    period,
};

use super::{Planner, after, census::Census};

pub const INSUFFICIENT_PODS: &str = "InsufficientPodsReady";
const SOONEST_UPDATE: Duration = Duration::from_secs(5);
const LATEST_UPDATE: Duration = Duration::from_secs(60);

impl Planner<'_> {
    pub(super) fn become_ready(&mut self, message: &str) {
        if self.is(PODS_READY) {
            return;
        }
        let last =
            self.plan.status.attempts.last().filter(|last| !self.was_ready() && last.reason != "Suspended");
        self.plan.recovered_in =
            last.map(|last| self.now.duration_since(last.end_time.timestamp()).unsigned_abs());
        self.set(PODS_READY, true, "SufficientPodsReady", message);
    }

    /// Keeps `PodsReady` current. It is written only when it flips, however many pods there are.
    pub(super) fn is_short_for_too_long(&mut self, census: &Census) -> bool {
        if census.ready >= census.expected {
            self.become_ready("All pods are running or have succeeded");
            return false;
        }
        self.clear(PODS_READY, INSUFFICIENT_PODS);
        let (settings, deployed) = (&self.wrapper.settings, self.since(RESOURCES_DEPLOYED));
        let warmup_is_over = self.grace_is_over(period::WARMUP_GRACE, deployed, settings.warmup_grace);
        let admission_is_over =
            self.grace_is_over(period::ADMISSION_GRACE, deployed, settings.admission_grace);
        (warmup_is_over || (census.is_incomplete && admission_is_over))
            && (!self.was_ready()
                || self.grace_is_over(period::FAILURE_GRACE, self.since(PODS_READY), settings.failure_grace))
    }

    /// Whether the pods, which are not ready, have been in this attempt.
    fn was_ready(&self) -> bool {
        self.plan.status.conditions.get(PODS_READY).is_some_and(|held| held.reason == INSUFFICIENT_PODS)
    }

    /// The count rides on any other write. By itself it is written ever less often as the wait goes on.
    pub(super) fn show_progress(&mut self, ready: i64) {
        let status = &self.plan.status;
        let expected = status
            .component_status
            .iter()
            .fold(0_i64, |sum, entry| sum.saturating_add(entry.expected_pods()));
        let shown = format!("{}/{expected}", ready.min(expected));
        if shown == status.ready_pods || status.component_status.is_empty() {
            return;
        }
        if *status == self.wrapper.status {
            // A wrapper taken over from the Go operator gets no write for this alone.
            let Some(written) = status.ready_pods_time else { return };
            let flipped = self.since(PODS_READY).max(self.since(UNHEALTHY)).timestamp();
            let waited = written.timestamp().duration_since(flipped).try_into().unwrap_or_default();
            if !self.has_passed(after(written, SOONEST_UPDATE.max(waited).min(LATEST_UPDATE))) {
                return;
            }
        }
        (self.plan.status.ready_pods, self.plan.status.ready_pods_time) = (shown, Some(self.now.into()));
    }
}
