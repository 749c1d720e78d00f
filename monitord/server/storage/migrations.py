"""How what an earlier release saved becomes what this one reads.

Each table maps a format version to the steps that turn a file's whole state into the next version's. To change what is
saved, add a step; and if the present format has been released, first raise `snapshot.VERSION`.
"""

from monitord.detect.arrays import State
from monitord.detect.state.migrations import alerts_from_format_1, engine_from_format_1
from monitord.server.storage.snapshot import Migrations, paged, unpaged


def _move_waiting_samples(state: State) -> State:
    state["engine"]["waiting"] = state.pop("waiting")
    return state


def _split_roster(state: State) -> State:
    """A host's group stood beside its agents' streams, though the engine has it too."""
    roster = state.pop("roster")
    streams = {host: streams for host, (_, streams) in unpaged(roster["records"], list).items()}
    return state | {"streams": paged(streams), "labels": roster["labels"]}


def _rename_parts(state: State) -> State:
    state["extensions"] = state.pop("parts")
    return state


def _note_redefined_queries(state: State) -> State:
    """These queries now give other values on hosts with hugepages, offline CPUs or multipath NVMe."""
    disks = "disk_accesses_per_second", "disk_read_bytes_per_second", "disk_write_bytes_per_second"
    learnt = dict.fromkeys(("memory_used_ratio", "load_per_core", *disks), "")
    if poller := state["extensions"].get("prometheus"):
        poller["newcomers"] |= {"learnt": learnt, "surveyed": False, "incomplete": []}
    return state


def _add_routing(state: State) -> State:
    return state | {"targets": [], "routing": {}}


def _add_suspects(state: State) -> State:
    return state | {"suspects": {"cases": [], "kernels": [], "upgrades": []}}


def _rebuild_engine(state: State) -> State:
    return state | {"engine": engine_from_format_1(state["engine"])}


SNAPSHOT: Migrations = {
    1: [
        _move_waiting_samples,
        _split_roster,
        _rename_parts,
        _note_redefined_queries,
        _add_routing,
        _add_suspects,
        _rebuild_engine,
    ]
}
OPEN_ALERTS: Migrations = {1: [alerts_from_format_1]}
