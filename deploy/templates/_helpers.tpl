{{/* The metadata of an object in the release's namespace. Takes the root, a name, a component and more labels. */}}
{{- define "oarlock.metadata" -}}
metadata:
  name: {{ index . 1 }}
  namespace: {{ (index . 0).Release.Namespace | quote }}
  labels: {{ merge (include "oarlock.labels" (index . 2) | fromJson) (deepCopy (index . 3)) | toJson }}
{{- end }}

{{- define "oarlock.labels" -}}
{{ dict "app.kubernetes.io/name" "oarlock" "app.kubernetes.io/component" . | toJson }}
{{- end }}

{{/* The binaries that are turned on, with spaces between. */}}
{{- define "oarlock.binaries" -}}
{{- $on := list }}
{{- range $name, $values := .Values }}
{{- if and (or (eq $name "webhook") (hasPrefix "controller-" $name)) (dig "enabled" true $values) }}
{{- $on = append $on $name }}
{{- end }}
{{- end }}
{{- join " " $on }}
{{- end }}

{{/* The text of the ConfigMap, or nothing if the chart has no say in it. */}}
{{- define "oarlock.config" -}}
{{- $config := deepCopy (default dict .Values.config) }}
{{- if .Values.certManager.enabled }}
{{- $config = mergeOverwrite $config (dict "certManagement" (dict "rotate" false)) }}
{{- end }}
{{- if $config }}{{ toYaml $config }}{{ end }}
{{- end }}

{{/* Puts the values into a Deployment of base/. Takes the root, the binary's name and the Deployment. */}}
{{- define "oarlock.customize" -}}
{{- $root := index . 0 }}
{{- $own := index $root.Values (index . 1) }}
{{- $spec := (index . 2).spec }}
{{- $pod := $spec.template }}
{{- $container := first $pod.spec.containers }}
{{- $image := $root.Values.image }}
{{- $pods := merge (deepCopy (default dict $root.Values.pods)) (dict "annotations" dict "labels" dict "nodeSelector" dict "spread" list) }}

{{- $_ := set $spec "replicas" $own.replicas }}
{{- $reference := printf "%s:%s" $image.repository (default $root.Chart.AppVersion $image.tag) }}
{{- $_ = set $container "image" (list $reference $image.digest | compact | join "@") }}
{{- $_ = set $container "imagePullPolicy" $image.pullPolicy }}
{{- $_ = set $container "resources" (default $container.resources $own.resources) }}
{{- $_ = set $container "args" (concat $container.args (default list $own.extraArgs)) }}

{{- with include "oarlock.config" $root }}
{{- $_ = set $pods.annotations "checksum/config" (sha256sum .) }}
{{- end }}
{{- with $pods.annotations }}{{ $_ = set $pod.metadata "annotations" . }}{{ end }}
{{- $_ = merge $pod.metadata.labels $pods.labels }}

{{- $_ = set $pods "imagePullSecrets" list }}
{{- range $image.pullSecrets }}
{{- $_ = set $pods "imagePullSecrets" (append $pods.imagePullSecrets (dict "name" .)) }}
{{- end }}
{{- $_ = merge $pods.nodeSelector $pod.spec.nodeSelector }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $pods $field }}{{ $_ = set $pod.spec $field . }}{{ end }}
{{- end }}
{{- range $pods.spread }}{{ $_ = merge . (first $pod.spec.topologySpreadConstraints) }}{{ end }}
{{- $_ = set $pod.spec "topologySpreadConstraints" $pods.spread }}
{{- end }}
