//! Writes to a Workload's status, which Kueue's core shares with us field by field.

use jiff::Timestamp;
use oarlock_api::{
    condition::Conditions,
    kueue::{
        self,
        condition::{ADMITTED, EVICTED, FINISHED, PODS_READY, QUOTA_RESERVED, REQUEUED},
    },
};
use serde_json::{Value, json};

use crate::{observe::workload::Workload, plan::WAIT_FOR_START};

/// Core applies the admission under this name. Only an apply under the same name can take it away,
/// and that takes away whatever else of core's it leaves out.
const ADMISSION_MANAGER: &str = "kueue-admission";
const DEACTIVATION_TARGET: &str = "DeactivationTarget";
const ADMISSION_CONDITIONS: [&str; 9] = [
    QUOTA_RESERVED,
    ADMITTED,
    EVICTED,
    REQUEUED,
    FINISHED,
    PODS_READY,
    "Preempted",
    DEACTIVATION_TARGET,
    "BlockedOnPreemptionGates",
];
/// The reason of `QuotaReserved` on a Workload that runs on its wrapper's quota.
pub const ON_PARENTS_QUOTA: &str = "ParentQuotaReserved";

/// A server-side apply of a status, on the condition that the Workload is still as it was read.
pub struct Apply {
    pub manager: String,
    pub object: Value,
}

/// Sets one condition, under a manager of its own so that nothing else is touched.
pub fn condition(
    workload: &Workload,
    type_: &str,
    holds: bool,
    reason: &str,
    message: &str,
    now: Timestamp,
) -> Apply {
    let mut conditions = workload.status.conditions.clone();
    conditions.0.retain(|held| held.type_ == type_);
    set(&mut conditions, workload, &[(type_, holds, reason, message)], now);
    apply(workload, format!("kueue-job-controller-{type_}"), json!({"conditions": conditions}))
}

/// Gives back the quota of an evicted Workload that was read live.
pub fn release(workload: &Workload, now: Timestamp) -> Apply {
    let held = &workload.status;
    let (cause, message) =
        held.conditions.get(EVICTED).map_or(("Evicted", ""), |held| (&held.reason, &held.message));
    // Core starts the clock anew for a Workload that ran out of time.
    let is_timed = !cause.ends_with("MaximumExecutionTimeExceeded");
    // Core requeues a reactivated Workload only for the plain word, not for `DeactivatedDueTo…`.
    let cause = if cause.starts_with("Deactivated") { "Deactivated" } else { cause };
    let mut changes = vec![
        (QUOTA_RESERVED, false, "Pending", message),
        (REQUEUED, matches!(cause, "Preempted" | "NodeFailures"), cause, message),
        // In the same write, or a quick readmission would be timed from the last attempt's failure.
        (PODS_READY, false, WAIT_FOR_START, "The pods are not ready"),
    ];
    let mut fields = json!({"admission": null});
    if let Some(admitted) = held.conditions.having(ADMITTED, true) {
        let checked = held.admission_checks.iter().all(|check| check.state == "Ready");
        let reason = if checked { "NoReservation" } else { "NoReservationUnsatisfiedChecks" };
        changes.push((ADMITTED, false, reason, "The Workload has no reservation"));
        let before = workload.whole["status"]["accumulatedPastExecutionTimeSeconds"].as_i64().unwrap_or(0);
        let ran = now.duration_since(admitted.last_transition_time.timestamp()).as_secs().max(0);
        let total = is_timed.then(|| before.saturating_add(ran).min(i32::MAX.into()));
        fields["accumulatedPastExecutionTimeSeconds"] = json!(total);
    }
    admission_apply(workload, &changes, fields, now)
}

/// Admits a Workload that was read live, with no usage of its own.
pub fn admit_on_parents_quota(
    workload: &Workload,
    cluster_queue: &str,
    wrapper: &str,
    now: Timestamp,
) -> Apply {
    let message = format!("Runs on the quota of AppWrapper {wrapper}");
    let mut changes =
        vec![(QUOTA_RESERVED, true, ON_PARENTS_QUOTA, &*message), (ADMITTED, true, "Admitted", &message)];
    changes.extend(workload.is(EVICTED).then_some((EVICTED, false, "QuotaReserved", &*message)));
    let assignments: Value =
        workload.spec.pod_sets.iter().map(|set| json!({"name": set.name, "count": set.count})).collect();
    let fields = json!({"admission": {"clusterQueue": cluster_queue, "podSetAssignments": assignments}, "resourceRequests": null});
    admission_apply(workload, &changes, fields, now)
}

type Change<'a> = (&'a str, bool, &'a str, &'a str);

/// Echoes core's part of the status, with `fields` over it; a null one is taken away.
fn admission_apply(workload: &Workload, changes: &[Change<'_>], fields: Value, now: Timestamp) -> Apply {
    let mut conditions = workload.status.conditions.clone();
    conditions.0.retain(|held| ADMISSION_CONDITIONS.contains(&held.type_.as_str()));
    if workload.spec.active == Some(false) {
        // Core sets it again while the pods stop, and would undo the next reactivation for it.
        conditions.remove(DEACTIVATION_TARGET);
    }
    set(&mut conditions, workload, changes, now);
    let mut status = workload.whole["status"].as_object().cloned().unwrap_or_default();
    status.extend(fields.as_object().cloned().unwrap_or_default());
    status.retain(|field, value| field != "reclaimablePods" && !value.is_null());
    status.insert("conditions".into(), json!(conditions));
    apply(workload, ADMISSION_MANAGER.into(), status.into())
}

fn set(conditions: &mut Conditions, workload: &Workload, changes: &[Change<'_>], now: Timestamp) {
    for &(type_, holds, reason, message) in changes {
        conditions.set(type_, holds, reason, message, now);
        for changed in conditions.0.iter_mut().filter(|held| held.type_ == type_) {
            changed.observed_generation = Some(workload.metadata.generation);
        }
    }
}

fn apply(workload: &Workload, manager: String, status: Value) -> Apply {
    let held = &workload.metadata;
    let metadata = json!({"name": held.name, "uid": held.uid, "resourceVersion": held.resource_version});
    let object = json!({"apiVersion": kueue::resource("Workload").api_version, "kind": "Workload", "metadata": metadata, "status": status});
    Apply { manager, object }
}
