//! Counts a wrapper's pods against what its components should have.

use oarlock_api::workload::{
    ComponentStatus,
    condition::{RESOURCES_DEPLOYED, SUCCEEDED},
    kinds,
};
use oarlock_controller_runtime::Key;

use crate::observe::{
    Snapshot,
    views::{Failure, Life, Pod, PodPhase},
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
    /// Every component with pods has done its work, though pods may linger.
    pub work_is_done: bool,
    /// The pods that may still hold resources, each with its component if that is known.
    pub active: Vec<(Option<usize>, &'a Key, &'a Pod)>,
    /// The failed pods of components that have not succeeded, the earliest first.
    pub failed: Vec<(&'a Key, &'a Pod, &'a Failure)>,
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

impl<'a> Census<'a> {
    pub fn take(entries: &[ComponentStatus], snapshot: &'a Snapshot) -> Self {
        let mut census = Self::default();
        let succeeded: Vec<_> = entries.iter().map(has_succeeded).collect();
        // The last is for pods whose component is not known, which only the Go operator starts.
        let mut tallies = vec![Tally::default(); entries.len() + 1];
        for (key, pod) in &snapshot.pods {
            let component = component_of(pod, entries, snapshot);
            if pod.is_active() {
                census.active.push((component, key, pod));
            }
            let tally = &mut tallies[component.unwrap_or(entries.len())];
            tally.unfinished |= pod.phase != PodPhase::Succeeded;
            // How a deleted pod ends says nothing of its work.
            if pod.object.life != Life::Alive || component.is_some_and(|index| succeeded[index]) {
                continue;
            }
            match pod.phase {
                PodPhase::Pending => tally.pending += 1,
                PodPhase::Running => tally.running += 1,
                PodPhase::Succeeded => tally.succeeded += 1,
                PodPhase::Failed => {
                    census.failed.extend(pod.failure.as_deref().map(|failure| (key, &**pod, failure)))
                }
            }
        }
        census.failed.sort_by_key(|(key, _, failure)| {
            let ended = failure.exits.first().and_then(|exit| exit.finished_at.as_ref());
            (ended.is_none(), ended, *key)
        });
        census.add_up(entries, snapshot, &succeeded, tallies);
        census
    }

    fn add_up(
        &mut self,
        entries: &[ComponentStatus],
        snapshot: &Snapshot,
        succeeded: &[bool],
        mut tallies: Vec<Tally>,
    ) {
        let unplaced = tallies.pop().unwrap_or_default();
        let mut spare_successes = unplaced.succeeded;
        (self.ready, self.work_is_done) = (unplaced.running + unplaced.succeeded, true);
        self.present = self.ready + unplaced.pending;
        for (index, (entry, tally)) in
            entries.iter().zip(tallies).enumerate().filter(|(_, (e, _))| !e.pod_sets.is_empty())
        {
            let expected = entry.expected_pods();
            let reported =
                snapshot.components.get(index).and_then(|found| Some(found.as_ref()?.succeeded_pods));
            let ended = if succeeded[index] { expected } else { tally.succeeded.max(reported.unwrap_or(0)) };
            let ready = ended.saturating_add(tally.running);
            self.expected = self.expected.saturating_add(expected);
            self.ready = self.ready.saturating_add(ready.min(expected));
            self.present = self.present.saturating_add(ready.saturating_add(tally.pending).min(expected));
            self.work_is_done &= match kinds::find(&entry.api_version, &entry.kind) {
                Some(kind) if kind.reports_success() => succeeded[index],
                Some(kind) if kind.never_ends => false,
                _ => {
                    spare_successes = spare_successes.saturating_sub(expected.saturating_sub(ended).max(0));
                    spare_successes >= 0 && !tally.unfinished && !unplaced.unfinished
                }
            };
        }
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
