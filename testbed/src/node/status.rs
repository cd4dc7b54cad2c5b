//! The pod statuses that a kubelet would write.

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Container, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Running,
    Ended { exit_code: i32, reason: String },
    InitFailed { exit_code: i32 },
}

pub(super) fn init_containers(pod: &Pod) -> &[Container] {
    pod.spec.as_ref().and_then(|spec| spec.init_containers.as_deref()).unwrap_or_default()
}

/// The status of `pod` in `state`, for a strategic merge patch: other writers' conditions stay.
pub(super) fn status(pod: &Pod, state: &State) -> Value {
    let now = Time(Timestamp::now());
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref()).unwrap_or(&now);
    let ended = |code: i32, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": now}});
    let (phase, main) = match state {
        State::Running => ("Running", json!({"running": {"startedAt": started}})),
        State::Ended { exit_code: 0, reason } => ("Succeeded", ended(0, reason)),
        State::Ended { exit_code, reason } => ("Failed", ended(*exit_code, reason)),
        State::InitFailed { .. } => ("Failed", json!({"waiting": {"reason": "PodInitializing"}})),
    };
    let init = init_containers(pod).iter().enumerate().map(|(index, container)| {
        let sidecar = container.restart_policy.as_deref() == Some("Always");
        let state = match state {
            State::InitFailed { exit_code } if index == 0 => ended(*exit_code, "Error"),
            State::InitFailed { .. } => main.clone(),
            State::Running if sidecar => main.clone(),
            _ => ended(0, "Completed"),
        };
        container_status(container, &state)
    });
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    json!({
        "phase": phase,
        "startTime": started,
        "conditions": [
            condition("Initialized", !matches!(state, State::InitFailed { .. })),
            condition("ContainersReady", *state == State::Running),
            condition("Ready", *state == State::Running),
        ],
        "initContainerStatuses": init.collect::<Value>(),
        "containerStatuses": containers.map(|container| container_status(container, &main)).collect::<Value>(),
    })
}

fn container_status(container: &Container, state: &Value) -> Value {
    let running = state.get("running").is_some();
    json!({
        "name": container.name,
        "image": container.image,
        "imageID": "",
        "ready": running,
        "started": running,
        "restartCount": 0,
        "state": state,
    })
}
