# List this file under rule_files in prometheus.yml.
# Generated from tools/alerting/ in monitord's source by `make generate`.
groups:
- name: monitord
  rules:
  - alert: MonitordHostAnomalous
    expr: |-
      group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
        (monitord_host_anomalous or on (host) (last_over_time(monitord_host_anomalous[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_folded or on (host) (last_over_time(monitord_host_folded[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_state{state="silent"} and on (host) monitord_host_up == 1)
      )
      * on (host) group_left (target_instance, target_job) topk by (host) (1, monitord_host_target_info or on (host) last_over_time(monitord_host_target_info[10m])),
      "instance", "$1", "target_instance", "(.*)"),
      "job", "$1", "target_job", "(.*)"))
      or on (host) group without (instance, job, replica, shard) (
        (monitord_host_anomalous or on (host) (last_over_time(monitord_host_anomalous[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_folded or on (host) (last_over_time(monitord_host_folded[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_state{state="silent"} and on (host) monitord_host_up == 1)
      )
    for: 30s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.host }} is anomalous'
      description: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ $labels.host }} in group {{ $labels.group }} has been anomalous{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostanomalous{{ end }}'
      links: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "links" }}'
  - alert: MonitordHostCritical
    expr: |-
      group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
        (monitord_host_critical or on (host) (last_over_time(monitord_host_critical[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (max_over_time(timestamp(monitord_host_critical)[10m:15s])
          < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
          and on (job, instance) up == 0)
        unless on (job, instance, host) (last_over_time(monitord_host_critical[10m])
          and on (job, instance) up == 0 and on (group) monitord_group_event)
        unless on (job, instance, host) (monitord_host_folded or on (host) (last_over_time(monitord_host_folded[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_state{state="silent"} and on (host) monitord_host_up == 1)
      )
      * on (host) group_left (target_instance, target_job) topk by (host) (1, monitord_host_target_info or on (host) last_over_time(monitord_host_target_info[10m])),
      "instance", "$1", "target_instance", "(.*)"),
      "job", "$1", "target_job", "(.*)"))
      or on (host) group without (instance, job, replica, shard) (
        (monitord_host_critical or on (host) (last_over_time(monitord_host_critical[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (max_over_time(timestamp(monitord_host_critical)[10m:15s])
          < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
          and on (job, instance) up == 0)
        unless on (job, instance, host) (last_over_time(monitord_host_critical[10m])
          and on (job, instance) up == 0 and on (group) monitord_group_event)
        unless on (job, instance, host) (monitord_host_folded or on (host) (last_over_time(monitord_host_folded[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, host) (monitord_host_state{state="silent"} and on (host) monitord_host_up == 1)
      )
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.host }} is critically anomalous'
      description: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ $labels.host }} in group {{ $labels.group }} is critical, and has been anomalous{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostcritical{{ end }}'
      links: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="anomalous", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "links" }}'
  - alert: MonitordGroupEvent
    expr: |-
      group without (instance, job, replica, shard) (
        (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) >= 0
        unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
          < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
          and on (job, instance) up == 0)
        unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
          and on (job, instance) up == 0 and on (group) monitord_group_event)
        unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
      )
    for: 30s
    labels:
      severity: warning
    annotations:
      summary: Hosts of group {{ $labels.group }} changed together
      description: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}Hosts of group {{ $labels.group }} have shared an incident{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordgroupevent{{ end }}'
      links: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ index $info "links" }}'
  - alert: MonitordGroupEventCritical
    expr: |-
      group without (instance, job, replica, shard) (
        (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) == 1
        unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
          < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
          and on (job, instance) up == 0)
        unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
          and on (job, instance) up == 0 and on (group) monitord_group_event)
        unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
      )
    for: 30s
    labels:
      severity: critical
    annotations:
      summary: Hosts of group {{ $labels.group }} changed together, critically
      description: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}Hosts of group {{ $labels.group }} have shared a critical incident{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordgroupeventcritical{{ end }}'
      links: '{{ $info := $labels }}{{ range printf `topk by (incident) (1, monitord_shared_incident_info{incident=%[1]q} or on (incident) last_over_time(monitord_shared_incident_info{incident=%[1]q}[10m]))` $labels.incident | query }}{{ $info = .Labels }}{{ end }}{{ index $info "links" }}'
  - alert: MonitordHostSilent
    expr: |-
      group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
        (monitord_host_up or on (host) (last_over_time(monitord_host_up[10m]) and on (job, instance) up == 0)) == 0
        unless on (host) monitord_host_up == 1
        unless on (host) (monitord_host_state{state="maintenance"} or on (host) (last_over_time(monitord_host_state{state="maintenance"}[10m]) and on (job, instance) up == 0))
      )
      * on (host) group_left (target_instance, target_job, outage) topk by (host) (1, monitord_host_target_info or on (host) last_over_time(monitord_host_target_info[10m])),
      "instance", "$1", "target_instance", "(.*)"),
      "job", "$1", "target_job", "(.*)"))
      or on (host) group without (instance, job, replica, shard) (
        (monitord_host_up or on (host) (last_over_time(monitord_host_up[10m]) and on (job, instance) up == 0)) == 0
        unless on (host) monitord_host_up == 1
        unless on (host) (monitord_host_state{state="maintenance"} or on (host) (last_over_time(monitord_host_state{state="maintenance"}[10m]) and on (job, instance) up == 0))
      )
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.host }} is silent'
      description: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="silent", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="silent", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ $labels.host }} in group {{ $labels.group }} has been silent{{ with index $info "since" }} since {{ . }}{{ end }}'
      url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="silent", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="silent", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="silent", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="silent", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostsilent{{ end }}'
      links: '{{ $info := $labels }}{{ range printf `topk by (host) (1, monitord_host_alert_info{alert="silent", host=%[1]q} or on (host) last_over_time(monitord_host_alert_info{alert="silent", host=%[1]q}[10m]))` $labels.host | query }}{{ $info = .Labels }}{{ end }}{{ index $info "links" }}'
  - alert: MonitordDuplicateAgents
    expr: |-
      group without (instance, job, replica, shard) (
        monitord_host_duplicate_agents == 1
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Two agents report as {{ $labels.host }}
      description: Two running agents use the name {{ $labels.host }}, so its baseline may mix two machines.
      url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordduplicateagents{{ end }}'
  - alert: MonitordDown
    expr: |-
      group without () (
        up{job=~"monitord.*"} == 0
      )
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: monitord on {{ $labels.instance }} is down
      description: Prometheus cannot scrape monitord on {{ $labels.instance }}. Run systemctl status monitord-server there.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitorddown{{ end }}'
  - alert: MonitordAbsent
    expr: absent(up{job=~"monitord.*"})
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Prometheus has no monitord target
      description: No scrape job whose name starts with monitord has a target, so no host alert can fire.
      url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordabsent{{ end }}'
  - alert: MonitordStalled
    expr: |-
      group without () (
        time() - monitord_last_interval_timestamp_seconds > 3 * monitord_interval_seconds + 60
        unless on (job, instance) monitord_warm_start_progress_ratio < 1
      )
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: monitord on {{ $labels.instance }} has stalled
      description: monitord on {{ $labels.instance }} answers, but has stopped finishing intervals. Its scores are out of date.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordstalled{{ end }}'
  - alert: MonitordNothingScored
    expr: |-
      group without () (
        monitord_last_interval_hosts == 0
        unless on (job, instance) monitord_source_up == 0
        unless on (job, instance) monitord_warm_start_progress_ratio < 1
      )
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} is scoring nothing
      description: monitord on {{ $labels.instance }} runs, but no sample reaches it.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordnothingscored{{ end }}'
  - alert: MonitordSourceUnreachable
    expr: |-
      group without (instance, job, replica, shard) (
        monitord_source_up == 0
      )
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: monitord cannot query its Prometheus source
      description: Hosts that are read from Prometheus are not being scored. The daemon's log has the cause.
      url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordsourceunreachable{{ end }}'
  - alert: MonitordSourceQueryFailed
    expr: |-
      group without (instance, job, replica, shard) (
        monitord_source_query_healthy == 0
        unless on (job, instance) monitord_source_up == 0
      )
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: monitord's query for {{ $labels.feature }} fails
      description: Hosts are scored without {{ $labels.feature }}. The daemon's log has the cause.
      url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range `topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))` | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordsourcequeryfailed{{ end }}'
  - alert: MonitordReloadFailed
    expr: |-
      group without () (
        monitord_config_last_reload_successful == 0
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} refused its new config
      description: monitord on {{ $labels.instance }} still runs on its old settings, and may not survive a restart.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordreloadfailed{{ end }}'
  - alert: MonitordSnapshotFailed
    expr: |-
      group without () (
        monitord_snapshot_last_successful == 0
      )
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} cannot save its models
      description: monitord on {{ $labels.instance }} keeps scoring, but a restart would lose what it has learnt since its last snapshot.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordsnapshotfailed{{ end }}'
  - alert: MonitordStorageFailed
    expr: |-
      group without () (
        monitord_storage_healthy == 0
      )
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} cannot write to its {{ $labels.store }} store
      description: monitord on {{ $labels.instance }} keeps scoring, but cannot record everything it should.
      url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $labels }}{{ range printf `topk by (instance) (1, monitord_info{instance=%[1]q} or on (instance) last_over_time(monitord_info{instance=%[1]q}[1d]))` $labels.instance | query }}{{ $info = .Labels }}{{ end }}{{ with index $info "runbook_url" }}{{ . }}#monitordstoragefailed{{ end }}'
