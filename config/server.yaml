# monitord server. Every key is optional; docs/configuration.md describes them all.
# Check this file with `monitord check-config FILE`, and apply it with `systemctl reload monitord-server`.

# How often hosts are scored. Give the agents the same interval.
interval: 10s

server:
  # Only this machine can reach the default address. Any other needs `auth`, and `tls` or `private_link`.
  listen: 127.0.0.1:9733

  # Where people reach the status page, with any path prefix. Alerts link to it.
  # external_url: https://ops.example.com/monitord

  # Under the shipped units, the name secret_FILE stands for /etc/monitord/secrets/FILE. Elsewhere, give a path.
  # `monitord token init FILE` makes the key.
  # auth:
  #   key_files: [secret_auth.key]
  # tls:
  #   cert_file: secret_tls.crt
  #   key_file: secret_tls.key

  # In place of `tls`, when a proxy or a private network protects the link:
  # private_link: true

detection:
  # The main knob: at most this many hours of false alert per host and week. Lower is quieter, and misses more.
  false_alarm_budget: 1

  # A change that lasts this long becomes the new normal.
  # absorb_after: 2d

# Hosts that should behave alike belong in one group, where they are compared with each other.
# hosts:
#   strip_domains: [example.com]
#   rules:
#     - match: "web-*"
#       group: web
#       labels: {team: storefront}
#     - match: "ci-*"
#       group: ci

# Settings for one group.
# groups:
#   ci:
#     ephemeral: true
#     detection:
#       false_alarm_budget: 0.1

# Switch a feature off, re-tune it, or derive one from others.
# features:
#   cpu_steal_ratio:
#     enabled: false
#   disk_latency_seconds:
#     min_deviation: 0.01
#   bytes_per_disk_access:
#     title: bytes per disk access
#     unit: bytes
#     ratio:
#       numerator: [disk_read_bytes_per_second, disk_write_bytes_per_second]
#       denominator: disk_accesses_per_second
#       floor: 1

# Without Prometheus: tell people directly. The file holds an Apprise URL; try it with `monitord notify`.
# notifications:
#   - name: chat
#     url_file: secret_slack.url

# Without agents: read node_exporter's series from Prometheus, and start from their history.
# prometheus:
#   url: http://127.0.0.1:9090
