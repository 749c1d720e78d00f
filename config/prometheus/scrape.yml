# A complete prometheus.yml. To add monitord to one that you have, take `rule_files` and the scrape job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]

scrape_configs:
  # The rules find the daemon by a job name that starts with "monitord".
  - job_name: monitord
    static_configs:
      # List every replica and shard. Tell them apart only by the labels `replica` and `shard`, which the rules drop;
      # a target label called `host` or `group` would displace monitord's own.
      - targets: [127.0.0.1:9733]
    # For a daemon with credentials and TLS, use a token that has the right to read:
    # scheme: https
    # authorization:
    #   credentials_file: /etc/prometheus/monitord.token
    # tls_config:
    #   ca_file: /etc/prometheus/monitord-ca.pem
