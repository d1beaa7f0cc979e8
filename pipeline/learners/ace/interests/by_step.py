"""The two interests of the ACE paper."""

from pipeline.features.base import Observation
from pipeline.kernels.lanes import Lanes, Mask
from pipeline.kernels.maths import where
from pipeline.learners.ace.parts import Interest


class ByStep(Interest):
    """1 on an episode's first step, and `later` on the others."""

    later = 0.0

    def rule(self) -> Interest:
        """One class for both, so that a sweep over them compiles once."""
        rule = ByStep()
        rule.later = self.later
        return rule

    def at(self, observation: Observation, first: Mask) -> Lanes:
        return where(first, 1.0, self.later)


class Uniform(ByStep):
    """i = 1 on every step."""

    name, later = "uniform", 1.0


class Episodic(ByStep):
    """i = 1 on an episode's first step, and otherwise 0."""

    name = "episodic"
