"""The swarm's parameters and their checks."""

from typing import Annotated, Any, Literal, cast

from annotated_types import Ge, Le

from pipeline.component import Count, NonNegative
from pipeline.environments.base import Environment
from pipeline.environments.saveable import check_saveable
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.swarm.distances.base import Distance
from pipeline.experience.swarm.repeats import Repeats
from pipeline.experience.swarm.simulator import Endings

Mode = Literal["best_state", "best_leaf", "branches", "random_nodes"]
"""Which parts of a search's tree become experience."""
MOST_OBSERVED = 10_000_000
"""Walkers x dimensions of an observation."""


class SwarmSettings(Source):
    """All that a `Planner` needs to know of the source that it plans for."""

    walkers: Annotated[int, Ge(2), Le(100_000)] = 50
    max_epochs: Annotated[Count, Le(1_000_000)] = 10_000
    reward_limit: float | None = None
    reward_scale: Annotated[NonNegative, Le(100)] = 1.0
    distance_scale: Annotated[NonNegative, Le(100)] = 1.0
    dt: Any = 1
    mode: Mode = "best_state"
    distance: Distance = cast(Any, "euclidean")
    endings: Endings = "auto"

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        check_saveable(environment)
        if environment.continuous_actions and type(environment).allows is not Environment.allows:
            raise UserError(
                f"{environment.title} has `allows`, and the swarm can mask only discrete actions"
            )
        if self.walkers * environment.space.dimensions > MOST_OBSERVED:
            raise UserError(
                f"{self.walkers:,} walkers x observations of {environment.space.dimensions:,} "
                f"numbers is past the limit of {MOST_OBSERVED:,}; use fewer walkers, or smaller "
                "observations (on Atari, obs_type: ram)"
            )
        self.repeats = Repeats(self.dt)
        self.distance.setup(environment)
