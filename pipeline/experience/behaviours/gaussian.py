"""A behaviour for continuous actions."""

import numpy as np

from pipeline.component import CONTINUOUS, Positive, Spec
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.fixed import Unconditional
from pipeline.spaces import Space, is_bound


class Gaussian(Unconditional):
    """Normal actions, whatever the state. `mean` and `sd` are numbers, or one for each dimension."""

    name = "gaussian"
    action_kinds = CONTINUOUS

    mean: float | list[float] = 0.0
    sd: Positive | list[Positive] = 1.0

    def setup(self, environment: Environment) -> None:
        dimensions = environment.actions
        for key, given in (("mean", self.mean), ("sd", self.sd)):
            if isinstance(given, list) and len(given) != dimensions:
                raise UserError(
                    f"{key} is {given}, but an action of {environment.title} has {dimensions} "
                    f"dimension{'s' * (dimensions > 1)}; give one number for each, or one for all"
                )
        self.pi = np.r_[np.full(dimensions, self.mean), np.full(dimensions, self.sd)]


def covering_gaussian(box: Space) -> Spec:
    """The default behaviour on a box. Unlike a uniform one, it also draws a policy's tails."""
    bounded = is_bound([box.low, box.high]).all(axis=0) & np.less(box.low, box.high)
    low, high = np.where(bounded, box.low, -1.0), np.where(bounded, box.high, 1.0)
    return {
        "name": "gaussian",
        "mean": ((low + high) / 2).tolist(),
        "sd": ((high - low) / 2).tolist(),
    }
