"""How what an earlier release saved becomes what this one reads.

Each table maps a format version to the steps that turn a file's whole state into the next version's. To change what is
saved, add a step; and if the present format has been released, first raise `snapshot.VERSION`.
"""

from monitord.detect.arrays import State
from monitord.server.storage.snapshot import Migrations


def _move_waiting_samples(state: State) -> State:
    state["engine"]["waiting"] = state.pop("waiting")
    return state


SNAPSHOT: Migrations = {1: [_move_waiting_samples]}
OPEN_ALERTS: Migrations = {1: []}
