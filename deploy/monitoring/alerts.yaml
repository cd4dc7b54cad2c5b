# Each job is named after its Service, oarlock-<binary>-metrics, as the chart's ServiceMonitor does.
groups:
- name: oarlock
  rules:
  - alert: OarlockWebhookDown
    expr: absent(up{job="oarlock-webhook-metrics"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the webhook answers, so no AppWrapper can be created, started or stopped.
  - alert: OarlockHasNoLeader
    # The second line is for the controllers that an install may lack.
    expr: |
      absent(leader_election_master_status{job="oarlock-controller-appwrapper-metrics"} == 1)
      or (group by (job) (up{job=~"oarlock-controller-.+"}) unless on (job) leader_election_master_status == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica behind {{ $labels.job }} leads, so nothing acts on its objects.
  - alert: OarlockCertificateExpiresSoon
    expr: min by (certificate) (oarlock_certificate_expiration_timestamp_seconds) - time() < 7 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The webhook's {{ $labels.certificate }} certificate expires within a week, and has not been renewed.
  - alert: OarlockReconcilesFail
    expr: |
      sum by (job, controller) (rate(controller_runtime_reconcile_errors_total{job=~"oarlock-.+"}[10m]))
      / sum by (job, controller) (rate(controller_runtime_reconcile_total{job=~"oarlock-.+"}[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of the reconciles of {{ $labels.controller }} fail. The log has each cause.
  - alert: OarlockReconcilePanicked
    expr: sum by (job, controller) (increase(controller_runtime_reconcile_panics_total{job=~"oarlock-.+"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: A reconcile of {{ $labels.controller }} panicked, which is a bug in Oarlock.
  - alert: OarlockFallsBehind
    expr: sum by (job, name) (workqueue_depth{job=~"oarlock-.+"} and on (job, instance) leader_election_master_status == 1) > 100
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over 100 objects have been waiting for the controller {{ $labels.name }}.
  - alert: OarlockNobodyAdmits
    expr: group by (reason) (oarlock_kueue_mode{mode="standing-by", reason!~"NoKueue|BuiltInIntegration"} == 1)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Neither Kueue nor Oarlock manages the Workloads of AppWrappers ({{ $labels.reason }}), so queued ones wait for ever.
  - alert: OarlockGangsKeepResetting
    expr: sum by (namespace, reason) (increase(appwrapper_resets_total[1h])) > 10
    labels: {severity: info}
    annotations:
      summary: Gangs in {{ $labels.namespace }} were reset over ten times in an hour, for {{ $labels.reason }}.
