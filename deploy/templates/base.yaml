{{- /* The objects that kustomize installs, but for the namespace, with the values put in. */}}
{{- $namespace := printf "namespace: %q" .Release.Namespace }}
{{- range $name := include "oarlock.binaries" . | splitList " " | concat (list "crd" "roles" "admission") }}
{{- $files := list ($.Files.Get (printf "base/%s.yaml" $name)) }}
{{- if not (first $files) }}
{{- /* An opt-in controller has a folder of its own. */}}
{{- $folder := trimPrefix "controller-" $name }}
{{- $files = list ($.Files.Get (printf "%s/install.yaml" $folder)) }}
{{- if (index $.Values $name).crds }}{{ $files = append $files ($.Files.Get (printf "%s/crds.yaml" $folder)) }}{{ end }}
{{- end }}
{{- range join "---\n" $files | replace "\r" "" | splitList "\n---\n" }}
{{- $object := replace "namespace: appwrapper-system" $namespace . | fromYaml }}
{{- if eq $object.kind "Deployment" }}
{{- include "oarlock.customize" (list $ $name $object) }}
{{- else if eq $object.kind "CustomResourceDefinition" }}
{{- /* Deleting it would delete every object of its kind. In crds/, it would never be upgraded. */}}
{{- $_ := set $object.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- else if and $.Values.certManager.enabled (hasSuffix "WebhookConfiguration" $object.kind) }}
{{- $certificate := printf "%s/oarlock-webhook" $.Release.Namespace }}
{{- $_ := set $object.metadata "annotations" (dict "cert-manager.io/inject-ca-from" $certificate) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
