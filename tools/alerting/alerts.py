"""Every alert: when it fires, what it says and what to do about it.

Whatever can change during an incident stays out of an alert's labels, since a new label is a new alert. It comes from
an info series, whose labels the templates read as `$info`.
"""

from typing import NamedTuple

from tools.alerting.promql import (
    CRITICAL,
    FLAGGED,
    FOLDED,
    GROUP_NOT_MOVED,
    HOLD,
    NOT_MOVED,
    NOT_WARMING,
    SHARED,
    SHARED_CRITICAL,
    TARGETS,
    held,
    merged,
    per_daemon,
)

PAGE, TICKET = "critical", "warning"


class Info(NamedTuple):
    """Where an alert's annotations come from."""

    metric: str
    key: str = ""  # the label that the series shares with the alert
    matcher: str = ""
    memory: str = HOLD

    def query(self, *matchers: str) -> str:
        """One series per key: a current one, or else one from before the daemon went away."""
        series = f"{self.metric}{{{', '.join(filter(None, (self.matcher, *matchers)))}}}".removesuffix("{}")
        return f"topk by ({self.key}) (1, {series} or on ({self.key}) last_over_time({series}[{self.memory}]))"


class Alert(NamedTuple):
    name: str
    severity: str
    wait: str
    expression: str  # 1 for each alert, and empty while all is well
    info: Info
    summary: str
    description: str
    meaning: str
    steps: tuple[str, ...]


HOST_INFO = Info("monitord_host_alert_info", "host", 'alert="anomalous"')
SILENCE_INFO = Info("monitord_host_alert_info", "host", 'alert="silent"')
SHARED_INFO = Info("monitord_shared_incident_info", "incident")
DAEMON_INFO = Info("monitord_info", "instance", memory="1d")
ANY_DAEMON_INFO = Info("monitord_info", memory="1d")

TARGET_INFO = Info("monitord_host_target_info", "host")


def of_hosts(*lines: str, more_labels: tuple[str, ...] = ()) -> str:
    """Merged, and then given the host's own `instance` and `job`. A host without that info still alerts."""
    alerts, carried = merged(*lines), ("target_instance", "target_job")
    joined = f"{alerts}\n* on (host) group_left ({', '.join(carried + more_labels)}) {TARGET_INFO.query()}"
    for label in carried:
        joined = f'label_replace({joined},\n"{label.removeprefix("target_")}", "$1", "{label}", "(.*)")'
    return f"group without ({', '.join(carried)}) ({joined})\nor on (host) {alerts}"


HOST, GROUP = "{{ $labels.host }}", "{{ $labels.group }}"
DAEMON = "monitord on {{ $labels.instance }}"
SINCE = '{{ with index $info "since" }} since {{ . }}{{ end }}'
WHY = SINCE + '{{ with index $info "explanation" }}: {{ . }}{{ end }}'
READ_LOG = "Read the daemon's log: `journalctl -u monitord-server -n 50`."

