# /etc/monitord/server-0.yaml, for monitord-server@0: one shard behind haproxy.cfg.
# Other shards differ in the port and the path, the replica only in the machine's name.
server:
  listen: 127.0.0.1:9740
  external_url: https://monitord-a.example.com:9733/shard-0
  auth:
    # The same key on every shard and replica, so that one token serves for all.
    key_files: [secret_auth.key]
