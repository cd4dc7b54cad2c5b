# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
- name: a sound install with a standby and no controller-workload is silent
  interval: 1m
  input_series:
  - {series: 'up{job="oarlock-webhook-metrics"}', values: 1x30}
  - {series: 'up{job="oarlock-controller-appwrapper-metrics"}', values: 1x30}
  - {series: 'leader_election_master_status{job="oarlock-controller-appwrapper-metrics", instance="a"}', values: 1x30}
  - {series: 'leader_election_master_status{job="oarlock-controller-appwrapper-metrics", instance="b"}', values: 0x30}
  - {series: 'workqueue_depth{job="oarlock-controller-appwrapper-metrics", instance="b"}', values: 5000x30}
  - {series: oarlock_certificate_expiration_timestamp_seconds, values: 2592000x30}
  - {series: 'controller_runtime_reconcile_total{job="oarlock-x"}', values: 0+100x30}
  - {series: 'controller_runtime_reconcile_errors_total{job="oarlock-x"}', values: 0+1x30}
  - {series: 'controller_runtime_reconcile_panics_total{job="oarlock-x"}', values: 1x30}
  - {series: 'oarlock_kueue_mode{mode="standing-by", reason="BuiltInIntegration"}', values: 1x30}
  - {series: appwrapper_resets_total, values: 50x30}
  promql_expr_test:
  - {expr: ALERTS, eval_time: 30m, exp_samples: []}
- name: each fault fires its alert
  interval: 1m
  input_series:
  - {series: 'up{job="oarlock-webhook-metrics"}', values: 0x30}
  - {series: 'up{job="oarlock-controller-workload-metrics"}', values: 0x30}
  - {series: 'leader_election_master_status{job="oarlock-x", instance="a"}', values: 1x30}
  - {series: 'workqueue_depth{job="oarlock-x", instance="a"}', values: 500x30}
  - {series: oarlock_certificate_expiration_timestamp_seconds, values: 86400x30}
  - {series: 'controller_runtime_reconcile_total{job="oarlock-x"}', values: 0+2x30}
  - {series: 'controller_runtime_reconcile_errors_total{job="oarlock-x"}', values: 0+1x30}
  - {series: 'controller_runtime_reconcile_panics_total{job="oarlock-x"}', values: 0x20 1x10}
  - {series: 'oarlock_kueue_mode{mode="standing-by", reason="NotListed"}', values: 1x30}
  - {series: appwrapper_resets_total, values: 0+1x30}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="OarlockWebhookDown"}', value: 1}
    - {labels: '{alertname="OarlockHasNoLeader"}', value: 2}
    - {labels: '{alertname="OarlockCertificateExpiresSoon"}', value: 1}
    - {labels: '{alertname="OarlockReconcilesFail"}', value: 1}
    - {labels: '{alertname="OarlockReconcilePanicked"}', value: 1}
    - {labels: '{alertname="OarlockFallsBehind"}', value: 1}
    - {labels: '{alertname="OarlockNobodyAdmits"}', value: 1}
    - {labels: '{alertname="OarlockGangsKeepResetting"}', value: 1}
