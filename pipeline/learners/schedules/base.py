"""What a schedule provides, and how a learner follows one."""

import inspect
from typing import TypeVar

import numpy as np

from pipeline.component import Component
from pipeline.errors import UserError
from pipeline.kernels.compiled import Struct
from pipeline.kernels.step_sizes import PREFIX, scaled

T = TypeVar("T", bound=Struct)


class Schedule(Component):
    """A factor on a step size, or on epsilon, that changes as learning goes on. Write `at`."""

    package = "pipeline.learners.schedules"
    nested = True

    def at(self, t: int) -> float:
        """The factor on the scheduled value, after t steps of learning. It runs compiled."""
        raise NotImplementedError


class Steady(Struct):
    """In the place of a `Clock`, where there is no schedule. It compiles to nothing."""

    def factor(self) -> float:
        return 1.0

    def scale(self, rule: T) -> T:
        return rule

    def tick(self) -> None:
        pass


class Clock(Steady):
    """Counts a learner's steps. All lanes share the count, and so the factor."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.steps = schedule, np.zeros(1, np.int64)

    def factor(self) -> float:
        return self.schedule.at(self.steps[0])

    def scale(self, rule: T) -> T:
        """The rule, with its step sizes as they are now."""
        return scaled(rule, self.factor())

    def tick(self) -> None:
        """Call after each update."""
        self.steps[0] += 1


def clock(schedule: Schedule | None, rule: Component | None = None) -> Steady:
    """Refuses a `rule` whose step sizes the schedule could not reach."""
    if not schedule:
        return Steady()
    if rule and not _reads_step_sizes(rule):
        raise UserError(
            f"a schedule scales the attributes whose names start with {PREFIX!r}, and {rule.name} "
            f"uses none; keep its step size in `self.{PREFIX}`"
        )
    return Clock(schedule)


def _reads_step_sizes(rule: Component) -> bool:
    methods = inspect.getmembers(type(rule), inspect.isfunction)
    read = {word for name, one in methods if name != "setup" for word in one.__code__.co_names}
    return any(name.startswith(PREFIX) for name in read & vars(rule).keys())
