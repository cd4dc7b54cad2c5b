//! The verdict on a running gang. The first finding decides.

use oarlock_api::workload::{
    Evidence, Phase,
    condition::{QUOTA_RESERVED, RESOURCES_DEPLOYED, SUCCEEDED, UNHEALTHY},
    kinds::Verdict,
    period,
};

use super::{
    Planner, Step,
    ailments::Ailment,
    census::{Census, has_succeeded},
    ending::{Blame, DISRUPTED, Ending},
    progress::INSUFFICIENT_PODS,
};
use crate::observe::{
    is_pod,
    object::Life,
    pod::{PodPhase, TroubleKind},
};

impl Planner<'_> {
    pub(super) fn running(&mut self) {
        self.record_successes();
        let census = Census::take(&self.plan.status, self.snapshot, &self.wrapper.kinds);
        self.ready = census.ready;
        self.record_disruption(&census);
        if let Some(ending) = self.missing_components(&census) {
            return self.end(ending);
        }
        if let Some(ending) = self.failed_component(&census) {
            return self.end_unless_disrupted(ending, &census);
        }
        if census.work_is_done {
            return self.finish(&census);
        }
        if self.miss_deadline() {
            return;
        }
        if let Some(ending) =
            self.wrapper.settings.restart_whole_gang.then(|| self.broken_rank(&census)).flatten()
        {
            return self.end_unless_disrupted(ending, &census);
        }
        if let Some(ending) = self.ailing_too_long(&census) {
            return if ending.blame == Blame::Disruption {
                self.end(ending)
            } else {
                self.end_unless_disrupted(ending, &census)
            };
        }
        self.relabel_components();
        self.expire_finished_components();
    }

    /// The ending for what has had its grace period.
    fn ailing_too_long(&mut self, census: &Census) -> Option<Ending> {
        if let Some(Ailment { ending, is_acute }) = self.ailment(census) {
            // Only the first finding is written, however many pods follow.
            if !self.is(UNHEALTHY) {
                self.set(UNHEALTHY, true, ending.reason, &ending.message);
            }
            return (self.grace_is_over(
                period::FAILURE_GRACE,
                self.since(UNHEALTHY),
                self.wrapper.settings.failure_grace,
            ) && is_acute)
                .then_some(ending);
        }
        if let Some(member) = census
            .working
            .iter()
            .find(|member| !member.has_left && self.snapshot.must_leave.contains(member.key))
        {
            let message = format!(
                "pod {} uses a resource that is marked NoExecute on node {}",
                member.key.name(),
                member.pod.node
            );
            return Some(Ending {
                pod: Some(member.evidence(None)),
                ..Ending::new("AutopilotNoExecute", message, Blame::Disruption)
            });
        }
        self.clear(UNHEALTHY, "FoundNoFailedPods");
        let pending = || {
            census.working.iter().filter(|member| !member.has_left && member.pod.phase == PodPhase::Pending)
        };
        let message = if self.is_short_for_too_long(census) {
            let Census { expected, ready, present, .. } = *census;
            format!("{ready} of {expected} pods are running or have succeeded; {} pending", present - ready)
        } else {
            // Where pods run in turn, earlier successes fill the count, and would hide one that never starts.
            let oldest =
                pending().filter_map(|member| member.pod.created).min().filter(|_| census.has_turnover)?;
            // Not shown as a deadline, which would cost a write for each pod.
            self.has_passed(self.end_of_grace(oldest, self.wrapper.settings.warmup_grace))
                .then(|| "the next pod is still pending".to_owned())?
        };
        let blocked =
            census.troubles(|member, trouble| !member.has_left && trouble.kind == TroubleKind::Blocked);
        let silent = pending().next().filter(|_| blocked.is_empty()).map(|member| member.evidence(None));
        Some(
            self.blamed(INSUFFICIENT_PODS, &message, &blocked, "never started")
                .shown_by(silent, "never started"),
        )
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

    /// A component that was deleted ends the wrapper. A bare Pod that the cluster took is only a
    /// disruption, and so is one whose going nobody saw: to run it again is the smaller mistake.
    fn missing_components(&self, census: &Census) -> Option<Ending> {
        let (mut deleted, mut lost) = (Vec::new(), None);
        for (_, entry, found) in self.components().filter(|(_, entry, _)| !has_succeeded(entry)) {
            let is_there = found.is_some_and(|object| object.life == Life::Alive);
            let is_bare_pod = is_pod(&entry.api_version, &entry.kind);
            let member = || census.working.iter().find(|member| member.key.name() == entry.name);
            match is_bare_pod.then(member) {
                Some(Some(member)) if member.pod.was_disrupted() => {
                    let mark =
                        member.pod.troubles.iter().find(|trouble| trouble.kind == TroubleKind::Disrupted);
                    lost = lost.or(Some(member.evidence(mark)));
                }
                Some(Some(member)) if member.is_stranded => lost = lost.or(Some(member.lost_with_node())),
                _ if is_there => {}
                Some(member) if member.is_none_or(|member| !member.has_left) => {
                    lost = lost.or(Some(Evidence { name: entry.name.clone(), ..Default::default() }));
                }
                _ => deleted.push(format!("{} {}", entry.kind, entry.name)),
            }
        }
        if deleted.is_empty() {
            return lost
                .map(|pod| Ending::new(DISRUPTED, "", Blame::Disruption).shown_by(Some(pod), "was lost"));
        }
        let message = format!(
            "{} {} deleted from outside",
            deleted.join(", "),
            if deleted.len() == 1 { "was" } else { "were" }
        );
        let failed = census.troubles(|_, trouble| trouble.kind == TroubleKind::Failed);
        Some(Ending {
            blame: Blame::Terminal,
            ..self.blamed("MissingComponent", &message, &failed, "failed")
        })
    }

    fn failed_component(&self, census: &Census) -> Option<Ending> {
        self.components().filter(|(_, entry, _)| !has_succeeded(entry)).find_map(|(_, entry, found)| {
            let (verb, why) = match found?.verdict.as_ref()? {
                Verdict::Succeeded => return None,
                Verdict::Failed(why) => ("failed", why),
                Verdict::Stopped(why) => ("was stopped", why),
            };
            let message = format!(
                "{} {} {verb}{}{why}",
                entry.kind,
                entry.name,
                if why.is_empty() { "" } else { ": " }
            );
            // A Job whose containers restart in place has no failed pod, only restarted ones.
            let mut troubles = census.troubles(|_, trouble| trouble.kind == TroubleKind::Failed);
            if troubles.is_empty() {
                troubles = census.troubles(|_, trouble| matches!(trouble.kind, TroubleKind::Restarted(_)));
            }
            let ending = self.blamed("FailedComponent", &message, &troubles, "failed");
            Some(if verb == "failed" { ending } else { Ending { blame: Blame::Stop, ..ending } })
        })
    }

    /// Succeeds once no pod holds resources, and ends those that outstay their component's success.
    fn finish(&mut self, census: &Census) {
        const DONE: &str = "All work has succeeded";
        self.clear(UNHEALTHY, "FoundNoFailedPods");
        self.become_ready(DONE);
        if census.active.is_empty() {
            self.plan.needs_live = true;
            self.record("Succeeded", "", None, false);
            self.set(QUOTA_RESERVED, false, "Succeeded", DONE);
            self.set(RESOURCES_DEPLOYED, true, "Succeeded", "");
            return self.enter(Phase::Succeeded);
        }
        let successes =
            self.plan.status.component_status.iter().filter_map(|entry| entry.conditions.get(SUCCEEDED));
        let Some(done_at) = successes.map(|held| held.last_transition_time).max() else { return };
        let settings = &self.wrapper.settings;
        if self.grace_is_over(period::FAILURE_GRACE, done_at, settings.failure_grace) {
            let lingers =
                |index| census.active.iter().any(|member| member.component.is_none_or(|held| held == index));
            self.delete_components(|index, entry| !entry.pod_sets.is_empty() && lingers(index));
            let is_overdue = self.grace_is_over(
                period::FORCEFUL_DELETION,
                done_at,
                settings.failure_grace.saturating_add(settings.forceful_deletion_grace),
            );
            self.force(census.active.iter().map(|member| (member.key, member.pod)), is_overdue);
        }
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
