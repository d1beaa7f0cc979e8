"""A straight decline."""

from pipeline.component import Count, Unit
from pipeline.learners.schedules.base import Schedule


class Linear(Schedule):
    """From 1 to `final` over `steps`, and then level."""

    name = "linear"

    steps: Count
    final: Unit = 0.0

    def at(self, t: int) -> float:
        return self.final + (1.0 - self.final) * max(1.0 - t / self.steps, 0.0)
