{{- if .Values.agent.enabled }}
{{- $name := include "monitord.name" . }}
{{- $agent := list . "agent" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-agent
  labels: {{- include "monitord.selector" $agent | nindent 4 }}
data: {{- include "monitord.agentFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}-agent
  labels: {{- include "monitord.selector" $agent | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "monitord.selector" $agent | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "monitord.selector" $agent | nindent 8 }}
      annotations:
        checksum/config: {{ include "monitord.agentFiles" . | sha256sum }}
    spec:
      {{- include "monitord.pod" $agent | nindent 6 }}
      # It reads the node's network counters and processes, not the pod's.
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - {{- include "monitord.container" $agent | nindent 10 }}
          args: [agent, --config, /etc/monitord/agent.yaml, --host, $(NODE_NAME)]
          env:
            - {name: CREDENTIALS_DIRECTORY, value: /run/monitord}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          volumeMounts:
            - {name: config, mountPath: /etc/monitord, readOnly: true}
            - {name: secret, mountPath: /run/monitord, readOnly: true}
            # With /proc, /sys and every other file system below it, also those that are mounted later.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-agent}
        - name: secret
          secret: {secretName: {{ quote .Values.agent.secret }}, defaultMode: 288} # 0440
        - name: host
          hostPath: {path: /, type: Directory}
{{- end }}
