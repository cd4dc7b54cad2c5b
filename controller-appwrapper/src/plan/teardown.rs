//! Deleting what an attempt made.

use std::sync::Arc;

use oarlock_api::workload::{
    ComponentStatus, Phase,
    condition::{DELETING_RESOURCES, PODS_READY, RESOURCES_DEPLOYED, SUCCEEDED},
    period,
};
use oarlock_controller_runtime::Key;

use super::{Planner, Step, after, census::has_succeeded};
use crate::{
    observe::{
        object::{Life, Object},
        pod::Pod,
    },
    wrapper::{deployment, may_exist, started_by_go},
};

impl Planner<'_> {
    /// Deletes everything, and says whether it is gone. `why` becomes the conditions' reason.
    pub(super) fn tear_down(&mut self, why: Phase) -> bool {
        let snapshot = self.snapshot;
        let remains = !snapshot.pods.is_empty() || snapshot.components.iter().any(Option::is_some);
        if !self.is(RESOURCES_DEPLOYED) {
            // Either the cache is late, or a create landed after its attempt had been cleared away.
            self.plan.needs_live |= remains;
            if !remains {
                self.clear(DELETING_RESOURCES, "DeletionComplete");
                return true;
            }
        }
        if !remains {
            self.plan.needs_live = true;
            for entry in self.plan.status.component_status.iter_mut().filter(|entry| is_unsettled(entry)) {
                entry.conditions.set(RESOURCES_DEPLOYED, false, deployment::DELETED, "", self.now);
            }
            self.set(DELETING_RESOURCES, false, "DeletionComplete", "");
            self.set(RESOURCES_DEPLOYED, false, &why.to_string(), "");
            if why != Phase::Succeeded {
                self.clear(PODS_READY, &why.to_string());
            }
            return true;
        }
        if !self.is(DELETING_RESOURCES) {
            self.set(DELETING_RESOURCES, true, "DeletionInitiated", "");
        }
        self.delete_components(|_, _| true);
        let is_overdue = self.grace_is_over(
            period::FORCEFUL_DELETION,
            self.since(DELETING_RESOURCES),
            self.wrapper.settings.forceful_deletion_grace,
        );
        self.force(snapshot.pods.iter().map(|(key, pod)| (key, &**pod)), is_overdue);
        false
    }

    /// Applies the time to live that was taken off each component, counted from its stored success.
    pub(super) fn expire_finished_components(&mut self) {
        let deleted =
            if started_by_go(&self.plan.status) { deployment::DELETED_BY_GO } else { deployment::DELETED };
        for (entry, found) in self.plan.status.component_status.iter_mut().zip(&self.snapshot.components) {
            if found.is_none() && has_succeeded(entry) && may_exist(entry) {
                entry.conditions.set(RESOURCES_DEPLOYED, false, deleted, "", self.now);
                self.plan.needs_live = true;
            }
        }
        for (index, component) in self.wrapper.spec.components.iter().enumerate() {
            let entry = self
                .plan
                .status
                .component_status
                .get(index)
                .filter(|entry| has_succeeded(entry) && may_exist(entry));
            let expiry = entry.and_then(|entry| {
                let ttl = self
                    .wrapper
                    .kinds
                    .find(&entry.api_version, &entry.kind)?
                    .take_ttl(&mut component.template.parse().ok()?)?;
                Some(after(entry.conditions.get(SUCCEEDED)?.last_transition_time, ttl))
            });
            if expiry.is_some_and(|expiry| self.has_passed(expiry)) {
                self.delete_components(|place, _| place == index);
            }
        }
    }

    pub(super) fn delete_components(&mut self, chosen: impl Fn(usize, &ComponentStatus) -> bool) {
        let alive = self.components().filter(|(index, entry, _)| chosen(*index, entry)).filter_map(
            |(index, _, found)| {
                found
                    .filter(|object| object.life == Life::Alive)
                    .map(|object| Step::Delete(index, object.clone()))
            },
        );
        let steps: Vec<_> = alive.collect();
        self.plan.steps.extend(steps);
    }

    /// Forces out all these pods if they are overdue, and else those whose node is gone: no kubelet
    /// will ever end them. Any other object that stays is held by a finalizer, which no grace cuts short.
    pub(super) fn force<'p>(&mut self, pods: impl Iterator<Item = (&'p Key, &'p Pod)>, is_overdue: bool) {
        let is_doomed = |pod: &Pod| {
            is_overdue || (pod.object.life == Life::Leaving && self.snapshot.lost_nodes.contains(&pod.node))
        };
        let doomed = pods.filter(|(_, pod)| pod.object.life != Life::Forced && is_doomed(pod));
        let steps: Vec<_> = doomed.map(|(key, pod)| Step::Force(key.clone(), pod.object.clone())).collect();
        self.plan.needs_live |= is_overdue || !steps.is_empty();
        self.plan.steps.extend(steps);
    }

    /// Each component's place and status, and its object if that exists.
    pub(super) fn components(&self) -> impl Iterator<Item = (usize, &ComponentStatus, Option<&Arc<Object>>)> {
        let found = |index: usize| self.snapshot.components.get(index)?.as_ref();
        self.plan
            .status
            .component_status
            .iter()
            .enumerate()
            .map(move |(index, entry)| (index, entry, found(index)))
    }
}

/// Whether a component's condition still has to say that we deleted it.
fn is_unsettled(entry: &ComponentStatus) -> bool {
    entry.conditions.get(RESOURCES_DEPLOYED).is_some_and(|held| held.reason != deployment::NAME_TAKEN)
}
