//! What should happen to a pod next, and when. No I/O.

use std::time::Duration;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::status::State;

const PREFIX: &str = "testbed.oarlock.dev/";

/// What a shell reports for a program that SIGTERM ended.
const TERMINATED: i32 = 143;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Bind,
    Report(State),
    Delete,
}

struct Script {
    hold: bool,
    run_for: Option<Duration>,
    exit_code: i32,
    /// `None` is never.
    stop_after: Option<Duration>,
}

impl Script {
    fn of(pod: &Pod) -> Option<Self> {
        let get = |key| pod.annotations().get(&format!("{PREFIX}{key}")).map(String::as_str);
        let duration = |text: &str| Duration::try_from(text.parse::<SignedDuration>().ok()?).ok();
        Some(Self {
            hold: get("hold").map_or(Some(false), |text| (text == "pending").then_some(true))?,
            run_for: get("run-for").map_or(Some(None), |text| duration(text).map(Some))?,
            exit_code: get("exit-code").unwrap_or("0").parse().ok()?,
            stop_after: match get("stop-after").unwrap_or("0s") {
                "never" => None,
                text => Some(duration(text)?),
            },
        })
    }
}

/// The next step, and how long after the pod entered its [`stage`] to take it.
pub(super) fn next_step(pod: &Pod, node: &str) -> Option<(Step, Duration)> {
    let now = |step| Some((step, Duration::ZERO));
    let end = |exit_code, reason: &str| Step::Report(State::Ended { exit_code, reason: reason.into() });
    if node_of(pod).is_some_and(|name| name != node) {
        return None;
    }
    let (running, deleted) = stage(pod);
    let forced = pod.metadata.deletion_grace_period_seconds == Some(0);
    if has_ended(pod) {
        // A forced pod with no finalizer is left from an API server that died in mid-deletion.
        let is_held = forced && pod.metadata.finalizers.iter().flatten().next().is_some();
        return now(Step::Delete).filter(|_| deleted && !is_held);
    }
    let Some(script) = Script::of(pod) else {
        return now(end(1, "InvalidScript"));
    };
    if deleted {
        let delay = if forced { Duration::ZERO } else { script.stop_after? };
        return Some((end(TERMINATED, "Error"), delay));
    }
    if running {
        let reason = if script.exit_code == 0 { "Completed" } else { "Error" };
        return Some((end(script.exit_code, reason), script.run_for?));
    }
    let gated = pod.spec.as_ref()?.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty());
    if script.hold || gated {
        return None;
    }
    now(if node_of(pod).is_some() { Step::Report(State::Running) } else { Step::Bind })
}

/// Whether the pod is running, and whether it is being deleted.
pub(super) fn stage(pod: &Pod) -> (bool, bool) {
    (phase(pod) == Some("Running"), pod.metadata.deletion_timestamp.is_some())
}

pub(super) fn has_ended(pod: &Pod) -> bool {
    matches!(phase(pod), Some("Succeeded" | "Failed"))
}

pub(super) fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}
