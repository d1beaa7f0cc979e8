"""Where single precision would lose a learner's updates.

A float32 ignores an addition below 2^-24 of itself. A weight reaches its value either in as many
updates as there are steps, or in about horizon / alpha of them, whichever is fewer, so that is
also how many times larger than one update it can become.
"""

from typing import Any

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.errors import UserError
from pipeline.kernels.step_sizes import PREFIX
from pipeline.learners.base import Recipe
from pipeline.learners.schedules.base import Schedule

MOST_UPDATES = 2**21
"""The most updates that a weight may add up. Each then still keeps three binary digits."""
LONGEST_HORIZON = 1000
"""Stands for 1 / (1 - gamma) where gamma is 1, or nearly so."""
MOST_COUNTED = 2**24
"""The most steps of a user's rule, since it may count its visits in weights."""
ADVICE = "use `precision: double`"


def check_single(recipe: Recipe, values: np.ndarray, steps: int, active: int) -> None:
    """Refuse settings (settings, real parameters) that need double precision.

    `active` is the number of active features, by which step sizes are divided.
    """
    if steps > MOST_COUNTED and any(map(is_users, recipe.classes.values())):
        raise UserError(
            f"in single precision, a count that a rule keeps in weights stops at {MOST_COUNTED:,}, "
            f"and a run has {steps:,} steps; {ADVICE}"
        )
    columns = dict(zip(recipe.names, values.T, strict=True))
    gamma = max([np.max(own) for name, own in columns.items() if name.endswith("gamma")] or [1])
    horizon = 1 / max(1 - gamma, 1 / LONGEST_HORIZON)
    start = max([np.abs(own).max() for own in _fixed(recipe, "initial_weights")] or [0])
    schedules = _fixed(recipe, "_schedule", but="epsilon_schedule")
    factor = min([abs(Schedule.create(own).at(steps // 2)) or 1 for own in schedules] + [1])
    for name, column in columns.items():
        if name.rpartition(".")[2].startswith(PREFIX) and (column > 0).any():
            smallest = column[column > 0].min()
            alpha = smallest * factor
            if min(steps, horizon / alpha) + start * active / alpha > MOST_UPDATES:
                cause = "from these `initial_weights`" if start else f"over {steps:,} steps"
                raise UserError(
                    f"with {name} at {smallest:g} {cause}, single precision would round updates "
                    f"away; {ADVICE}, or step sizes from "
                    f"{(horizon + start * active) / MOST_UPDATES / factor:.2g} up"
                )


def _fixed(recipe: Recipe, ending: str, but: str = "-") -> list[Any]:
    """The values that are given for parameters with such names, a team's agents included."""
    named = (key for key in recipe.fixed if key.endswith(ending) and not key.endswith(but))
    return [recipe.fixed[key] for key in named if recipe.fixed[key] is not None]
