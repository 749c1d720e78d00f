"""The pieces of PromQL that several alerts share."""

HOLD = "10m"


def held(series: str, key: str = "host") -> str:
    """A vanished series resolves its alert, so keep the last value while no running daemon has a newer one."""
    return f"({series} or on ({key}) (last_over_time({series}[{HOLD}]) and on (job, instance) up == 0))"


def per_daemon(*lines: str, dropping: str = "") -> str:
    return "\n  ".join((f"group without ({dropping}) (", *lines)) + "\n)"


def merged(*lines: str) -> str:
    """Without the labels that tell daemons apart, replicas raise the very same alert."""
    return per_daemon(*lines, dropping="instance, job, replica, shard")


SAME_HOST = "on (job, instance, host)"
# A daemon that has lost a host which another one hears, as after a move between shards, has no say about it.
NOT_MOVED = f"unless {SAME_HOST} (monitord_host_up == 0 and on (host) monitord_host_up == 1)"
FLAGGED = f"{held('monitord_host_anomalous')} == 1"
CRITICAL = (f"{held('monitord_host_critical')} == 1", f"and {SAME_HOST} {FLAGGED}")
FOLDED = f"{SAME_HOST} {held('monitord_host_folded')} == 1"
GROUP_EVENT = f"{held('monitord_group_event', 'group')} == 1"
HOSTS_HEARD = 'sum by (job, instance, group) (monitord_hosts{state!="silent"})'
GROUP_NOT_MOVED = f"unless on (job, instance, group) ({HOSTS_HEARD} == 0 and on (group) {HOSTS_HEARD} > 0)"
NOT_WARMING = "unless on (job, instance) monitord_warm_start_progress_ratio < 1"
TARGETS = 'up{job=~"monitord.*"}'
