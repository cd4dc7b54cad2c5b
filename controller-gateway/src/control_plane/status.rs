//! A ControlPlane's status. No I/O.

use jiff::Timestamp;
use oarlock_api::{
    gateway::ControlPlaneStatus,
    problem::{Findings, Quoted, summary},
};
use oarlock_controller_runtime::dependent::Error;
use serde_json::Value;

use crate::{children::waiting_for, world::ControlPlane};

const GRANT_VALID: &str = "WatchNamespaceGrantValid";

pub struct Observed<'a> {
    /// Null if there is none.
    pub deployment: Value,
    /// Whether it has a pod available, or why it cannot be used.
    pub data_plane: Result<bool, &'static str>,
    pub ungranted: Vec<&'a str>,
    pub findings: Findings,
    pub error: Option<&'a Error>,
}

pub fn of(plane: &ControlPlane, observed: Observed<'_>, now: Timestamp) -> ControlPlaneStatus {
    let Observed { deployment, data_plane, ungranted, findings, error } = observed;
    let mut conditions = plane.status.conditions.clone();
    // Kong's CRD puts it there, to wait for a controller.
    conditions.remove("Scheduled");

    let name = Quoted(&plane.spec.dataplane);
    let (reason, message) = match (findings.verdict(), error, data_plane) {
        (Err(why), ..) => ("InvalidSpec", why),
        (_, Some(error), _) => ("ReconciliationFailed", error.to_string()),
        _ if plane.spec.dataplane.is_empty() => ("NoDataPlane", "spec.dataplane is not set".into()),
        (.., Err(why)) => ("NoDataPlane", format!("DataPlane {name} {why}")),
        (.., Ok(has_pods)) => match waiting_for(&deployment) {
            None => ("PodsReady", String::new()),
            Some(why) if has_pods => ("PodsNotReady", why),
            Some(why) => ("PodsNotReady", format!("{why}, and DataPlane {name} has no pod available")),
        },
    };
    conditions.set("Provisioned", reason == "PodsReady", reason, &message, now);

    if ungranted.is_empty() {
        conditions.set(GRANT_VALID, true, GRANT_VALID, "", now);
    } else {
        let message = format!(
            "These have no WatchNamespaceGrant for this namespace, and are not watched: {}",
            ungranted.join(", ")
        );
        conditions.set(GRANT_VALID, false, "WatchNamespaceGrantInvalid", &message, now);
    }

    let reason = match reason {
        "PodsReady" if ungranted.is_empty() => "Ready",
        "PodsNotReady" if ungranted.is_empty() => "WaitingToBecomeReady",
        _ => "DependenciesNotReady",
    };
    conditions.set("Ready", reason == "Ready", reason, &summary(&findings.warnings), now);
    conditions.observe(plane.generation);
    ControlPlaneStatus { conditions }
}
