//! Counts a wrapper's pods against what its components should have, and gathers their troubles.

use std::sync::Arc;

use oarlock_api::workload::{
    ComponentStatus, Evidence, Status,
    condition::{RESOURCES_DEPLOYED, SUCCEEDED},
    kinds::Kinds,
};
use oarlock_controller_runtime::Key;

use crate::observe::{
    Snapshot,
    object::Life,
    pod::{Pod, PodPhase, Trouble, TroubleKind},
};

/// A component that has succeeded counts as all its pods, whatever became of them. No component's
/// surplus makes up for another's shortfall.
#[derive(Debug, Default)]
pub struct Census<'a> {
    pub expected: i64,
    /// Running or succeeded.
    pub ready: i64,
    /// Ready or pending.
    pub present: i64,
    /// Pods are missing of a kind that makes them all at once.
    pub is_incomplete: bool,
    /// Every component with pods has done its work, though pods may linger.
    pub work_is_done: bool,
    /// Some pod has ended its work, so a new one need not be a replacement.
    pub has_turnover: bool,
    /// The pods that may still hold resources.
    pub active: Vec<Member<'a>>,
    /// This attempt's pods of components that have not succeeded: those that are there, and those seen to go.
    pub working: Vec<Member<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub key: &'a Key,
    pub pod: &'a Pod,
    pub component: Option<usize>,
    /// It is gone, or going.
    pub has_left: bool,
    /// It is active, on a node that does not exist.
    pub is_stranded: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    pending: i64,
    running: i64,
    succeeded: i64,
    unfinished: bool,
}

/// Whether the status has this attempt's success of a component. The Go operator keeps an older one.
pub fn has_succeeded(entry: &ComponentStatus) -> bool {
    let created = entry.conditions.having(RESOURCES_DEPLOYED, true).map(|held| held.last_transition_time);
    entry.conditions.having(SUCCEEDED, true).is_some_and(|held| Some(held.last_transition_time) >= created)
}

impl Member<'_> {
    /// What a trouble shows, or just which pod this is.
    pub fn evidence(&self, trouble: Option<&Trouble>) -> Evidence {
        let shown = trouble.map(|trouble| trouble.evidence.clone()).unwrap_or_default();
        Evidence { name: self.key.name().to_owned(), node: self.pod.node.to_string(), ..shown }
    }

    /// The evidence for one that is stranded.
    pub fn lost_with_node(&self) -> Evidence {
        Evidence { reason: "NodeLost".into(), ..self.evidence(None) }
    }
}