ALERTS = (
    Alert(
        name="MonitordHostAnomalous",
        severity=TICKET,
        wait="30s",
        expression=of_hosts(FLAGGED, f"unless {FOLDED}", NOT_MOVED),
        info=HOST_INFO,
        summary=f"{HOST} is anomalous",
        description=f"{HOST} in group {GROUP} has been anomalous{WHY}",
        meaning="A host is unlike its own past or unlike its peers, is past a limit, or has lost a device. "
        "The alert stays on if the host then goes silent.",
        steps=(
            "Open the alert's link, or run `monitord explain HOST`, and compare the leading features with their usual "
            "values and with the peers'.",
            "Look for what changed at the stated time: a deploy, a job, a failing disk or link, an unknown process.",
            "Replace a lost disk, link or bond member while the rest still hold. For a failed unit, run "
            "`systemctl --failed`; for repeated reboots, `journalctl -b -1 -e`.",
            "If the change is meant to last, run `monitord accept HOST`. For planned work, use `monitord maintenance`.",
            "Record whether it was real with `monitord verdict`; the verdicts become labels for tuning.",
        ),
    ),
    Alert(
        name="MonitordHostCritical",
        severity=PAGE,
        wait="30s",
        expression=of_hosts(*CRITICAL, f"unless {FOLDED}", NOT_MOVED),
        info=HOST_INFO,
        summary=f"{HOST} is critically anomalous",
        description=f"{HOST} in group {GROUP} is critical, and has been anomalous{WHY}",
        meaning="A host suffers harm now, or will within hours.",
        steps=(
            "Check whether the host's service is hurt. If its peers can take the load, drain it first.",
            "Read the leading features. High disk latency or I/O wait points to storage; no traffic, to a link or a "
            "load balancer; CPU without traffic, to a runaway or foreign process; much outbound traffic, to a backup "
            "or a data leak.",
            "If something is full or soon will be, free or add room; the suspects say what is using it. After OOM "
            "kills, a read-only file system, memory errors or a lost GPU, read `journalctl -k` before you reboot.",
            "Go on as for `MonitordHostAnomalous`.",
        ),
    ),
    Alert(
        name="MonitordGroupEvent",
        severity=TICKET,
        wait="30s",
        expression=merged(*SHARED, GROUP_NOT_MOVED),
        info=SHARED_INFO,
        summary=f"Hosts of group {GROUP} changed together",
        description=f"Hosts of group {GROUP} have shared an incident{WHY}",
        meaning="A shared incident: several hosts changed together. This alert stands in for theirs.",
        steps=(
            "Look for a shared cause: a release, a shift in traffic, a switch, storage or another dependency.",
            "The alert's link lists the members, which keep their own scores.",
            "If the change is meant to last, run `monitord accept --incident ID`.",
        ),
    ),
    Alert(
        name="MonitordGroupEventCritical",
        severity=PAGE,
        wait="30s",
        expression=merged(*SHARED_CRITICAL, GROUP_NOT_MOVED),
        info=SHARED_INFO,
        summary=f"Hosts of group {GROUP} changed together, critically",
        description=f"Hosts of group {GROUP} have shared a critical incident{WHY}",
        meaning="A shared incident does harm. It pages once, in place of a page for each member.",
        steps=(
            "Check the members' service first; if a release is under way, consider rolling it back.",
            "Go on as for `MonitordGroupEvent`.",
        ),
    ),
    Alert(
        name="MonitordHostSilent",
        severity=TICKET,
        wait="1m",
        expression=of_hosts(
            f"{held('monitord_host_up')} == 0",
            "unless on (host) monitord_host_up == 1",
            "unless on (host) " + held('monitord_host_state{state="maintenance"}'),
            more_labels=("outage",),
        ),
        info=SILENCE_INFO,
        summary=f"{HOST} is silent",
        description=f"{HOST} in group {GROUP} has been silent{SINCE}",
        meaning="No daemon receives samples from a known host.",
        steps=(
            "If many hosts went silent together, suspect their rack, their network or an expired credential.",
            "If the host is up, read `journalctl -u monitord-agent` on it, or check its node_exporter target.",
            "If it was retired, run `monitord forget HOST`. Mark hosts that come and go as `ephemeral`.",
        ),
    ),
    Alert(
        name="MonitordDuplicateAgents",
        severity=TICKET,
        wait="5m",
        expression=merged("monitord_host_duplicate_agents == 1"),
        info=ANY_DAEMON_INFO,
        summary=f"Two agents report as {HOST}",
        description=f"Two running agents use the name {HOST}, so its baseline may mix two machines.",
        meaning="Two running agents use one host name, usually on cloned machines.",
        steps=(
            "Give one of them another name, or set `agent.host` on it.",
            "Check that `hosts.strip_domains` does not fold two names into one.",
        ),
    ),
    Alert(
        name="MonitordDown",
        severity=PAGE,
        wait="2m",
        expression=per_daemon(f"{TARGETS} == 0"),
        info=DAEMON_INFO,
        summary=f"{DAEMON} is down",
        description=f"Prometheus cannot scrape {DAEMON}. Run systemctl status monitord-server there.",
        meaning=f"Prometheus cannot scrape a daemon. Its host alerts stay as they were for {HOLD}, and then lapse.",
        steps=(
            READ_LOG,
            "If it runs, read the error on Prometheus's Targets page: a 401, a 403 or a certificate error means that "
            "the scrape config's credentials are out of date.",
        ),
    ),
    Alert(
        name="MonitordAbsent",
        severity=PAGE,
        wait="5m",
        expression=f"absent({TARGETS})",
        info=ANY_DAEMON_INFO,
        summary="Prometheus has no monitord target",
        description="No scrape job whose name starts with monitord has a target, so no host alert can fire.",
        meaning="Prometheus has the rules but no daemon to scrape.",
        steps=("Check the scrape config and service discovery. The job's name must start with `monitord`.",),
    ),
    Alert(
        name="MonitordStalled",
        severity=PAGE,
        wait="2m",
        expression=per_daemon(
            "time() - monitord_last_interval_timestamp_seconds > 3 * monitord_interval_seconds + 60", NOT_WARMING
        ),
        info=DAEMON_INFO,
        summary=f"{DAEMON} has stalled",
        description=f"{DAEMON} answers, but has stopped finishing intervals. Its scores are out of date.",
        meaning="A daemon answers scrapes but has not finished an interval for several periods.",
        steps=(
            READ_LOG,
            "Check that its clock agrees with Prometheus's, and that its machine is not out of CPU or memory.",
            "Restart it. Models and open alerts come back from the last snapshot.",
        ),
    ),
    Alert(
        name="MonitordNothingScored",
        severity=TICKET,
        wait="10m",
        expression=per_daemon(
            "monitord_last_interval_hosts == 0", "unless on (job, instance) monitord_source_up == 0", NOT_WARMING
        ),
        info=DAEMON_INFO,
        summary=f"{DAEMON} is scoring nothing",
        description=f"{DAEMON} runs, but no sample reaches it.",
        meaning="A daemon runs, but gets no samples.",
        steps=(
            "See whether `monitord_refused_samples_total` is rising, and for which reason.",
            "Read an agent's log or, with a Prometheus source, check that its selector matches any series.",
        ),
    ),
    Alert(
        name="MonitordSourceUnreachable",
        severity=TICKET,
        wait="2m",
        expression=merged("monitord_source_up == 0"),
        info=ANY_DAEMON_INFO,
        summary="monitord cannot query its Prometheus source",
        description="Hosts that are read from Prometheus are not being scored. The daemon's log has the cause.",
        meaning="Queries to the Prometheus source fail. The daemon retries, and catches up afterwards.",
        steps=(READ_LOG, "Check the source's health, and the URL and credentials under `prometheus`."),
    ),
    Alert(
        name="MonitordSourceQueryFailed",
        severity=TICKET,
        wait="10m",
        expression=merged("monitord_source_query_healthy == 0", "unless on (job, instance) monitord_source_up == 0"),
        info=ANY_DAEMON_INFO,
        summary="monitord's query for {{ $labels.feature }} fails",
        description="Hosts are scored without {{ $labels.feature }}. The daemon's log has the cause.",
        meaning="The Prometheus source answers, but a query is refused, or some of its result or history is unusable.",
        steps=(READ_LOG, "Try the query in Prometheus. It must keep the host label, and not give a raw counter."),
    ),
    Alert(
        name="MonitordReloadFailed",
        severity=TICKET,
        wait="5m",
        expression=per_daemon("monitord_config_last_reload_successful == 0"),
        info=DAEMON_INFO,
        summary=f"{DAEMON} refused its new config",
        description=f"{DAEMON} still runs on its old settings, and may not survive a restart.",
        meaning="A reload failed, and the old settings are still in force.",
        steps=("Run `monitord check-config FILE`, fix what it names, and reload again.", READ_LOG),
    ),
    Alert(
        name="MonitordSnapshotFailed",
        severity=TICKET,
        wait="10m",
        expression=per_daemon("monitord_snapshot_last_successful == 0"),
        info=DAEMON_INFO,
        summary=f"{DAEMON} cannot save its models",
        description=f"{DAEMON} keeps scoring, but a restart would lose what it has learnt since its last snapshot.",
        meaning="Snapshots cannot be written. The last good one is kept.",
        steps=("Check that the state folder is writable and its disk has room, before any restart.", READ_LOG),
    ),
    Alert(
        name="MonitordStorageFailed",
        severity=TICKET,
        wait="10m",
        expression=per_daemon("monitord_storage_healthy == 0"),
        info=DAEMON_INFO,
        summary=DAEMON + " cannot write to its {{ $labels.store }} store",
        description=f"{DAEMON} keeps scoring, but cannot record everything it should.",
        meaning="The incident database or the recording of samples cannot be written.",
        steps=("Check the state folder's disk, and that no other program holds a lock on the database.", READ_LOG),
    ),
)
