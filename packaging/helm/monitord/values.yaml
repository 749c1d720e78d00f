# docs/kubernetes.md shows how to build the images and make the two Secrets.

# Time between samples, and between scores.
interval: 10s
imagePullSecrets: []

server:
  image:
    repository: "" # required
    tag: "" # the chart's appVersion
  # A Secret with auth.key, tls.crt and tls.key. `config` can name any other file in it, such as slack.url.
  secret: monitord-server
  # server.yaml. The chart sets the interval, the address, the key and the certificate.
  config: {}
  # Lines written by `monitord token revoke`.
  revoked: ""
  storage:
    size: 10Gi
    className: "" # the cluster's default
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}

agent:
  # Switch it off if the daemon reads Prometheus.
  enabled: true
  image:
    repository: "" # required
    tag: ""
  # A Secret with agent.token and ca.pem.
  secret: monitord-agent
  # The `agent` section of agent.yaml. The chart sets the server, the token and the host's folders.
  config: {}
  resources:
    requests: {cpu: 10m, memory: 48Mi}
  priorityClassName: ""
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity: {}

# These two need the Prometheus Operator, and the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  # A Secret with prometheus.token and ca.pem.
  secret: monitord-prometheus
prometheusRule:
  enabled: false
  labels: {}
