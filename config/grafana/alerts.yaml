# Copy to /etc/grafana/provisioning/alerting/.
# Generated from tools/alerting/ in monitord's source by `make generate`.
apiVersion: 1
groups:
- orgId: 1
  name: monitord
  folder: monitord
  interval: 30s
  rules:
  - uid: monitord-host-anomalous
    title: MonitordHostAnomalous
    condition: C
    for: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.host }} is anomalous'
      description: '{{ $info := $values.B.Labels }}{{ $labels.host }} in group {{ $labels.group }} has been anomalous{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostanomalous{{ end }}'
      links: '{{ $info := $values.B.Labels }}{{ index $info "links" }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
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
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
          * on (host) group_left (since, explanation, url, runbook_url, links) topk by (host) (1, monitord_host_alert_info{alert="anomalous"} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous"}[10m]))
          or on (host) (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-host-critical
    title: MonitordHostCritical
    condition: C
    for: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.host }} is critically anomalous'
      description: '{{ $info := $values.B.Labels }}{{ $labels.host }} in group {{ $labels.group }} is critical, and has been anomalous{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostcritical{{ end }}'
      links: '{{ $info := $values.B.Labels }}{{ index $info "links" }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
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
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
          * on (host) group_left (since, explanation, url, runbook_url, links) topk by (host) (1, monitord_host_alert_info{alert="anomalous"} or on (host) last_over_time(monitord_host_alert_info{alert="anomalous"}[10m]))
          or on (host) (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-group-event
    title: MonitordGroupEvent
    condition: C
    for: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: Hosts of group {{ $labels.group }} changed together
      description: '{{ $info := $values.B.Labels }}Hosts of group {{ $labels.group }} have shared an incident{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordgroupevent{{ end }}'
      links: '{{ $info := $values.B.Labels }}{{ index $info "links" }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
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
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (instance, job, replica, shard) (
            (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) >= 0
            unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
              < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
              and on (job, instance) up == 0)
            unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
              and on (job, instance) up == 0 and on (group) monitord_group_event)
            unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
          ))
          * on (incident) group_left (since, explanation, url, runbook_url, links) topk by (incident) (1, monitord_shared_incident_info or on (incident) last_over_time(monitord_shared_incident_info[10m]))
          or on (incident) (group without (instance, job, replica, shard) (
            (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) >= 0
            unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
              < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
              and on (job, instance) up == 0)
            unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
              and on (job, instance) up == 0 and on (group) monitord_group_event)
            unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-group-event-critical
    title: MonitordGroupEventCritical
    condition: C
    for: 30s
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: Hosts of group {{ $labels.group }} changed together, critically
      description: '{{ $info := $values.B.Labels }}Hosts of group {{ $labels.group }} have shared a critical incident{{ with index $info "since" }} since {{ . }}{{ end }}{{ with index $info "explanation" }}: {{ . }}{{ end }}'
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordgroupeventcritical{{ end }}'
      links: '{{ $info := $values.B.Labels }}{{ index $info "links" }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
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
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (instance, job, replica, shard) (
            (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) == 1
            unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
              < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
              and on (job, instance) up == 0)
            unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
              and on (job, instance) up == 0 and on (group) monitord_group_event)
            unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
          ))
          * on (incident) group_left (since, explanation, url, runbook_url, links) topk by (incident) (1, monitord_shared_incident_info or on (incident) last_over_time(monitord_shared_incident_info[10m]))
          or on (incident) (group without (instance, job, replica, shard) (
            (monitord_shared_incident_critical or on (incident) (last_over_time(monitord_shared_incident_critical[10m]) and on (job, instance) up == 0)) == 1
            unless on (job, instance, incident) (max_over_time(timestamp(monitord_shared_incident_critical)[10m:15s])
              < on (job, instance) group_left () max by (job, instance) (max_over_time(timestamp(monitord_interval_seconds)[10m:15s]))
              and on (job, instance) up == 0)
            unless on (job, instance, incident) (last_over_time(monitord_shared_incident_critical[10m])
              and on (job, instance) up == 0 and on (group) monitord_group_event)
            unless on (job, instance, group) (sum by (job, instance, group) (monitord_hosts{state!="silent"}) == 0 and on (group) sum by (job, instance, group) (monitord_hosts{state!="silent"}) > 0)
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-host-silent
    title: MonitordHostSilent
    condition: C
    for: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.host }} is silent'
      description: '{{ $info := $values.B.Labels }}{{ $labels.host }} in group {{ $labels.group }} has been silent{{ with index $info "since" }} since {{ . }}{{ end }}'
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordhostsilent{{ end }}'
      links: '{{ $info := $values.B.Labels }}{{ index $info "links" }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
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
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
          * on (host) group_left (since, explanation, url, runbook_url, links) topk by (host) (1, monitord_host_alert_info{alert="silent"} or on (host) last_over_time(monitord_host_alert_info{alert="silent"}[10m]))
          or on (host) (group without (target_instance, target_job) (label_replace(label_replace(group without (instance, job, replica, shard) (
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
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-duplicate-agents
    title: MonitordDuplicateAgents
    condition: C
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: Two agents report as {{ $labels.host }}
      description: Two running agents use the name {{ $labels.host }}, so its baseline may mix two machines.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordduplicateagents{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without (instance, job, replica, shard) (
            monitord_host_duplicate_agents == 1
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (instance, job, replica, shard) (
            monitord_host_duplicate_agents == 1
          ))
          * on () group_left (since, explanation, url, runbook_url, links) topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))
          or on () (group without (instance, job, replica, shard) (
            monitord_host_duplicate_agents == 1
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-down
    title: MonitordDown
    condition: C
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: monitord on {{ $labels.instance }} is down
      description: Prometheus cannot scrape monitord on {{ $labels.instance }}. Run systemctl status monitord-server there.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitorddown{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            up{job=~"monitord.*"} == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            up{job=~"monitord.*"} == 0
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            up{job=~"monitord.*"} == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-absent
    title: MonitordAbsent
    condition: C
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: Prometheus has no monitord target
      description: No scrape job whose name starts with monitord has a target, so no host alert can fire.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordabsent{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(up{job=~"monitord.*"})
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (absent(up{job=~"monitord.*"}))
          * on () group_left (since, explanation, url, runbook_url, links) topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))
          or on () (absent(up{job=~"monitord.*"}))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-stalled
    title: MonitordStalled
    condition: C
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: critical
    annotations:
      summary: monitord on {{ $labels.instance }} has stalled
      description: monitord on {{ $labels.instance }} answers, but has stopped finishing intervals. Its scores are out of date.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordstalled{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            time() - monitord_last_interval_timestamp_seconds > 3 * monitord_interval_seconds + 60
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            time() - monitord_last_interval_timestamp_seconds > 3 * monitord_interval_seconds + 60
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            time() - monitord_last_interval_timestamp_seconds > 3 * monitord_interval_seconds + 60
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-nothing-scored
    title: MonitordNothingScored
    condition: C
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} is scoring nothing
      description: monitord on {{ $labels.instance }} runs, but no sample reaches it.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordnothingscored{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            monitord_last_interval_hosts == 0
            unless on (job, instance) monitord_source_up == 0
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            monitord_last_interval_hosts == 0
            unless on (job, instance) monitord_source_up == 0
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            monitord_last_interval_hosts == 0
            unless on (job, instance) monitord_source_up == 0
            unless on (job, instance) monitord_warm_start_progress_ratio < 1
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-source-unreachable
    title: MonitordSourceUnreachable
    condition: C
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord cannot query its Prometheus source
      description: Hosts that are read from Prometheus are not being scored. The daemon's log has the cause.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordsourceunreachable{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without (instance, job, replica, shard) (
            monitord_source_up == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (instance, job, replica, shard) (
            monitord_source_up == 0
          ))
          * on () group_left (since, explanation, url, runbook_url, links) topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))
          or on () (group without (instance, job, replica, shard) (
            monitord_source_up == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-source-query-failed
    title: MonitordSourceQueryFailed
    condition: C
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord's query for {{ $labels.feature }} fails
      description: Hosts are scored without {{ $labels.feature }}. The daemon's log has the cause.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordsourcequeryfailed{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without (instance, job, replica, shard) (
            monitord_source_query_healthy == 0
            unless on (job, instance) monitord_source_up == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without (instance, job, replica, shard) (
            monitord_source_query_healthy == 0
            unless on (job, instance) monitord_source_up == 0
          ))
          * on () group_left (since, explanation, url, runbook_url, links) topk by () (1, monitord_info or on () last_over_time(monitord_info[1d]))
          or on () (group without (instance, job, replica, shard) (
            monitord_source_query_healthy == 0
            unless on (job, instance) monitord_source_up == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-reload-failed
    title: MonitordReloadFailed
    condition: C
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} refused its new config
      description: monitord on {{ $labels.instance }} still runs on its old settings, and may not survive a restart.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordreloadfailed{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            monitord_config_last_reload_successful == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            monitord_config_last_reload_successful == 0
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            monitord_config_last_reload_successful == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-snapshot-failed
    title: MonitordSnapshotFailed
    condition: C
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} cannot save its models
      description: monitord on {{ $labels.instance }} keeps scoring, but a restart would lose what it has learnt since its last snapshot.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordsnapshotfailed{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            monitord_snapshot_last_successful == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            monitord_snapshot_last_successful == 0
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            monitord_snapshot_last_successful == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-storage-failed
    title: MonitordStorageFailed
    condition: C
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: warning
    annotations:
      summary: monitord on {{ $labels.instance }} cannot write to its {{ $labels.store }} store
      description: monitord on {{ $labels.instance }} keeps scoring, but cannot record everything it should.
      url: '{{ $info := $values.B.Labels }}{{ index $info "url" }}'
      runbook_url: '{{ $info := $values.B.Labels }}{{ with index $info "runbook_url" }}{{ . }}#monitordstoragefailed{{ end }}'
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group without () (
            monitord_storage_healthy == 0
          )
        instant: true
        range: false
    - refId: B
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        expr: |-
          (group without () (
            monitord_storage_healthy == 0
          ))
          * on (instance) group_left (since, explanation, url, runbook_url, links) topk by (instance) (1, monitord_info or on (instance) last_over_time(monitord_info[1d]))
          or on (instance) (group without () (
            monitord_storage_healthy == 0
          ))
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
  - uid: monitord-prometheus-unreachable
    title: MonitordPrometheusUnreachable
    condition: C
    for: 2m
    noDataState: OK
    execErrState: Alerting
    labels:
      severity: critical
    annotations:
      summary: Grafana cannot query Prometheus
      description: monitord's alerts stay as they were, and no new one can fire. Check Prometheus, and test the data source in Grafana.
    data:
    - refId: A
      datasourceUid: monitord-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: 0 * count(up{job=~"monitord.*"})
        instant: true
        range: false
    - refId: C
      datasourceUid: __expr__
      relativeTimeRange:
        from: 0
        to: 0
      model:
        refId: C
        type: math
        expression: $A > 0
