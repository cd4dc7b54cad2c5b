//! Beginning an attempt, and creating its components.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use oarlock_api::{
    condition::{Conditions, Truth},
    names::LONGEST_PREFIX,
    problem::{cut, summary},
    workload::{
        ComponentStatus, Examined, Phase,
        condition::{PODS_READY, QUOTA_RESERVED, RESOURCES_DEPLOYED, UNHEALTHY},
        examine, period,
    },
};
use oarlock_controller_runtime::EventType;

use super::{
    Planner, Step,
    ending::{Blame, Ending},
    later,
};
use crate::wrapper::{Wrapper, deployment, may_exist, started_by_go};

const CREATE_FAILED: &str = "CreateFailed";
const RETRYING: &str = "Still trying: ";
const SHORTEST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// How the creation of one component went.
#[derive(Clone, Debug)]
pub struct Creation {
    pub index: usize,
    pub result: Result<(), Obstacle>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// May be gone at the next try.
    Passing(String),
    Lasting(String),
    /// Someone else's object has the name.
    NameTaken,
}

impl Planner<'_> {
    /// Gives the status an entry for each component, or fails a wrapper that can never run. Pod sets
    /// that are already there stay: Kueue stops a job whose counts change.
    pub(super) fn describe_components(&mut self) -> Option<Vec<Examined>> {
        let Wrapper { metadata, spec, .. } = self.wrapper;
        let examination = examine(&metadata.namespace, &metadata.name, &spec.components, &self.wrapper.kinds);
        if !examination.findings.problems.is_empty() {
            for type_ in [QUOTA_RESERVED, RESOURCES_DEPLOYED] {
                if self.plan.status.conditions.get(type_).is_none() {
                    self.set(type_, false, "Failed", "");
                }
            }
            self.end(Ending::new(CREATE_FAILED, summary(&examination.findings.problems), Blame::Terminal));
            return None;
        }
        let entries = &mut self.plan.status.component_status;
        if entries.len() != examination.components.len() {
            let entry = |component: &Examined| ComponentStatus {
                pod_sets: component.pod_sets.clone(),
                ..Default::default()
            };
            *entries = examination.components.iter().map(entry).collect();
        }
        for (entry, component) in
            entries.iter_mut().zip(&examination.components).filter(|(entry, _)| !may_exist(entry))
        {
            (entry.api_version, entry.kind) = (component.api_version.clone(), component.kind.clone());
            entry.name = component.name.clone();
        }
        Some(examination.components)
    }

    /// Only for a wrapper of which nothing exists.
    pub(super) fn begin_attempt(&mut self) {
        self.plan
            .status
            .component_status
            .iter_mut()
            .for_each(|entry| entry.conditions = Conditions::default());
        if !self.name_components() {
            return;
        }
        for (type_, status) in
            [(QUOTA_RESERVED, true), (RESOURCES_DEPLOYED, true), (PODS_READY, false), (UNHEALTHY, false)]
        {
            self.set(type_, status, "Resuming", "");
        }
        for problem in &self.wrapper.malformed_settings {
            self.plan.events.push((
                EventType::Warning,
                "InvalidSetting",
                format!("{problem}; the default applies"),
            ));
        }
        let status = &mut self.plan.status;
        // The Go operator counts only its retries.
        let so_far = status.attempt.max(status.resetting_count.saturating_add(status.disruption_count));
        (status.attempt, status.last_disruption) = (so_far.saturating_add(1), None);
        // What was just created or seen belongs to the attempt before.
        self.created = None;
        self.enter(Phase::Resuming);
    }

    /// Records the name of each component ahead of its creation, so that a lost reply makes no twin.
    fn name_components(&mut self) -> bool {
        let by_go = started_by_go(&self.plan.status);
        let Some(components) = self.describe_components() else { return false };
        let entries = self.plan.status.component_status.iter_mut().zip(components).enumerate();
        for (index, (entry, component)) in entries.filter(|(_, (entry, _))| !is_named(entry)) {
            if component.name.is_empty() {
                entry.name = generated_name(self.wrapper, index, &component.generate_name);
            }
            // The Go operator may have left an object that only its own reason still hints at.
            let held = entry.conditions.having(RESOURCES_DEPLOYED, Truth::Unknown).filter(|_| by_go);
            let reason = held.map_or(deployment::CREATING.to_owned(), |held| held.reason.clone());
            entry.conditions = Conditions::default();
            entry.conditions.set(RESOURCES_DEPLOYED, Truth::Unknown, &reason, "", self.now);
        }
        true
    }

    pub(super) fn resuming(&mut self) {
        let entries = &self.plan.status.component_status;
        // The Go operator names its components one at a time.
        if (entries.is_empty() || !entries.iter().all(is_named)) && !self.name_components() {
            return;
        }
        let grace = self.wrapper.settings.admission_grace;
        let is_overdue = self.grace_is_over(period::ADMISSION_GRACE, self.since(RESOURCES_DEPLOYED), grace);
        let Some(creations) = self.created.take() else { return self.plan.steps.push(Step::Create) };
        let created =
            if started_by_go(&self.plan.status) { deployment::CREATED_BY_GO } else { deployment::CREATED };
        let (mut errors, mut lasting) = (Vec::new(), false);
        for Creation { index, result } in creations {
            let Some(entry) = self.plan.status.component_status.get_mut(*index) else { continue };
            let why = match result {
                Ok(()) => {
                    entry.conditions.set(RESOURCES_DEPLOYED, true, created, "", self.now);
                    continue;
                }
                Err(Obstacle::NameTaken) => {
                    entry.conditions.set(RESOURCES_DEPLOYED, false, deployment::NAME_TAKEN, "", self.now);
                    "an object of that name exists and is not this AppWrapper's"
                }
                Err(Obstacle::Passing(why) | Obstacle::Lasting(why)) => why,
            };
            lasting |= !matches!(result, Err(Obstacle::Passing(_)));
            errors.push(format!("cannot create {} {}: {why}", entry.kind, entry.name));
        }
        if errors.is_empty() {
            self.set(RESOURCES_DEPLOYED, true, "Resuming", "");
            self.enter(Phase::Running);
        } else if lasting || is_overdue {
            self.set(RESOURCES_DEPLOYED, true, "Resuming", "");
            self.end(Ending::new(
                CREATE_FAILED,
                errors.join("; "),
                if lasting { Blame::Terminal } else { Blame::Fault },
            ));
        } else {
            self.try_again(&errors.join("; "));
        }
    }

    fn try_again(&mut self, why: &str) {
        // Only the first error is shown: one that reads differently each time must not cost a write each time.
        if self
            .plan
            .status
            .conditions
            .get(RESOURCES_DEPLOYED)
            .is_none_or(|held| !held.message.starts_with(RETRYING))
        {
            self.set(RESOURCES_DEPLOYED, true, "Resuming", &format!("{RETRYING}{why}"));
        }
        let tried_for = self.now.duration_since(self.since(RESOURCES_DEPLOYED).timestamp()).unsigned_abs();
        self.has_passed(later(self.now, (tried_for / 4).clamp(SHORTEST_RETRY, LONGEST_RETRY)));
    }
}

fn is_named(entry: &ComponentStatus) -> bool {
    may_exist(entry) && !entry.name.is_empty()
}

/// A name in the API server's style. The resourceVersion makes it new for each attempt.
fn generated_name(wrapper: &Wrapper, index: usize, prefix: &str) -> String {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let mut hasher = DefaultHasher::new();
    (&wrapper.metadata.uid, &wrapper.metadata.resource_version, index).hash(&mut hasher);
    let bytes = hasher.finish().to_le_bytes();
    let suffix = bytes.iter().take(5).map(|byte| char::from(LETTERS[usize::from(*byte) % LETTERS.len()]));
    cut(prefix, LONGEST_PREFIX).chars().chain(suffix).collect()
}
