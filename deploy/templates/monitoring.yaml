{{- $labels := default dict .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
{{- /* The metrics' certificate is self-signed, so the scraper shows a token that is good for nothing else. */}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "oarlock.metadata" (list . "oarlock-scraper" "monitoring" dict) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "oarlock.metadata" (list . "oarlock-scraper" "monitoring" dict) }}
  annotations:
    kubernetes.io/service-account.name: oarlock-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oarlock-scraper
  labels: {{ include "oarlock.labels" "monitoring" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: oarlock-metrics-reader}
subjects:
- {kind: ServiceAccount, name: oarlock-scraper, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "oarlock.metadata" (list . "oarlock" "monitoring" $labels) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: oarlock
  endpoints:
  - port: https
    scheme: https
    # The label namespace is a wrapper's, not the pod's.
    honorLabels: true
    tlsConfig: {insecureSkipVerify: true}
    authorization:
      credentials: {name: oarlock-scraper, key: token}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "oarlock.metadata" (list . "oarlock" "monitoring" $labels) }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "oarlock.metadata" (list . "oarlock-dashboard" "monitoring" (merge (deepCopy $labels) (dict "grafana_dashboard" "1"))) }}
data:
  oarlock.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
