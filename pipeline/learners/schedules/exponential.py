"""A geometric decline."""

from pipeline.component import Positive, Unit
from pipeline.learners.schedules.base import Schedule


class Exponential(Schedule):
    """Halves every `half_life` steps, until it reaches `final`."""

    name = "exponential"

    half_life: Positive
    final: Unit = 0.0

    def at(self, t: int) -> float:
        halvings = min(t / self.half_life, 300.0)  # denormal numbers are very slow
        return max(0.5**halvings, self.final)
