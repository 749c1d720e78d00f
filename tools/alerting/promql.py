"""The pieces of PromQL that several alerts share.

Reading a series of every host is what a rule costs in a large fleet, so they use the sparse series where they can.
"""

HOLD = "10m"


def held(series: str, key: str = "host") -> str:
    """A vanished series resolves its alert, so keep the last value while no running daemon has a newer one."""
    return f"({series} or on ({key}) (last_over_time({series}[{HOLD}]) and on (job, instance) up == 0))"


def _last_seen(series: str) -> str:
    return f"max_over_time(timestamp({series})[{HOLD}:15s])"


def held_while_open(series: str, test: str, key: str) -> tuple[str, ...]:
    """For a series that only open incidents have, so that its absence means that the incident has ended.

    It is held only if the daemon's last good scrape still had it, and no running daemon has the group.
    """
    return (
        f"{held(series, key)} {test}",
        f"unless on (job, instance, {key}) ({_last_seen(series)}",
        f"  < on (job, instance) group_left () max by (job, instance) ({_last_seen('monitord_interval_seconds')})",
        "  and on (job, instance) up == 0)",
        f"unless on (job, instance, {key}) (last_over_time({series}[{HOLD}])",
        "  and on (job, instance) up == 0 and on (group) monitord_group_event)",
    )


def per_daemon(*lines: str, dropping: str = "") -> str:
    return "\n  ".join((f"group without ({dropping}) (", *lines)) + "\n)"


def merged(*lines: str) -> str:
    """Without the labels that tell daemons apart, replicas raise the very same alert."""
    return per_daemon(*lines, dropping="instance, job, replica, shard")


SAME_HOST = "on (job, instance, host)"
# A daemon that has lost a host which another one hears, as after a move between shards, is ignored for that host.
NOT_MOVED = f'unless {SAME_HOST} (monitord_host_state{{state="silent"}} and on (host) monitord_host_up == 1)'
FLAGGED = f"{held('monitord_host_anomalous')} == 1"
CRITICAL = held_while_open("monitord_host_critical", "== 1", "host")
FOLDED = f"{SAME_HOST} {held('monitord_host_folded')} == 1"
SHARED = held_while_open("monitord_shared_incident_critical", ">= 0", "incident")
SHARED_CRITICAL = held_while_open("monitord_shared_incident_critical", "== 1", "incident")
HOSTS_HEARD = 'sum by (job, instance, group) (monitord_hosts{state!="silent"})'
GROUP_NOT_MOVED = f"unless on (job, instance, group) ({HOSTS_HEARD} == 0 and on (group) {HOSTS_HEARD} > 0)"
NOT_WARMING = "unless on (job, instance) monitord_warm_start_progress_ratio < 1"
TARGETS = 'up{job=~"monitord.*"}'
