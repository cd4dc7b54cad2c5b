//! The Grafana dashboard.

use serde_json::{Value, json};

/// Each panel's title, unit, query and legend. `OURS` selects our own processes, since other
/// controllers export metrics of the same names.
const PANELS: [[&str; 4]; 12] = [
    [
        "Phases entered",
        "short",
        "sum by (phase) (increase(appwrapper_phase_total{THEIRS}[$__rate_interval]))",
        "{{phase}}",
    ],
    [
        "Resets",
        "short",
        "sum by (reason) (increase(appwrapper_resets_total{THEIRS}[$__rate_interval]))",
        "{{reason}}",
    ],
    [
        "Time to recover, 90th percentile",
        "s",
        "histogram_quantile(0.9, sum by (le) (rate(appwrapper_recovery_duration_seconds_bucket[1h])))",
        "all",
    ],
    [
        "Time in each phase, median",
        "s",
        "histogram_quantile(0.5, sum by (le, phase) (rate(appwrapper_phase_duration_seconds_bucket[1h])))",
        "{{phase}}",
    ],
    ["Leaders", "short", "sum by (job) (leader_election_master_status{OURS})", "{{job}}"],
    [
        "Mode towards Kueue",
        "short",
        "max by (mode, reason) (oarlock_kueue_mode) == 1",
        "{{mode}}: {{reason}}",
    ],
    [
        "Reconciles",
        "ops",
        "sum by (controller, result) (rate(controller_runtime_reconcile_total{OURS}[$__rate_interval]))",
        "{{controller}} {{result}}",
    ],
    [
        "Wait for a worker, 99th percentile",
        "s",
        "histogram_quantile(0.99, sum by (le, name) (rate(workqueue_queue_duration_seconds_bucket{OURS}[$__rate_interval])))",
        "{{name}}",
    ],
    [
        "Calls to the API server",
        "reqps",
        "sum by (method, code) (rate(rest_client_requests_total{OURS}[$__rate_interval]))",
        "{{method}} {{code}}",
    ],
    [
        "Admission requests",
        "reqps",
        "sum by (webhook, code) (rate(controller_runtime_webhook_requests_total{OURS}[$__rate_interval]))",
        "{{webhook}} {{code}}",
    ],
    [
        "Admission time, 99th percentile",
        "s",
        "histogram_quantile(0.99, sum by (le, webhook) (rate(controller_runtime_webhook_latency_seconds_bucket{OURS}[$__rate_interval])))",
        "{{webhook}}",
    ],
    [
        "Certificates expire in",
        "s",
        "min by (certificate) (oarlock_certificate_expiration_timestamp_seconds) - time()",
        "{{certificate}}",
    ],
];

pub fn dashboard() -> Value {
    let source = json!({"type": "prometheus", "uid": "${datasource}"});
    let panel = |(index, [title, unit, query, legend]): (usize, [&str; 4])| {
        let query =
            query.replace("OURS", r#"job=~"oarlock-.+""#).replace("THEIRS", r#"namespace=~"$namespace""#);
        json!({
            "id": index + 1,
            "type": "timeseries",
            "title": title,
            "gridPos": {"x": index % 3 * 8, "y": index / 3 * 8, "w": 8, "h": 8},
            "datasource": source,
            "fieldConfig": {"defaults": {"unit": unit, "min": 0}},
            "targets": [{"refId": "A", "expr": query, "legendFormat": legend}],
        })
    };
    let namespaces = json!({
        "name": "namespace",
        "type": "query",
        "datasource": source,
        "query": "label_values(appwrapper_phase_total, namespace)",
        "refresh": 2,
        "multi": true,
        "includeAll": true,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    });
    json!({
        "uid": "oarlock",
        "title": "Oarlock",
        "schemaVersion": 39,
        "refresh": "1m",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, namespaces]},
        "panels": PANELS.into_iter().enumerate().map(panel).collect::<Value>(),
    })
}
