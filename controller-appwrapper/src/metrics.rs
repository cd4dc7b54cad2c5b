//! The controller's own metrics.

use std::sync::LazyLock;

use jiff::Timestamp;
use oarlock_api::workload::Status;
use oarlock_controller_runtime::metrics::{counters, histograms};
use prometheus::{HistogramVec, IntCounterVec};

use crate::plan::Plan;

/// From a second to a week.
const SECONDS: [f64; 12] =
    [1.0, 5.0, 15.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0, 259_200.0, 604_800.0];

static PHASES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counters("appwrapper_phase_total", "Phases entered by AppWrappers.", &["namespace", "phase"])
});
static RESETS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counters("appwrapper_resets_total", "Attempts that ended in a reset.", &["namespace", "reason"])
});
static PHASE_TIME: LazyLock<HistogramVec> = LazyLock::new(|| {
    histograms(
        "appwrapper_phase_duration_seconds",
        "Time spent in a phase, on leaving it.",
        &["phase"],
        &SECONDS,
    )
});
static RECOVERY: LazyLock<HistogramVec> = LazyLock::new(|| {
    histograms(
        "appwrapper_recovery_duration_seconds",
        "Time from a reset until the pods are ready again.",
        &[],
        &SECONDS,
    )
});

/// Counts a plan whose status has been stored over `before`.
pub fn record(namespace: &str, before: &Status, plan: &Plan) {
    let mut left = before
        .phase
        .zip(before.phase_time.map(|since| Timestamp::now().duration_since(since.timestamp()).as_secs_f64()));
    for phase in &plan.phases_entered {
        PHASES.with_label_values(&[namespace, &phase.to_string()]).inc();
        if let Some((left, seconds)) = left.replace((*phase, 0.0)) {
            PHASE_TIME.with_label_values(&[left.to_string()]).observe(seconds.max(0.0));
        }
    }
    plan.resets.iter().for_each(|reason| RESETS.with_label_values(&[namespace, reason]).inc());
    plan.recovered_in.inspect(|time| RECOVERY.with_label_values::<&str>(&[]).observe(time.as_secs_f64()));
}
