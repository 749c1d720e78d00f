# /etc/monitord/server-0.yaml, for monitord-server@0: one of three shards that read a shared store.
# Other shards differ in the port, the path and the index, the replica only in the machine's name.
server:
  listen: 127.0.0.1:9740
  external_url: https://monitord-a.example.com:9733/shard-0
  auth:
    key_files: [secret_auth.key]

prometheus:
  url: https://mimir.example.com/prometheus
  tenant: infrastructure
  token_file: secret_prometheus.token
  selector: job="node"
  group_label: role
  shard: {index: 0, count: 3}
  # Or, in place of `shard`, give each shard its groups by name:
  # selector: job="node", role=~"web|cache"
