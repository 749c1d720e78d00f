# monitord agent. Every key is optional; docs/configuration.md describes them all.
# Check this file with `monitord check-config FILE`, and apply it with `systemctl reload monitord-agent`.

# Time between samples. Use the daemon's interval.
interval: 10s

agent:
  # Each server gets every sample, so list both replicas of a pair.
  servers:
    - http://127.0.0.1:9733

  # Hosts that should behave alike share a group, and are compared with each other.
  # group: web

  # The default is what `hostname` prints.
  # host: web-1

  # A few static labels, for routing this host's alerts.
  # labels: {team: storefront, rack: a3}

  # A daemon on another machine needs a token, made by `monitord token create`.
  # Under the shipped unit, `token` is the content of /etc/monitord/agent.token.
  # token_file: token

  # For https:// servers whose certificate the system does not trust.
  # ca_file: /etc/monitord/ca.pem

  # Allows the token over http:// to another machine. Only for a link that a VPN or a private network protects.
  # private_link: false

  # How much is kept, in memory, for a server that cannot be reached.
  # buffer: 1h

  # Whether an alert may name this machine's processes and units.
  # suspects: true

  # Your own features, from *.prom files. It may be the folder that node_exporter reads.
  # textfile_directory: /var/lib/prometheus/node-exporter

  # By default, whole physical disks and network cards are counted.
  # disks: ["nvme*n1"]
  # network_interfaces: [bond0]

  # In a container, where the host's /, /proc and /sys are mounted.
  # filesystem_root: /host
  # proc_root: /host/proc
  # sys_root: /host/sys
