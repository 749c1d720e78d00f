# Copy to /etc/grafana/provisioning/dashboards/, and monitord.json to the folder below.
apiVersion: 1
providers:
  - name: monitord
    folder: monitord
    type: file
    options:
      path: /var/lib/grafana/dashboards/monitord
