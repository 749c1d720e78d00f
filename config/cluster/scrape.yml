# The scrape job for three shards on each of two replicas, behind haproxy.cfg.
# The alert rules drop `instance`, `replica` and `shard`, so a host has one alert however many daemons flag it.
scrape_configs:
  - job_name: monitord
    scheme: https
    authorization:
      credentials_file: /etc/prometheus/monitord.token
    static_configs:
      - targets:
          - monitord-a.example.com:9733/shard-0
          - monitord-a.example.com:9733/shard-1
          - monitord-a.example.com:9733/shard-2
        labels: {replica: a}
      - targets:
          - monitord-b.example.com:9733/shard-0
          - monitord-b.example.com:9733/shard-1
          - monitord-b.example.com:9733/shard-2
        labels: {replica: b}
    # Each daemon keeps its whole entry as its instance, and is scraped under its path.
    relabel_configs:
      - {source_labels: [__address__], target_label: instance}
      - {source_labels: [instance], regex: "(.+)/(.+)", replacement: $1, target_label: __address__}
      - {source_labels: [instance], regex: "(.+)/(.+)", replacement: /$2/metrics, target_label: __metrics_path__}
      - {source_labels: [instance], regex: "(.+)/(.+)", replacement: $2, target_label: shard}
