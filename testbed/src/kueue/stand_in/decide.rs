//! What the stand-in does next, as a pure function.

use std::cmp::Reverse;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    quota::assign,
    workload::{Workload, items, seconds, text, time},
};
use crate::{Result, error::During};

const NEVER: i64 = i64::MAX;

pub struct Cluster {
    pub workloads: Vec<Value>,
    pub local_queues: Vec<Value>,
    pub cluster_queues: Vec<Value>,
    pub flavors: Vec<Value>,
}

impl Cluster {
    fn queue_of(&self, workload: &Workload) -> Option<&Value> {
        let local = self.local_queues.iter().find(|queue| {
            queue["metadata"]["namespace"] == workload.object["metadata"]["namespace"]
                && queue["metadata"]["name"] == workload.object["spec"]["queueName"]
        })?;
        self.cluster_queues.iter().find(|queue| queue["metadata"]["name"] == local["spec"]["clusterQueue"])
    }
}

/// `waitForPodsReady`, in seconds, with Kueue's defaults.
pub struct PodsReady {
    start: i64,
    recovery: i64,
    backoff: i64,
    max_backoff: i64,
    retries: i64,
}

impl PodsReady {
    pub fn parse(config: &Value) -> Result<Self> {
        let duration = |key: &str, default| match config[key].as_str() {
            Some(text) => text
                .parse()
                .map(|span: SignedDuration| span.as_secs_f64().ceil() as i64)
                .during(format_args!("read waitForPodsReady.{key}")),
            None => Ok(default),
        };
        let number = |key: &str, default| config["requeuingStrategy"][key].as_i64().unwrap_or(default);
        let start = duration("timeout", 1800)?;
        Ok(Self {
            start,
            recovery: duration("recoveryTimeout", start)?,
            backoff: number("backoffBaseSeconds", 60),
            max_backoff: number("backoffMaxSeconds", 3600),
            retries: number("backoffLimitCount", i64::MAX),
        })
    }
}

/// The Workloads to write, in order, and when to decide again if nothing happens.
pub fn decide(cluster: &Cluster, pods_ready: &PodsReady, now: i64) -> (Vec<Workload>, i64) {
    let mut workloads: Vec<_> = (cluster.workloads.iter())
        .map(|object| Workload { object: object.clone(), deactivate: false, now })
        .filter(|workload| !workload.is("Finished"))
        .collect();
    workloads
        .sort_by_key(|one| (Reverse(one.priority()), seconds(&one.object["metadata"]["creationTimestamp"])));
    let before: Vec<_> = workloads.iter().map(|workload| workload.object.clone()).collect();
    let deadline = workloads.iter_mut().map(|one| maintain(one, cluster.queue_of(one), pods_ready)).min();
    schedule(&mut workloads, cluster);
    let changed = workloads.into_iter().zip(before).filter(|(new, old)| new.deactivate || new.object != *old);
    (changed.map(|(new, _)| new).collect(), deadline.unwrap_or(NEVER))
}

