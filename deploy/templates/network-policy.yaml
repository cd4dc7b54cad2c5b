{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "oarlock.metadata" (list . "oarlock" "network" dict) }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: oarlock
  policyTypes: [Ingress]
  # A node's own probes are always let in.
  ingress:
  - ports: [{port: admission}]
    from: {{ default list .Values.networkPolicy.admissionFrom | toJson }}
  - ports: [{port: metrics}]
    from: {{ default list .Values.networkPolicy.metricsFrom | toJson }}
{{- end }}
