# /etc/monitord/agent.yaml for a fleet with two replicas. Each gets every sample, from a buffer of its own.
agent:
  servers:
    - https://monitord-a.example.com:9733
    - https://monitord-b.example.com:9733
  # HAProxy routes by this name, so set it here and not by rules on the servers.
  group: web
  token_file: token
