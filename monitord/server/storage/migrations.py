"""How what an earlier release saved becomes what this one reads.

Each table maps a format version to the steps that turn a file's whole state into the next version's. To change what is
saved, add a step; and if the present format has been released, first raise `snapshot.VERSION`.
"""

from monitord.server.storage.snapshot import Migrations

SNAPSHOT: Migrations = {1: []}
OPEN_ALERTS: Migrations = {1: []}