impl<'a> Census<'a> {
    pub fn take(status: &Status, snapshot: &'a Snapshot, kinds: &Kinds) -> Self {
        let (entries, mut census) = (&status.component_status, Self::default());
        let succeeded: Vec<_> = entries.iter().map(has_succeeded).collect();
        let member = |(key, pod): &'a (Key, Arc<Pod>)| Member {
            component: component_of(pod, entries, snapshot),
            has_left: pod.object.life != Life::Alive,
            is_stranded: pod.is_active() && snapshot.lost_nodes.contains(&pod.node),
            key,
            pod,
        };
        let is_working = |member: &Member| {
            // A late cache may still show the pods of the attempt before.
            let attempt = member.pod.object.attempt;
            (attempt == 0 || attempt >= status.attempt)
                && member.component.is_none_or(|index| !succeeded[index])
        };
        // The last is for pods whose component is not known, which only the Go operator starts.
        let mut tallies = vec![Tally::default(); entries.len() + 1];
        for member in snapshot.pods.iter().map(member) {
            census.active.extend(member.pod.is_active().then_some(member));
            let tally = &mut tallies[member.component.unwrap_or(entries.len())];
            tally.unfinished |= member.pod.phase != PodPhase::Succeeded && !member.pod.was_disrupted();
            // How a deleted pod ends says nothing of its work, so it counts as it was when it was deleted.
            if member.has_left || !is_working(&member) {
                continue;
            }
            census.working.push(member);
            match member.pod.phase {
                _ if member.is_stranded => {}
                PodPhase::Pending => tally.pending += 1,
                PodPhase::Running => tally.running += 1,
                PodPhase::Succeeded => tally.succeeded += 1,
                PodPhase::Failed => {}
            }
        }
        census.working.extend(snapshot.departed.iter().map(member).filter(is_working));
        census.add_up(entries, snapshot, kinds, &succeeded, tallies);
        census
    }

    /// The troubles that are `chosen`, the earliest first.
    pub fn troubles(&self, chosen: impl Fn(&Member, &Trouble) -> bool) -> Vec<(Member<'a>, &'a Trouble)> {
        let all = self
            .working
            .iter()
            .flat_map(|member| member.pod.troubles.iter().map(|trouble| (*member, trouble)));
        let mut found: Vec<_> = all.filter(|(member, trouble)| chosen(member, trouble)).collect();
        found.sort_by_key(|(member, trouble)| (trouble.time.is_none(), trouble.time, member.key));
        found
    }

    /// Those of pods that failed by themselves. An evicted pod stays as a failed one for good; if it is not
    /// replaced, that shows as a shortfall.
    pub fn failures(&self) -> Vec<(Member<'a>, &'a Trouble)> {
        self.troubles(|member, trouble| {
            !member.has_left && trouble.kind == TroubleKind::Failed && !member.pod.was_disrupted()
        })
    }

    fn add_up(
        &mut self,
        entries: &[ComponentStatus],
        snapshot: &Snapshot,
        kinds: &Kinds,
        succeeded: &[bool],
        mut tallies: Vec<Tally>,
    ) {
        let unplaced = tallies.pop().unwrap_or_default();
        let (mut spare_successes, mut due) = (unplaced.succeeded, 0_i64);
        (self.ready, self.work_is_done) = (unplaced.running + unplaced.succeeded, true);
        self.present = self.ready + unplaced.pending;
        for (index, (entry, tally)) in
            entries.iter().zip(tallies).enumerate().filter(|(_, (e, _))| !e.pod_sets.is_empty())
        {
            let (expected, kind) = (entry.expected_pods(), kinds.find(&entry.api_version, &entry.kind));
            let reported =
                snapshot.components.get(index).and_then(|found| Some(found.as_ref()?.succeeded_pods));
            let ended = if succeeded[index] { expected } else { tally.succeeded.max(reported.unwrap_or(0)) };
            let ready = ended.saturating_add(tally.running);
            let present = ready.saturating_add(tally.pending).min(expected);
            self.expected = self.expected.saturating_add(expected);
            self.ready = self.ready.saturating_add(ready.min(expected));
            self.present = self.present.saturating_add(present);
            self.has_turnover |= ended > 0 && !succeeded[index];
            due = due.saturating_add(if kind.is_some_and(|kind| kind.staged) { present } else { expected });
            self.work_is_done &= match kind {
                Some(kind) if kind.reports_success() => succeeded[index],
                Some(kind) if kind.never_ends => false,
                _ => {
                    spare_successes = spare_successes.saturating_sub(expected.saturating_sub(ended).max(0));
                    spare_successes >= 0 && !tally.unfinished && !unplaced.unfinished
                }
            };
        }
        self.is_incomplete = self.present < due;
    }
}

fn component_of(pod: &Pod, entries: &[ComponentStatus], snapshot: &Snapshot) -> Option<usize> {
    let labelled = pod.object.component.map(usize::from).filter(|_| !pod.object.wrapper_uid.is_empty());
    let by_uid = || {
        let is_or_controls = |uid: &str| *pod.object.uid == *uid || *pod.object.controller_uid == *uid;
        snapshot
            .components
            .iter()
            .position(|found| found.as_ref().is_some_and(|object| is_or_controls(&object.uid)))
    };
    let only_one = || {
        let mut with_pods = entries.iter().enumerate().filter(|(_, entry)| !entry.pod_sets.is_empty());
        with_pods.next().filter(|_| with_pods.next().is_none()).map(|(index, _)| index)
    };
    labelled.or_else(by_uid).or_else(only_one).filter(|index| *index < entries.len())
}
