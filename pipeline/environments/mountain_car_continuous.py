"""Mountain car with a throttle, as Gymnasium's MountainCarContinuous-v0."""

from collections.abc import Sequence

from pipeline.component import Count
from pipeline.environments.base import Outcome, State
from pipeline.environments.mountain_car import Valley
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, where
from pipeline.spaces import Space

POWER = 0.0015


class MountainCarContinuous(Valley):
    """The action is a force, -1 to 1. The goal pays 100, and each step costs 0.1 action^2.

    As in Gymnasium, that cost is of the action before it is clipped.
    """

    name = "mountain_car_continuous"
    action_box = Space((-1.0,), (1.0,), names=("force",))
    goal = 0.45

    time_limit: Count | None = 999

    def step(self, state: State, action: Sequence[Lanes], noise: tuple[Lanes, ...]) -> Outcome:
        state, arrived = self.pushed(state, clip(action[0], -1.0, 1.0) * POWER)
        return state, where(arrived, 100.0, 0.0) - 0.1 * action[0] * action[0], arrived
