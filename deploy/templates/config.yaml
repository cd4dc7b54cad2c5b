{{- with include "oarlock.config" . }}
apiVersion: v1
kind: ConfigMap
{{ include "oarlock.metadata" (list $ "appwrapper-operator-config" "config" dict) }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
