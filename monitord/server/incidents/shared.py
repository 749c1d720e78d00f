"""A shared incident in the words that the metrics, the pages and the incident list have in common."""

import heapq
from collections import Counter

from monitord.detect.engine import Engine
from monitord.detect.views import SharedIncident
from monitord.server.suspects.investigator import Investigator
from monitord.units import incident_id, subject_of

_EXPLAINED = 200  # members; enough to tell what most of them have
_NAMED = 3


def shared_id(shared: SharedIncident) -> str:
    return incident_id(subject_of(None, shared.group), shared.since)


def worst_first(engine: Engine) -> list[SharedIncident]:
    return sorted(engine.shared, key=lambda shared: (not shared.critical, -len(shared.slots), shared.since))


def first_members(engine: Engine, shared: SharedIncident, most: int) -> list[str]:
    return heapq.nsmallest(most, (engine.hosts.names[slot] for slot in shared.slots.tolist()))


def leading_title(engine: Engine, shared: SharedIncident) -> str:
    """Of the feature that leads on most members."""
    explained = engine.explain(shared.slots[:_EXPLAINED], 1).values()
    titles = Counter(reason.feature.title for reasons in explained for reason in reasons)
    return max(titles, key=titles.__getitem__, default="")


def describe_shared(engine: Engine, shared: SharedIncident, investigator: Investigator) -> str:
    common = investigator.in_common(shared)
    return _extent(engine, shared) + (f"; in common: {common}" if common else "")


def _extent(engine: Engine, shared: SharedIncident) -> str:
    """Such as "5 of 60 hosts, mostly disk latency (db-1, db-2, db-4 and 2 more)"."""
    count, size, title = len(shared.slots), len(engine.groups[shared.group].slots), leading_title(engine, shared)
    text = f"{count:,} of {size:,} hosts" + (f", mostly {title}" if title else "")
    if not 0 < count < size:
        return text
    more = f" and {count - _NAMED:,} more" if count > _NAMED else ""
    return f"{text} ({', '.join(first_members(engine, shared, _NAMED))}{more})"
