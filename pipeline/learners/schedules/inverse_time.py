"""The decline of stochastic approximation."""

from pipeline.component import Positive
from pipeline.learners.schedules.base import Schedule


class InverseTime(Schedule):
    """(1 + t / steps)^-power. With a power in (0.5, 1], it meets the Robbins-Monro conditions."""

    name = "inverse_time"

    steps: Positive
    power: Positive = 1.0

    def at(self, t: int) -> float:
        return (1.0 + t / self.steps) ** -self.power
