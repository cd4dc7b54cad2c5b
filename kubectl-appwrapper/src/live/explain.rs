//! Why a wrapper is as it is, in words.

use oarlock_api::{
    condition::Condition,
    kueue::{self, queue_name},
    workload::{
        AppWrapper, Phase,
        condition::{DELETING_RESOURCES, PODS_READY, RESOURCES_DEPLOYED, UNHEALTHY},
        is_managed_by_us, period,
    },
};

use super::{
    pod::Pod,
    workload::{Queueing, Workload},
};

/// What it is waiting for, or why it failed. Empty while all is well.
pub fn reason(wrapper: &AppWrapper, queueing: &Queueing, pods: &[Pod]) -> String {
    let conditions = &wrapper.status.conditions;
    let fault = conditions.having(UNHEALTHY, true).map(quote);
    let message = |type_| conditions.having(type_, true).map_or("", |held| &held.message);
    let deleting = || joined("its resources are being deleted", message(DELETING_RESOURCES));
    match wrapper.status.phase {
        Some(Phase::Succeeded) => String::new(),
        Some(Phase::Failed) => fault.unwrap_or_default(),
        Some(Phase::Terminating) => deleting(),
        Some(Phase::Suspending) => match queueing {
            Queueing::Workload(workload) => format!("{}; {}", deleting(), in_queue(workload)),
            _ => deleting(),
        },
        Some(Phase::Resetting) => joined("it will be retried", &fault.unwrap_or_default()),
        Some(Phase::Resuming) => joined("its components are being created", message(RESOURCES_DEPLOYED)),
        Some(Phase::Running) if fault.is_some() || conditions.is_true(PODS_READY) => {
            fault.unwrap_or_default()
        }
        Some(Phase::Running) => {
            let unwell = pods.iter().filter(|pod| !pod.is_well()).min_by_key(|pod| pod.message.is_empty());
            let unwell = unwell.map(|pod| joined(&format!("{} is {}", pod.name, pod.state), &pod.message));
            joined("not all its pods are running", &unwell.unwrap_or_default())
        }
        None | Some(Phase::Suspended) => not_started(wrapper, queueing),
    }
}

fn not_started(AppWrapper { metadata, spec, .. }: &AppWrapper, queueing: &Queueing) -> String {
    match (queueing, queue_name(metadata)) {
        _ if !spec.suspend && is_managed_by_us(spec.managed_by.as_deref()) => {
            "the controller has yet to start it".into()
        }
        _ if !spec.suspend => {
            format!("{} has yet to start it", spec.managed_by.as_deref().unwrap_or_default())
        }
        (Queueing::Workload(workload), _) => in_queue(workload),
        (Queueing::NoWorkload, Some(queue)) => {
            format!("it has no Workload in queue {queue} yet; its Events may say why")
        }
        (Queueing::Unreadable(why), Some(queue)) => {
            format!("it is in queue {queue}; Kueue's reason is hidden: {why}")
        }
        _ => "spec.suspend is true".into(),
    }
}

fn in_queue(Workload { spec, status, .. }: &Workload) -> String {
    use kueue::condition::{ADMITTED, EVICTED, QUOTA_RESERVED};
    let conditions = &status.conditions;
    let evicted = conditions.having(EVICTED, true).map(|held| held.message.as_str());
    if spec.active == Some(false) {
        return joined("its Workload is inactive until it is resumed", evicted.unwrap_or_default());
    }
    if !conditions.is_true(QUOTA_RESERVED) {
        let why = conditions.get(QUOTA_RESERVED).map(|held| held.message.as_str()).or(evicted);
        return joined("Kueue has given it no quota yet", why.unwrap_or_default());
    }
    let unanswered = status.admission_checks.iter().find(|check| check.state != "Ready");
    match (evicted, unanswered) {
        (Some(why), _) => joined("Kueue has evicted it", why),
        (None, Some(check)) => {
            joined(&format!("admission check {} is {}", check.name, check.state), &check.message)
        }
        _ if conditions.is_true(ADMITTED) => "Kueue has admitted it".into(),
        _ => "it has quota, and Kueue has yet to admit it".into(),
    }
}

