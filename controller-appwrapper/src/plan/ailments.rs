//! What is wrong with a gang's pods.

use std::time::Duration;

use jiff::Timestamp;
use oarlock_api::workload::condition::{PODS_READY, UNHEALTHY};

use super::{
    Planner, after,
    census::{Census, Member},
    ending::{Blame, DISRUPTED, Ending},
    later,
};
use crate::observe::pod::{PodPhase, Restarts, Trouble, TroubleKind};

/// Fewer are common while a gang's members wait for each other.
const RESTARTS_IN_A_LOOP: i64 = 3;
/// After a run this long, the kubelet too forgets a container's crashes.
const SOUND_RUN: Duration = Duration::from_mins(10);

/// Something that has the failure grace period to clear.
pub struct Ailment {
    pub ending: Ending,
    /// False while it may already have cleared, which only time will tell.
    pub is_acute: bool,
}

impl Planner<'_> {
    /// A failed pod, a crash loop, or a pod on a node that is gone.
    pub(super) fn ailment(&mut self, census: &Census) -> Option<Ailment> {
        let failed = census.failures();
        if !failed.is_empty() {
            return Some(Ailment {
                ending: self.blamed("FoundFailedPods", "", &failed, "failed"),
                is_acute: true,
            });
        }
        let mut looping = census.troubles(|member, trouble| {
            !member.has_left && matches!(trouble.kind, TroubleKind::Restarted(_))
        });
        looping
            .retain(|(_, trouble)| self.recovers_at(trouble).is_some_and(|moment| !self.has_passed(moment)));
        if !looping.is_empty() {
            let noticed = self.is(UNHEALTHY).then(|| self.since(UNHEALTHY));
            let is_down = |trouble: &Trouble| {
                matches!(trouble.kind, TroubleKind::Restarted(Restarts { running_since: None, .. }))
            };
            let is_acute = looping
                .iter()
                .any(|(_, trouble)| is_down(trouble) || (noticed.is_some() && trouble.time > noticed));
            return Some(Ailment {
                ending: self.blamed("CrashLoop", "", &looping, "keeps restarting"),
                is_acute,
            });
        }
        let stranded = census.working.iter().find(|member| member.is_stranded && !member.has_left)?;
        // A node that has only just joined may not be in the cache.
        self.plan.needs_live |= !self.is(UNHEALTHY);
        let pod = stranded.lost_with_node();
        Some(Ailment {
            ending: Ending::new(DISRUPTED, "", Blame::Disruption).shown_by(Some(pod), "was lost"),
            is_acute: true,
        })
    }

    /// For a container in a crash loop, when it will have outlived its last run by the failure grace period.
    fn recovers_at(&self, trouble: &Trouble) -> Option<Timestamp> {
        let TroubleKind::Restarted(restarts) = trouble.kind else { return None };
        let last_run = restarts
            .last_began
            .zip(trouble.time)
            .map(|(began, ended)| ended.timestamp().duration_since(began.timestamp()));
        let last_run = last_run.map(|run| run.unsigned_abs()).unwrap_or_default();
        let is_looping =
            restarts.is_backing_off || (restarts.count >= RESTARTS_IN_A_LOOP && last_run < SOUND_RUN);
        let recovery = |since| later(after(since, last_run), self.wrapper.settings.failure_grace);
        is_looping.then(|| restarts.running_since.map_or(Timestamp::MAX, recovery))
    }

    /// The first member to have restarted, failed or been replaced, for a gang that must restart as one.
    pub(super) fn broken_rank(&self, census: &Census) -> Option<Ending> {
        const REASON: &str = "MemberRestarted";
        let ended = census.troubles(|_, trouble| match trouble.kind {
            TroubleKind::Restarted(restarts) => !restarts.is_sidecar,
            kind => kind == TroubleKind::Failed,
        });
        if !ended.is_empty() {
            return Some(self.blamed(REASON, "", &ended, "ended"));
        }
        // A pod that is younger than the gang's readiness replaced one whose going we did not see.
        let ready_at = (self.is(PODS_READY) && !census.has_turnover)
            .then(|| after(self.since(PODS_READY), Duration::from_secs(5)));
        let is_newcomer = |member: &Member| {
            ready_at.zip(member.pod.created).is_some_and(|(ready, made)| made.timestamp() > ready)
        };
        let (member, verb) = census.working.iter().find_map(|member| match member.has_left {
            true => (member.pod.phase == PodPhase::Running).then_some((member, "was deleted")),
            false => is_newcomer(member).then_some((member, "replaced another")),
        })?;
        Some(Ending::new(REASON, "", Blame::Fault).shown_by(Some(member.evidence(None)), verb))
    }

    /// An ending that the first of some troubles shows, and that any of their exit codes can make terminal.
    pub(super) fn blamed(
        &self,
        reason: &'static str,
        message: &str,
        troubles: &[(Member, &Trouble)],
        verb: &str,
    ) -> Ending {
        let is_terminal = |(_, trouble): &(Member, &Trouble)| {
            let is_sidecar =
                matches!(trouble.kind, TroubleKind::Restarted(Restarts { is_sidecar: true, .. }));
            let code = trouble.evidence.exit_code.and_then(|code| code.try_into().ok());
            !is_sidecar && code.is_some_and(|code| self.wrapper.settings.is_terminal(code))
        };
        let blame = if troubles.iter().any(is_terminal) { Blame::Terminal } else { Blame::Fault };
        Ending::new(reason, message, blame)
            .shown_by(troubles.first().map(|(member, trouble)| member.evidence(Some(trouble))), verb)
    }
}
