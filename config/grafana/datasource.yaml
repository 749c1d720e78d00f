# Copy to /etc/grafana/provisioning/datasources/. The rules in alerts.yaml name this uid; to use a data source that
# you already have, leave this file out and put its uid in alerts.yaml.
apiVersion: 1
datasources:
  - name: Prometheus for monitord
    uid: monitord-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
