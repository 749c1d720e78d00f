{{- $name := include "monitord.name" . }}
{{- $server := list . "server" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-server
  labels: {{- include "monitord.selector" $server | nindent 4 }}
data: {{- include "monitord.serverFiles" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "monitord.selector" $server | nindent 4 }}
  annotations: {{ toJson .Values.server.service.annotations }}
spec:
  type: {{ .Values.server.service.type }}
  selector: {{- include "monitord.selector" $server | nindent 4 }}
  ports:
    - {name: https, port: 9733, targetPort: https}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-server
  labels: {{- include "monitord.selector" $server | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # Otherwise a pod that a bad config keeps from starting would block the upgrade that corrects it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "monitord.selector" $server | nindent 6 }}
  template:
    metadata:
      labels: {{- include "monitord.selector" $server | nindent 8 }}
      annotations:
        checksum/config: {{ include "monitord.serverFiles" . | sha256sum }}
    spec:
      {{- include "monitord.pod" $server | nindent 6 }}
      # It saves its models as it stops.
      terminationGracePeriodSeconds: 90
      containers:
        - {{- include "monitord.container" $server | nindent 10 }}
          args: [server, --config, /etc/monitord/server.yaml]
          env:
            - {name: CREDENTIALS_DIRECTORY, value: /run/monitord}
            - {name: STATE_DIRECTORY, value: /var/lib/monitord/state}
            - {name: CACHE_DIRECTORY, value: /var/lib/monitord/cache}
          ports:
            - {name: https, containerPort: 9733}
          # A first start compiles the detector, and a later one loads the models.
          startupProbe:
            httpGet: {path: /-/ready, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /-/ready, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/monitord, readOnly: true}
            - {name: secret, mountPath: /run/monitord, readOnly: true}
            - {name: data, mountPath: /var/lib/monitord}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-server}
        - name: secret
          secret: {secretName: {{ quote .Values.server.secret }}, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.server.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.server.storage.size }}}
