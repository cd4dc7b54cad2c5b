//! Prometheus metrics, under the names that Go's controller-runtime uses.
//!
//! `/metrics` serves prometheus's default registry. The functions here add a family to it; call each
//! once, from a `LazyLock`. They panic on a name that is malformed or taken.

pub(crate) mod endpoint;

use std::{sync::LazyLock, time::Duration};

use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, core::Collector,
};

use crate::{Action, Priority};

const SECONDS: [f64; 14] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];

/// Registers a family of counters.
pub fn counters(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help), labels))
}

/// Registers a family of whole-number gauges.
pub fn gauges(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help), labels))
}

/// Registers a family of histograms of times from a millisecond to a minute.
pub fn latencies(name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    histograms(name, help, labels, &SECONDS)
}

/// Registers a family of histograms with these upper bounds.
pub fn histograms(name: &str, help: &str, labels: &[&str], buckets: &[f64]) -> HistogramVec {
    register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), labels))
}

#[expect(clippy::expect_used, reason = "names are constants of the program")]
fn register<C: Collector + Clone + 'static>(family: prometheus::Result<C>) -> C {
    family
        .and_then(|family| prometheus::register(Box::new(family.clone())).map(|()| family))
        .expect("a new, valid metric")
}

fn seconds(name: &str, help: &str, labels: &[&str]) -> GaugeVec {
    register(GaugeVec::new(Opts::new(name, help), labels))
}

/// The member of a family that is registered on first use.
macro_rules! member {
    ($family:ident: $type:ty, $name:literal, $help:literal, {$($label:literal: $value:expr),+}) => {{
        static FAMILY: LazyLock<$type> = LazyLock::new(|| $family($name, $help, &[$($label),+]));
        FAMILY.with_label_values(&[$($value),+])
    }};
}

pub(crate) static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counters("rest_client_requests_total", "Calls to the API server.", &["code", "method", "host"])
});
pub(crate) static LEADER: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauges("leader_election_master_status", "1 while this process holds the Lease.", &["name"])
});

pub(crate) struct QueueMetrics {
    depth: [IntGauge; 2],
    pub adds: IntCounter,
    pub retries: IntCounter,
    pub waited: Histogram,
    pub worked: Histogram,
    pub unfinished: Gauge,
    pub longest: Gauge,
}

impl QueueMetrics {
    pub fn new(name: &str) -> Self {
        macro_rules! of_queue {
            ($($family:tt)+) => { member!($($family)+, {"name": name, "controller": name}) };
        }
        Self {
            depth: ["-100", "0"].map(|priority| {
                member!(gauges: IntGaugeVec, "workqueue_depth", "Keys that wait.",
                    {"name": name, "controller": name, "priority": priority})
            }),
            adds: of_queue!(counters: IntCounterVec, "workqueue_adds_total", "Keys added."),
            retries: of_queue!(counters: IntCounterVec, "workqueue_retries_total", "Keys put back after a failure."),
            waited: of_queue!(latencies: HistogramVec, "workqueue_queue_duration_seconds", "Time that keys waited."),
            worked: of_queue!(latencies: HistogramVec, "workqueue_work_duration_seconds", "Time that keys ran."),
            unfinished: of_queue!(seconds: GaugeVec, "workqueue_unfinished_work_seconds", "Summed age of running keys."),
            longest: of_queue!(seconds: GaugeVec, "workqueue_longest_running_processor_seconds",
                "Age of the oldest running key."),
        }
    }

    pub fn depth(&self, priority: Priority) -> &IntGauge {
        &self.depth[priority as usize]
    }
}

pub(crate) struct ControllerMetrics {
    results: [IntCounter; 4],
    errors: IntCounter,
    time: Histogram,
    pub panics: IntCounter,
    pub timeouts: IntCounter,
    pub active: IntGauge,
}

impl ControllerMetrics {
    pub fn new(name: &str, workers: usize) -> Self {
        macro_rules! of_controller {
            ($($family:tt)+) => { member!($($family)+, {"controller": name}) };
        }
        of_controller!(gauges: IntGaugeVec, "controller_runtime_max_concurrent_reconciles", "Workers.")
            .set(workers.try_into().unwrap_or(i64::MAX));
        of_controller!(counters: IntCounterVec, "controller_runtime_terminal_reconcile_errors_total",
            "Always 0, since every error is retried. For dashboards that expect it.");
        Self {
            results: ["success", "error", "requeue", "requeue_after"].map(|result| {
                member!(counters: IntCounterVec, "controller_runtime_reconcile_total", "Reconciles by result.",
                    {"controller": name, "result": result})
            }),
            errors: of_controller!(counters: IntCounterVec, "controller_runtime_reconcile_errors_total",
                "Reconciles that failed."),
            time: of_controller!(latencies: HistogramVec, "controller_runtime_reconcile_time_seconds",
                "Time of a reconcile."),
            panics: of_controller!(counters: IntCounterVec, "controller_runtime_reconcile_panics_total",
                "Reconciles that panicked."),
            timeouts: of_controller!(counters: IntCounterVec, "controller_runtime_reconcile_timeouts_total",
                "Reconciles that timed out."),
            active: of_controller!(gauges: IntGaugeVec, "controller_runtime_active_workers", "Reconciles in flight."),
        }
    }

    pub fn record(&self, action: Option<Action>, took: Duration) {
        let [success, error, requeue, requeue_after] = &self.results;
        match action {
            Some(Action::Done) => success.inc(),
            Some(Action::After(Duration::ZERO)) => requeue.inc(),
            Some(Action::After(_)) => requeue_after.inc(),
            None => [error, &self.errors].iter().for_each(|counter| counter.inc()),
        }
        self.time.observe(took.as_secs_f64());
    }
}
