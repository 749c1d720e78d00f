"""The states of a series, and what each lets be learnt."""

from typing import NamedTuple

NORMAL, CHANGED, LASTING, SHARED, SYMPTOM, SHARED_SYMPTOM = range(6)
NEVER, AFTER_PATIENCE, AFTER_ABSORB_AFTER = range(3)


class Rule(NamedTuple):
    """Only a normal series teaches its moments, extremes and hours. In any state it learns its recent past, and
    a short episode that returns at the same hour."""

    remembers: bool  # whether its extremes learn the episode once that is over
    absorbed: int  # when its new level becomes the normal one


RULES = (
    Rule(False, NEVER),  # NORMAL
    Rule(True, AFTER_PATIENCE),  # CHANGED: it takes part in its host's episode
    Rule(True, AFTER_ABSORB_AFTER),  # LASTING: changed, and severe, harmful, creeping or unlike its peers
    Rule(True, AFTER_PATIENCE),  # SHARED: changed, together with its peers
    Rule(False, NEVER),  # SYMPTOM: a feature that shows harm has changed
    Rule(True, NEVER),  # SHARED_SYMPTOM: the same, together with its peers
)
