{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "oarlock.metadata" (list . "oarlock-webhook" "webhook" dict) }}
spec:
  secretName: appwrapper-webhook-server-cert
  dnsNames: [appwrapper-webhook-service.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" "oarlock-ca") | toJson }}
{{- if not .Values.certManager.issuerRef }}
{{- /* A self-signed leaf would change the caBundle at each renewal. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "oarlock.metadata" (list . "oarlock-ca" "webhook" dict) }}
spec:
  ca: {secretName: oarlock-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "oarlock.metadata" (list . "oarlock-ca" "webhook" dict) }}
spec:
  secretName: oarlock-ca
  commonName: oarlock-ca
  isCA: true
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: oarlock-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "oarlock.metadata" (list . "oarlock-self-signed" "webhook" dict) }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
