"""When a study may look at its verdicts, if it adds runs until they are decided.

Each look spends a share of the error rate, and the shares of all looks add up to 1. So the chance
of a false verdict at any look stays within that rate, however many there are. The functions take an
experiment's checked section, in which `at_most` marks such a study.
"""

from collections.abc import Mapping
from typing import Any

SHARE = 0.25
"""Each look spends this share of the error rate that is left."""
FEWEST_REPORTING = 5
"""A look needs this many runs beyond a given `selection_runs`."""


def looks(config: Mapping[str, Any]) -> list[int]:
    """The runs at each look: 10, 20, 30, 50, 80, 130 and so on, and lastly `at_most`."""
    found, (runs, following) = [], (10, 20)
    while runs < config["at_most"]:
        found += [runs] * (runs >= (config["selection_runs"] or 0) + FEWEST_REPORTING)
        runs, following = following, runs + following
    return [*found, config["at_most"]]


def confidence(config: Mapping[str, Any]) -> float:
    """The confidence that verdicts need at the present number of `runs`."""
    if not config.get("at_most"):
        return float(config["confidence"])
    earlier = sum(runs < config["runs"] for runs in looks(config))
    return float(1 - (1 - config["confidence"]) * SHARE * (1 - SHARE) ** earlier)
