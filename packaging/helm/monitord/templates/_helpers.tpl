{{/* Short enough for the suffixes that the chart and a StatefulSet add. */}}
{{- define "monitord.name" -}}
{{ ternary .Release.Name (printf "%s-monitord" .Release.Name) (contains "monitord" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{/* The name that the certificate is for. */}}
{{- define "monitord.host" -}}
{{ include "monitord.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "monitord.labels" -}}
app.kubernetes.io/name: monitord
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* These take a list of the chart's context and "server" or "agent". */}}
{{- define "monitord.selector" -}}
{{ include "monitord.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "monitord.pod" -}}
{{- $values := get (first .).Values (last .) -}}
automountServiceAccountToken: false
# Kubernetes would set MONITORD_PORT and the like.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
priorityClassName: {{ quote $values.priorityClassName }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
affinity: {{ toJson $values.affinity }}
{{- end }}

{{- define "monitord.container" -}}
{{- $values := get (first .).Values (last .) -}}
{{- $repository := required (printf "set %s.image.repository to where you pushed the image" (last .)) $values.image.repository -}}
name: {{ last . }}
image: "{{ $repository }}:{{ $values.image.tag | default (first .).Chart.AppVersion }}"
resources: {{ toJson $values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "monitord.serverFiles" -}}
{{- $auth := dict "key_files" (list "auth.key") "revoked_file" "/etc/monitord/revoked" }}
{{- $tls := dict "cert_file" "tls.crt" "key_file" "tls.key" }}
{{- $config := dict "interval" .Values.interval "server" (dict "listen" ":9733" "auth" $auth "tls" $tls) -}}
server.yaml: {{ mergeOverwrite $config .Values.server.config | toYaml | quote }}
revoked: {{ quote .Values.server.revoked }}
{{- end }}

{{- define "monitord.agentFiles" -}}
{{- $agent := dict "servers" (list (printf "https://%s:9733" (include "monitord.host" .))) "token_file" "agent.token" "ca_file" "ca.pem" }}
{{- $roots := dict "filesystem_root" "/host" "proc_root" "/host/proc" "sys_root" "/host/sys" -}}
agent.yaml: {{ dict "interval" .Values.interval "agent" (mergeOverwrite $agent $roots .Values.agent.config) | toYaml | quote }}
{{- end }}
