{{- if .Values.podDisruptionBudget.enabled }}
{{- range include "oarlock.binaries" . | splitList " " }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "oarlock.metadata" (list $ (print "oarlock-" .) . dict) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "oarlock.labels" . }}
{{- end }}
{{- end }}
