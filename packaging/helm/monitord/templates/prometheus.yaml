{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "monitord.name" . }}
  labels: {{ include "monitord.labels" . | fromYaml | merge (dict) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "monitord.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: 15s
      authorization:
        credentials: {name: {{ quote .Values.serviceMonitor.secret }}, key: prometheus.token}
      tlsConfig:
        serverName: {{ include "monitord.host" . }}
        ca:
          secret: {name: {{ quote .Values.serviceMonitor.secret }}, key: ca.pem}
      relabelings:
        # The rules find the daemon by this job name.
        - {action: replace, targetLabel: job, replacement: monitord}
        # A pod's address changes at each start, and its name does not.
        - {action: replace, targetLabel: instance, sourceLabels: [namespace, pod], separator: /}
        # They would displace a host's labels of the same name.
        - {action: labeldrop, regex: container|endpoint|pod|service}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "monitord.name" . }}
  labels: {{ include "monitord.labels" . | fromYaml | merge (dict) .Values.prometheusRule.labels | toJson }}
spec: {{- .Files.Get "rules.yml" | nindent 2 }}
{{- end }}
