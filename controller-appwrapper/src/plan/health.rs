//! The verdict on a running gang. The first finding decides.

use oarlock_api::workload::{
    Phase,
    condition::{PODS_READY, QUOTA_RESERVED, RESOURCES_DEPLOYED, SUCCEEDED, UNHEALTHY},
    kinds::Verdict,
};

use super::{
    Planner, Step,
    census::{Census, has_succeeded},
};
use crate::observe::views::Life;

const FOUND_FAILED_PODS: &str = "FoundFailedPods";
const INSUFFICIENT_PODS: &str = "InsufficientPodsReady";

impl Planner<'_> {
    pub(super) fn running(&mut self) {
        self.record_successes();
        let snapshot = self.snapshot;
        let census = Census::take(&self.plan.status.component_status, snapshot);
        if let Some(missing) = self.missing_components() {
            return self.fault(
                "MissingComponent",
                &format!("{missing} deleted from outside{}", evidence(&census)),
                false,
            );
        }
        if let Some(failed) = self.failed_component() {
            return self.fault(
                "FailedComponent",
                &format!("{failed}{}", evidence(&census)),
                self.may_retry(&census),
            );
        }
        if census.work_is_done {
            return self.finish(&census);
        }
        if !census.failed.is_empty() {
            // With no count in it, the message stays the same as more pods fail.
            let message = evidence(&census).trim_start_matches("; ").to_owned();
            if !self.is(UNHEALTHY) {
                self.set(UNHEALTHY, true, FOUND_FAILED_PODS, &message);
            }
            if self.grace_is_over(self.since(UNHEALTHY), self.wrapper.settings.failure_grace) {
                return self.fault(FOUND_FAILED_PODS, &message, self.may_retry(&census));
            }
        } else if let Some((key, pod)) =
            snapshot.must_leave.iter().find(|(_, pod)| pod.object.life == Life::Alive)
        {
            let message =
                format!("pod {} uses a resource that is marked NoExecute on node {}", key.name(), pod.node);
            return self.end_attempt("AutopilotNoExecute", &message, Phase::Resetting);
        } else {
            self.clear(UNHEALTHY, "FoundNoFailedPods");
            if self.is_short_for_too_long(&census) {
                let Census { expected, ready, present, .. } = census;
                let message = format!(
                    "{ready} of {expected} pods are running or have succeeded; {} pending",
                    present - ready
                );
                return self.fault(INSUFFICIENT_PODS, &message, true);
            }
        }
        self.relabel_components();
        self.expire_finished_components();
    }

    /// Stores each component's success, which then outlives the component.
    fn record_successes(&mut self) {
        for (entry, found) in self.plan.status.component_status.iter_mut().zip(&self.snapshot.components) {
            if !has_succeeded(entry)
                && found.as_ref().is_some_and(|object| object.verdict == Some(Verdict::Succeeded))
            {
                entry.conditions.remove(SUCCEEDED);
                entry.conditions.set(SUCCEEDED, true, "ComponentSucceeded", "", self.now);
                // A late cache may still show the object of the attempt before.
                self.plan.needs_live = true;
            }
        }
    }

    fn missing_components(&self) -> Option<String> {
        let missing: Vec<_> = self
            .components()
            .filter(|(_, entry, found)| {
                !has_succeeded(entry) && found.is_none_or(|object| object.life != Life::Alive)
            })
            .map(|(_, entry, _)| format!("{} {}", entry.kind, entry.name))
            .collect();
        (!missing.is_empty())
            .then(|| format!("{} {}", missing.join(", "), if missing.len() == 1 { "was" } else { "were" }))
    }

    fn failed_component(&self) -> Option<String> {
        self.components().filter(|(_, entry, _)| !has_succeeded(entry)).find_map(|(_, entry, found)| {
            let Some(Verdict::Failed(why)) = &found?.verdict else { return None };
            Some(format!(
                "{} {} failed{}{why}",
                entry.kind,
                entry.name,
                if why.is_empty() { "" } else { ": " }
            ))
        })
    }

    fn may_retry(&self, census: &Census) -> bool {
        let mut exits = census.failed.iter().flat_map(|(.., failure)| &failure.exits);
        !exits.any(|exit| self.wrapper.settings.is_terminal(exit.exit_code))
    }

    /// Succeeds once no pod holds resources, and ends those that outstay their component's success.
    fn finish(&mut self, census: &Census) {
        self.clear(UNHEALTHY, "FoundNoFailedPods");
        if !self.is(PODS_READY) {
            self.set(PODS_READY, true, "SufficientPodsReady", "All work has succeeded");
        }
        if census.active.is_empty() {
            self.plan.needs_live = true;
            self.set(QUOTA_RESERVED, false, "Succeeded", "All work has succeeded");
            self.set(RESOURCES_DEPLOYED, true, "Succeeded", "");
            return self.enter(Phase::Succeeded);
        }
        let successes =
            self.plan.status.component_status.iter().filter_map(|entry| entry.conditions.get(SUCCEEDED));
        let Some(done_at) = successes.map(|held| held.last_transition_time).max() else { return };
        let settings = &self.wrapper.settings;
        if !self.grace_is_over(done_at, settings.failure_grace) {
            return;
        }
        let lingers =
            |index| census.active.iter().any(|(component, ..)| component.is_none_or(|held| held == index));
        self.delete_components(|index, entry| !entry.pod_sets.is_empty() && lingers(index));
        if self
            .grace_is_over(done_at, settings.failure_grace.saturating_add(settings.forceful_deletion_grace))
        {
            self.force(census.active.iter().map(|(_, key, pod)| (*key, *pod)));
        }
    }

    /// Keeps `PodsReady` current. It is written only when it flips, however many pods there are.
    fn is_short_for_too_long(&mut self, census: &Census) -> bool {
        let Census { expected, ready, present, .. } = *census;
        if ready >= expected {
            if !self.is(PODS_READY) {
                self.set(
                    PODS_READY,
                    true,
                    "SufficientPodsReady",
                    &format!("{expected} pods are running or have succeeded"),
                );
            }
            return false;
        }
        self.clear(PODS_READY, INSUFFICIENT_PODS);
        let (settings, deployed) = (&self.wrapper.settings, self.since(RESOURCES_DEPLOYED));
        let start_is_over = self.grace_is_over(deployed, settings.warmup_grace)
            || (present < expected && self.grace_is_over(deployed, settings.admission_grace));
        let was_ready =
            self.plan.status.conditions.get(PODS_READY).is_some_and(|held| held.reason == INSUFFICIENT_PODS);
        start_is_over && (!was_ready || self.grace_is_over(self.since(PODS_READY), settings.failure_grace))
    }

    fn relabel_components(&mut self) {
        let name = self.wrapper.metadata.name.as_str();
        let unlabelled = self.components().filter_map(|(index, _, found)| {
            found.filter(|object| *object.wrapper != *name).map(|object| Step::Relabel(index, object.clone()))
        });
        let steps: Vec<_> = unlabelled.collect();
        self.plan.steps.extend(steps);
    }
}

/// The first pod to fail, as an addition to a message.
fn evidence(census: &Census) -> String {
    let Some((key, pod, failure)) = census.failed.first() else { return String::new() };
    let place = if pod.node.is_empty() { String::new() } else { format!(" on node {}", pod.node) };
    format!("; pod {} failed{place}{failure}", key.name())
}