/// Does what depends on one Workload alone, and returns its next deadline.
fn maintain(workload: &mut Workload, queue: Option<&Value>, pods_ready: &PodsReady) -> i64 {
    if workload.object["spec"]["active"] == false {
        if !workload.is("Evicted") {
            let reason = match text(&workload.condition("DeactivationTarget")["reason"]) {
                "" => "Deactivated".into(),
                cause => format!("DeactivatedDueTo{cause}"),
            };
            workload.evict(&reason, "spec.active is false");
            workload.put("conditions", workload.conditions_where(|kind| kind != "DeactivationTarget").into());
            workload.put("requeueState", Value::Null);
        }
        return NEVER;
    }
    if workload.is("DeactivationTarget") {
        workload.deactivate = true;
        return NEVER;
    }
    if workload.condition("Requeued")["status"] == "False" {
        let due = seconds(&workload.status("requeueState")["requeueAt"]);
        match text(&workload.condition("Requeued")["reason"]) {
            // Kueue 0.19 does not recognise DeactivatedDueTo... here either.
            "Deactivated" => workload.set("Requeued", true, "Reactivated", "Active again"),
            "PodsReadyTimeout" | "AdmissionCheck" if due > workload.now => return due,
            "PodsReadyTimeout" | "AdmissionCheck" => {
                workload.set("Requeued", true, "BackoffFinished", "The backoff is over");
                if let Some(count) = workload.status("requeueState").get("count") {
                    workload.put("requeueState", json!({"count": count}));
                }
            }
            _ => {}
        }
    }
    let rules =
        queue.map_or(&[][..], |queue| items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"]));
    for rule in rules {
        let mut checks = items(workload.status("admissionChecks")).to_vec();
        if !checks.iter().any(|check| check["name"] == rule["name"]) {
            checks.push(workload.pending_check(&rule["name"]));
            workload.put("admissionChecks", checks.into());
        }
    }
    if !workload.is("QuotaReserved") || workload.is("Evicted") {
        return NEVER;
    }
    let any_check =
        |state| items(workload.status("admissionChecks")).iter().any(|check| check["state"] == state);
    if any_check("Rejected") {
        workload.set("DeactivationTarget", true, "AdmissionCheck", "A check rejected it");
    } else if any_check("Retry") {
        workload.evict("AdmissionCheck", "A check asked for a retry");
    } else if workload.is("Admitted") {
        return enforce_timeouts(workload, pods_ready);
    } else {
        admit_if_checked(workload);
    }
    NEVER
}

fn enforce_timeouts(workload: &mut Workload, pods_ready: &PodsReady) -> i64 {
    let (admitted, now) = (workload.since("Admitted"), workload.now);
    let spent = workload.status("accumulatedPastExecutionTimeSeconds").as_i64().unwrap_or(0);
    let limit = workload.object["spec"]["maximumExecutionTimeSeconds"].as_i64();
    let end = limit.map_or(NEVER, |limit| admitted + limit - spent);
    let ready_by = match text(&workload.condition("PodsReady")["reason"]) {
        _ if workload.is("PodsReady") => NEVER,
        "WaitForRecovery" if pods_ready.recovery == 0 => NEVER,
        "WaitForRecovery" => workload.since("PodsReady") + pods_ready.recovery,
        _ => admitted + pods_ready.start,
    };
    let count = workload.status("requeueState")["count"].as_i64().unwrap_or(0);
    if end <= now {
        workload.set("DeactivationTarget", true, "MaximumExecutionTimeExceeded", "It ran for too long");
        workload.put("accumulatedPastExecutionTimeSeconds", Value::Null);
    } else if ready_by <= now && count >= pods_ready.retries {
        workload.set("DeactivationTarget", true, "RequeuingLimitExceeded", "It was requeued too often");
    } else if ready_by <= now {
        let backoff = (pods_ready.backoff << count.clamp(0, 30)).min(pods_ready.max_backoff);
        workload.put("requeueState", json!({"count": count + 1, "requeueAt": time(now + backoff)}));
        workload.evict("PodsReadyTimeout", "Its pods were not ready in time");
    }
    end.min(ready_by)
}

fn admit_if_checked(workload: &mut Workload) {
    if items(workload.status("admissionChecks")).iter().all(|check| check["state"] == "Ready") {
        workload.set("Admitted", true, "Admitted", "Admitted by the stand-in");
    }
}

fn is_waiting(workload: &Workload) -> bool {
    workload.object["spec"]["active"] != false
        && workload.object["metadata"]["deletionTimestamp"].is_null()
        && workload.status("admission").is_null()
        && workload.condition("Requeued")["status"] != "False"
        && !workload.is("DeactivationTarget")
}

/// Hands out quota in the order of `workloads`.
fn schedule(workloads: &mut [Workload], cluster: &Cluster) {
    let mut blocked = Vec::new();
    for index in 0..workloads.len() {
        let workload = &workloads[index];
        if !is_waiting(workload) {
            continue;
        }
        // A missing selector matches no namespace.
        let queue = cluster.queue_of(workload).filter(|queue| queue["spec"]["namespaceSelector"].is_object());
        let reason = if queue.is_some() { "Pending" } else { "Inadmissible" };
        if let Some(queue) = queue.filter(|queue| !blocked.contains(queue)) {
            let name = &queue["metadata"]["name"];
            let holds = |other: &usize| workloads[*other].status("admission")["clusterQueue"] == *name;
            let fit_without = |victims: &[usize]| {
                let holders = (0..workloads.len()).filter(holds).filter(|other| !victims.contains(other));
                assign(
                    workload,
                    queue,
                    &cluster.flavors,
                    &holders.map(|other| &workloads[other]).collect::<Vec<_>>(),
                )
            };
            if let Some(admission) = fit_without(&[]) {
                reserve(&mut workloads[index], admission);
                continue;
            }
            let preempts = queue["spec"]["preemption"]["withinClusterQueue"] == "LowerPriority";
            let lower = |other: &usize| preempts && workloads[*other].priority() < workload.priority();
            let mut victims: Vec<_> = (0..workloads.len()).filter(holds).filter(lower).collect();
            if fit_without(&victims).is_none() {
                victims.clear();
            }
            // Spare whoever can stay: the most important first, and those already leaving last.
            victims.sort_by_key(|victim| workloads[*victim].is("Evicted"));
            for spared in victims.clone() {
                let rest: Vec<_> = victims.iter().copied().filter(|victim| *victim != spared).collect();
                if fit_without(&rest).is_some() {
                    victims = rest;
                }
            }
            if !victims.is_empty() || queue["spec"]["queueingStrategy"] == "StrictFIFO" {
                blocked.push(queue);
            }
            for victim in victims {
                let (victim, message) = (&mut workloads[victim], "Preempted for a higher priority");
                if !victim.is("Evicted") {
                    victim.evict("Preempted", message);
                    victim.set("Preempted", true, "InClusterQueue", message);
                }
            }
        }
        if workloads[index].condition("QuotaReserved")["reason"] != reason {
            workloads[index].set("QuotaReserved", false, reason, "No queue has room for it");
        }
    }
}

fn reserve(workload: &mut Workload, admission: Value) {
    let message = format!("Holds quota in {}", text(&admission["clusterQueue"]));
    workload.put("admission", admission);
    workload.set("QuotaReserved", true, "QuotaReserved", &message);
    for past in ["Evicted", "Preempted"] {
        if workload.is(past) {
            workload.set(past, false, "QuotaReserved", &message);
        }
    }
    admit_if_checked(workload);
}
