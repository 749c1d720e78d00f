# A complete alertmanager.yml. Replace the two receivers, or take the routes and inhibitions into your own file.
route:
  receiver: tickets
  # One notification for each incident: a host's, a shared one, or a daemon's trouble.
  group_by: [alertname, host, incident]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="critical"']
      receiver: pager
      repeat_interval: 4h
    # Hosts that fall silent together have the same `outage`. They cross the limit a few intervals apart: wait for all.
    - matchers: ['alertname="MonitordHostSilent"']
      group_by: [alertname, outage]
      group_wait: 2m
    - matchers: ['alertname="MonitordDuplicateAgents"']
      group_by: [alertname]
    # Static host labels can route too:
    # - matchers: ['team="storage"']
    #   receiver: storage-tickets

# A page replaces the ticket about the same thing.
inhibit_rules:
  - source_matchers: ['alertname="MonitordHostCritical"']
    target_matchers: ['alertname="MonitordHostAnomalous"']
    equal: [host]
  - source_matchers: ['alertname="MonitordGroupEventCritical"']
    target_matchers: ['alertname="MonitordGroupEvent"']
    equal: [incident]

receivers:
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
