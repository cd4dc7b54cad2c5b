//! Ending an attempt: who is to blame, what comes next, and the record that stays.

use std::time::Duration;

use oarlock_api::{
    problem::cut,
    workload::{
        Attempt, Disruption, Evidence, Phase,
        condition::{RESOURCES_DEPLOYED, UNHEALTHY},
    },
};
use oarlock_controller_runtime::EventType;

use super::{
    Planner, after,
    census::{Census, Member},
};
use crate::{
    observe::{object::LONGEST_DETAIL, pod::TroubleKind},
    wrapper::started_by_go,
};

pub const DISRUPTED: &str = "Disrupted";
const MOST_ATTEMPTS_KEPT: usize = 10;
/// How long after a disruption the other members may still fail of it. Collective libraries wait up
/// to half an hour for a peer that is gone.
const AFTERMATH: Duration = Duration::from_mins(35);
/// A drain disrupts many pods, and need not cost a write for each.
const ONE_DISRUPTION: Duration = Duration::from_mins(1);

pub struct Ending {
    pub reason: &'static str,
    pub message: String,
    pub pod: Option<Evidence>,
    pub blame: Blame,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    /// Uses up a retry.
    Fault,
    /// Is not retried.
    Terminal,
    /// Someone ended it on purpose, so it is not retried even after a disruption.
    Stop,
    /// Is retried under a limit of its own.
    Disruption,
}

impl Ending {
    pub fn new(reason: &'static str, message: impl Into<String>, blame: Blame) -> Self {
        Self { reason, message: message.into(), pod: None, blame }
    }

    /// Adds the pod that shows the cause. `verb` says what it did.
    pub fn shown_by(mut self, pod: Option<Evidence>, verb: &str) -> Self {
        let Some(pod) = pod else { return self };
        let mut text = format!("pod {} {verb}", pod.name);
        let mut add = |before: &str, part: &str, after: &str| {
            text.extend([before, part, after].into_iter().filter(|_| !part.is_empty()))
        };
        add(" on node ", &pod.node, "");
        add(": container ", &pod.container, "");
        add(" exited with code ", &pod.exit_code.map(|code| code.to_string()).unwrap_or_default(), "");
        add(" (", &pod.reason, ")");
        add(": ", pod.message.trim(), "");
        self.message = if self.message.is_empty() { text } else { format!("{}; {text}", self.message) };
        Self { pod: Some(pod), ..self }
    }
}

impl Planner<'_> {
    /// Resetting if the limit for its kind of blame allows, else Failed.
    pub(super) fn end(&mut self, mut ending: Ending) {
        let (status, settings) = (&mut self.plan.status, &self.wrapper.settings);
        let (count, limit) = match ending.blame {
            Blame::Disruption => (&mut status.disruption_count, settings.disruption_limit),
            Blame::Fault => (&mut status.resetting_count, settings.retry_limit),
            Blame::Terminal | Blame::Stop => (&mut status.resetting_count, i64::MIN),
        };
        let retry = *count < limit;
        if retry {
            *count += 1;
            self.plan.resets.push(ending.reason);
        } else if ending.blame == Blame::Disruption {
            ending.message += &format!("; the disruptionLimit of {limit} is used up");
        }
        self.plan.needs_live |= self.is(RESOURCES_DEPLOYED);
        self.set(UNHEALTHY, true, ending.reason, &ending.message);
        self.plan.events.push((
            EventType::Warning,
            UNHEALTHY,
            format!("{}: {}", ending.reason, ending.message),
        ));
        self.record(ending.reason, &ending.message, ending.pod, ending.blame == Blame::Disruption);
        self.enter(if retry { Phase::Resetting } else { Phase::Failed });
    }

    /// Like [`end`](Self::end), unless the trouble follows from a disruption. The exit codes of members
    /// that lost a peer say nothing, so even a terminal one is then excused.
    pub(super) fn end_unless_disrupted(&mut self, ending: Ending, census: &Census) {
        let failed_at = census.failures().first().and_then(|(_, trouble)| trouble.time);
        let began = if self.is(UNHEALTHY) { self.since(UNHEALTHY) } else { self.now.into() };
        // Its peers often notice that a node is gone before Kubernetes marks its pods.
        let is_cut_off = |member: &&Member| {
            member.is_stranded || self.snapshot.unreachable_nodes.contains(&member.pod.node)
        };
        let cut_off = census.working.iter().filter(|member| member.pod.is_active()).find(is_cut_off);
        let cut_off =
            cut_off.map(|member| Box::new(Disruption { time: began, pod: member.lost_with_node() }));
        let excuse = cut_off.or_else(|| self.plan.status.last_disruption.clone()).filter(|disruption| {
            let failed_before =
                failed_at.is_some_and(|time| after(time, ONE_DISRUPTION) < disruption.time.timestamp());
            ending.blame != Blame::Stop
                && !failed_before
                && began.timestamp() < after(disruption.time, AFTERMATH)
        });
        match excuse {
            Some(disruption) => {
                let what_followed = format!("{}: {}", ending.reason, ending.message);
                let mut excused =
                    Ending::new(DISRUPTED, "", Blame::Disruption).shown_by(Some(disruption.pod), "was lost");
                excused.message += &format!("; then {what_followed}");
                self.end(excused);
            }
            None => self.end(ending),
        }
    }

    /// Stores the latest disruption, since its pod may be gone long before the harm shows.
    pub(super) fn record_disruption(&mut self, census: &Census) {
        let marked = census.troubles(|_, trouble| trouble.kind == TroubleKind::Disrupted);
        let held = self.plan.status.last_disruption.as_deref();
        // One with no time of its own counts from when it is first seen.
        let latest = marked.iter().rev().find_map(|(member, trouble)| {
            let time = trouble.time.or_else(|| held.is_none().then_some(self.now.into()))?;
            Some(Disruption { time, pod: member.evidence(Some(trouble)) })
        });
        if let Some(latest) = latest.filter(|latest| {
            held.is_none_or(|held| latest.time.timestamp() > after(held.time, ONE_DISRUPTION))
        }) {
            self.plan.status.last_disruption = Some(Box::new(latest));
        }
    }

    /// Adds the current attempt to the history, if one is under way.
    pub(super) fn record(&mut self, reason: &str, message: &str, pod: Option<Evidence>, disrupted: bool) {
        if !matches!(self.plan.status.phase, Some(Phase::Resuming | Phase::Running)) {
            return;
        }
        let (start_time, status) = (self.since(RESOURCES_DEPLOYED), &mut self.plan.status);
        let attempt = if started_by_go(status) { 0 } else { status.attempt };
        let (reason, message) = (reason.to_owned(), cut(message, 2 * LONGEST_DETAIL).to_owned());
        status.attempts.push(Attempt {
            attempt,
            start_time,
            end_time: self.now.into(),
            reason,
            message,
            disrupted,
            pod,
        });
        status.attempts.drain(..status.attempts.len().saturating_sub(MOST_ATTEMPTS_KEPT));
        status.last_disruption = None;
    }
}
