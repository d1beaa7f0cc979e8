"""What a step-by-step update rule is given: its storage, and each transition."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.experience.target import Target
from pipeline.features.base import Features, Observation
from pipeline.features.pair import Pair
from pipeline.kernels import per_lane
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.dense_trace import DenseTrace
from pipeline.kernels.draws import Draws
from pipeline.kernels.lanes import OneLane, Rows
from pipeline.kernels.moments import Moments
from pipeline.kernels.postponed import PostponingWeights
from pipeline.kernels.sparse import Binary
from pipeline.kernels.swept_trace import MOST_SWEPT, SweptTrace
from pipeline.kernels.trace import Trace
from pipeline.kernels.weights import ShrinkingWeights, Weights, weights

T = TypeVar("T", bound=Struct)


class Transition(NamedTuple):
    """One step of experience. Where each lane has a trajectory of its own, every field is lanes."""

    observation: Observation
    action: int
    """Or, if continuous, a tuple of floats."""
    behaviour_probability: float
    reward: float
    next_observation: Observation
    terminated: bool
    first: bool
    """Whether this is the first step of an episode."""
    next_action: int
    """For a learner that looks ahead; -1 where the episode or the experience ends here."""


class Block:
    """Cells that learn side by side, one in each of `width` lanes. Rules get their storage from it.

    They all replay one trajectory, unless `apart` says how many lanes have one of their own.
    `online` is whether they act for themselves, and `steps` is at most how many they take.
    """

    def __init__(
        self, width: int, actions: int, dimensions: int, steps: int, online: bool, apart: int = 0
    ) -> None:
        self.width, self.actions, self.dimensions, self.steps = width, actions, dimensions, steps
        self.online, self.apart, self.trajectories = online, apart, width if apart else 1
        self.alarm = Rows(1, width)
        self.target: Target | None = None
        """What to predict."""
        self.seed, self.runs = 0, [0]
        """The experiment's seed, and the run of each trajectory."""
        self._rows: list[Rows] = []
        self._draws: list[Draws] = []

    def share(self, actions: int, dimensions: int) -> Self:
        """For one of several agents, which diverge together."""
        other = copy.copy(self)
        other.actions, other.dimensions = actions, dimensions
        return other

    def weights(self, features: Features, outputs: int = 1) -> Weights:
        """Zeros: a weight for each feature and output."""
        return self._each(lambda alarm: weights(features.size, outputs, alarm))

    def traced_weights(
        self, features: Features, outputs: int, long: bool, replaces: bool
    ) -> Weights:
        """With a trace of their own, for `follow_trace`. `long` is whether it is seldom cut."""

        def make(alarm: Rows) -> Weights:
            z = self._trace(features, outputs, alarm)
            postpones = long and not replaces and type(z) is Trace
            made = (PostponingWeights if postpones else weights)(z.size, outputs, alarm)
            made.z, made.replaces = z, Constant(replaces)
            z.sorted = Constant(False)  # nothing is summed over it
            return made

        return self._each(make)

    def shrinking_weights(self, features: Features, outputs: int = 1) -> ShrinkingWeights:
        return self._each(lambda alarm: ShrinkingWeights(Weights(features.size, outputs, alarm)))

    def trace(self, features: Features, outputs: int = 1, summed: bool = True) -> Trace:
        """An eligibility trace for weights of this shape.

        A rule that never calls `dot_trace` on it can say `summed=False`, which may be quicker.
        """
        return self._each(lambda alarm: self._trace(features, outputs, alarm, summed))

    def _trace(self, features: Features, outputs: int, alarm: Rows, summed: bool = True) -> Trace:
        small = features.size * outputs <= MOST_SWEPT * features.active
        swept = small and alarm.width == 1 and not (summed or is_interpreted())
        kind = DenseTrace if features.dense_traces else SweptTrace if swept else Trace
        return kind(features.size, outputs, features.active, alarm.width)

    def moments(self, features: Features, outputs: int, epsilon: float) -> Moments:
        """What RMSProp and Adam keep for weights of this shape."""
        size, active = features.size, features.active
        return self._each(lambda alarm: Moments(size, outputs, active, alarm, epsilon))

    def rows(self, count: int = 1) -> Rows:
        """Zeros: `count` numbers for each cell."""
        self._rows.append(Rows(count, self.width))
        return self._rows[-1]

    def made(self, value: Any) -> bool:
        """Whether this came from `rows`."""
        return any(value is rows for rows in self._rows)

    def random(self) -> Draws:
        """Random numbers that depend only on the seed and the run. Each call gives another stream."""
        streams = [stream(self.seed, run, "rule", len(self._draws)) for run in self.runs]
        self._draws.append(Draws(streams, self.trajectories))
        return self._draws[-1]

    def pair(self, features: Features, x: Binary, next_x: Binary) -> Pair:
        return Pair(features, x, next_x, self.dimensions, self.trajectories)

    def adopt(self, features: Features) -> Features:
        """The features as rules use them: where trajectories differ, each lane encodes its own."""
        if not self.apart:
            return features
        as_it_is = features.branch_free and not is_users(type(features))
        lanes: Any = copy.copy(features) if as_it_is else self.each_lane(features)
        lanes.vector = lambda: self._each(lambda _: features.vector())
        lanes.dense_traces = features.dense_traces
        lanes.per_feature = features.per_feature
        return lanes

    def each_lane(self, component: T) -> T:
        """Where trajectories differ, its methods are then called for one lane at a time."""
        if not self.apart:
            return component
        keeps_state = is_users(type(component))  # for all that we know
        return (per_lane.copies if keeps_state else per_lane.shared)(
            component, self.apart, self.width
        )

    def initialize(self, weights: Weights, values: float | list[float] | None) -> None:
        """Start every cell and output at `values`: one for each feature, or one for all."""
        if values is None:
            return
        if np.size(values) not in (1, weights.size):
            raise UserError(
                f"initial_weights has {np.size(values)} numbers, but there are {weights.size} "
                "features; give one for each, or one for all. To sweep, write [[0], [1]]"
            )
        with per_lane.changing(weights) as one:
            rows = one.rows.array.reshape(one.size, one.stride, -1)
            rows[:, : one.outputs] = np.reshape(values, (-1, 1, 1))

    def _each(self, make: Callable[[Rows], T]) -> T:
        if not self.apart:
            return make(self.alarm)
        return per_lane.copies(make(OneLane(self.alarm)), self.apart, self.width)
