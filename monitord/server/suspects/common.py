"""What the members of a shared incident have in common, and the rest of their group has not."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from monitord.detect.arrays import Ints

_SAMPLED = 200  # hosts on each side
_OF_MEMBERS, _OF_OTHERS = 0.8, 0.3
_MOST = 3


def common_traits(members: Ints, group: Ints, traits: Callable[[int], Iterable[str]]) -> list[str]:
    """Those that most members have and few others do, the largest difference first. Empty without others."""
    others = np.setdiff1d(group, members)
    if len(members) < 2 or not len(others):
        return []
    inside, outside = shares(members, traits), shares(others, traits)
    gaps = {
        trait: share - outside.get(trait, 0)
        for trait, share in inside.items()
        if share >= _OF_MEMBERS and outside.get(trait, 0) <= _OF_OTHERS
    }
    return sorted(gaps, key=lambda trait: (-gaps[trait], trait))[:_MOST]


def shares(slots: Ints, traits: Callable[[int], Iterable[str]]) -> dict[str, float]:
    sample = slots[:: 1 + len(slots) // _SAMPLED].tolist()
    counts = Counter(trait for slot in sample for trait in traits(slot))
    return {trait: count / len(sample) for trait, count in counts.items()}