/// What the end of a period brings.
pub fn deadline(setting: &str) -> &str {
    match setting {
        period::ADMISSION_GRACE => "all its pods must exist",
        period::WARMUP_GRACE => "all its pods must be running",
        period::FAILURE_GRACE => "the failure grace period ends",
        period::RETRY_PAUSE => "the next attempt begins",
        period::FORCEFUL_DELETION => "pods that are left are forced out",
        period::DELETION_ON_FAILURE | period::SUCCESS_TTL => "its resources are deleted",
        period::ACTIVE_DEADLINE => "it fails unless it has finished",
        period::TTL_AFTER_FINISHED => "it is deleted",
        other => other,
    }
}

fn quote(condition: &Condition) -> String {
    joined(&condition.reason, &condition.message)
}

pub fn joined(what: &str, detail: &str) -> String {
    if detail.is_empty() { what.to_owned() } else { format!("{what}: {detail}") }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn conditions(listed: &[&str]) -> Value {
        let condition = |text: &&str| {
            let (type_, status) = text.strip_prefix('!').map_or((*text, "True"), |type_| (type_, "False"));
            json!({"type": type_, "status": status, "reason": "R", "message": format!("<{type_}>"), "lastTransitionTime": ""})
        };
        listed.iter().map(condition).collect()
    }

    #[test]
    fn each_standing_has_its_reason() {
        let workload = |active: bool, listed: &[&str], check: &str| {
            let status =
                json!({"conditions": conditions(listed), "admissionChecks": [{"name": "c", "state": check}]});
            Queueing::Workload(from_value(json!({"spec": {"active": active}, "status": status})).unwrap())
        };
        let pod = |state: &str, message: &str| Pod {
            name: "p".into(),
            state: state.into(),
            message: message.into(),
            ..Pod::default()
        };
        let pods = [pod("Running", ""), pod("Pending", ""), pod("Unschedulable", "no GPU")];
        let cases: [(&str, &[&str], Queueing, &str); 11] = [
            ("Suspended", &[], Queueing::NoKueue, "spec.suspend is true"),
            ("Suspended", &[], Queueing::NoWorkload, "it has no Workload in queue q yet"),
            (
                "Suspended",
                &[],
                Queueing::Unreadable("403".into()),
                "it is in queue q; Kueue's reason is hidden: 403",
            ),
            (
                "Suspended",
                &[],
                workload(true, &["!QuotaReserved", "Evicted"], ""),
                "Kueue has given it no quota yet: <QuotaReserved>",
            ),
            ("Suspended", &[], workload(true, &["QuotaReserved"], "Pending"), "admission check c is Pending"),
            (
                "Suspended",
                &[],
                workload(false, &["Evicted"], ""),
                "its Workload is inactive until it is resumed: <Evicted>",
            ),
            (
                "Suspending",
                &[],
                workload(true, &["QuotaReserved", "Evicted"], ""),
                "its resources are being deleted; Kueue has evicted it",
            ),
            ("Running", &[], Queueing::NoKueue, "not all its pods are running: p is Unschedulable: no GPU"),
            ("Running", &["PodsReady", "Unhealthy"], Queueing::NoKueue, "R: <Unhealthy>"),
            ("Resetting", &["Unhealthy"], Queueing::NoKueue, "it will be retried: R: <Unhealthy>"),
            ("Running", &["PodsReady", "!Unhealthy"], Queueing::NoKueue, ""),
        ];
        for (phase, listed, queueing, expected) in cases {
            let (labels, status) =
                (json!({kueue::key::QUEUE: "q"}), json!({"phase": phase, "conditions": conditions(listed)}));
            let wrapper =
                json!({"metadata": {"labels": labels}, "spec": {"suspend": true}, "status": status});
            let reason = reason(&from_value(wrapper).unwrap(), &queueing, &pods);
            assert!(
                reason.starts_with(expected) && reason.is_empty() == expected.is_empty(),
                "{expected}: {reason}"
            );
        }
    }
}
