"""What a step-by-step update rule is given: its storage, and each transition."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from pipeline.component import Component
from pipeline.core import limits
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.target import Target
from pipeline.features.base import Features
from pipeline.features.pair import Pair
from pipeline.kernels import per_lane
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.dense_trace import DenseTrace
from pipeline.kernels.draws import Draws
from pipeline.kernels.lanes import Lanes, OneLane, Rows
from pipeline.kernels.matrix import Matrix
from pipeline.kernels.moments import Moments
from pipeline.kernels.network import Architecture, Network
from pipeline.kernels.parameters import DenseMoments, Parameters
from pipeline.kernels.postponed import PostponingWeights
from pipeline.kernels.running_mean import RunningMean
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.swept_trace import MOST_SWEPT, SweptTrace
from pipeline.kernels.trace import Trace
from pipeline.kernels.weights import ShrinkingWeights, Weights, weights
from pipeline.learners.transitions import Buffer
from pipeline.learners.transitions import Transition as Transition
from pipeline.policies.distributions import Distribution
from pipeline.spaces import Space

T = TypeVar("T", bound=Struct)

MATRIX_BYTES = 2**25
"""Cells learn one at a time if a matrix would take more than this for all lanes together."""


class NeedsOneLane(Exception):
    """A rule has asked for storage that cells cannot hold side by side."""


class Block:
    """Cells that learn side by side, one in each of `width` lanes. Rules get their storage from it.

    They all replay one trajectory, unless the first `own_trajectories` lanes each have their own.
    `online` is whether they act for themselves, and `steps` is at most how many they take.
    With `single`, weights and traces are float32.
    """

    def __init__(
        self, width: int, actions: int, dimensions: int, steps: int, online: bool,
        own_trajectories: int = 0, single: bool = False,
    ) -> None:  # fmt: skip
        self.width, self.actions, self.dimensions, self.steps = width, actions, dimensions, steps
        self.online, self.own_trajectories, self.trajectories = (
            online,
            own_trajectories,
            width if own_trajectories else 1,
        )
        self.nan_flag = Rows(1, width, None, np.float32 if single else np.float64)
        """It is 0 in each lane until that cell diverges, and NaN from then on."""
        self.target: Target | None = None
        """What to predict."""
        self.environment: Environment
        self.new_source: Callable[[], Source]
        """Makes the source of the experience, for a rule that asks about the behaviour."""
        self.experience: Callable[[int], np.ndarray] | None = None
        """Opens a run's transitions. None online, and while a rule's `setup` is only tried."""
        self.seed, self.runs = 0, [0]
        """The experiment's seed, and the run of each trajectory."""
        self._rows: list[Rows] = []
        self._streams: list[str] = []
        self.space: Space
        self.distribution: Distribution
        """The observations and the kind of actions, which are set before a rule's `setup`."""

    @classmethod
    def for_one_cell(cls, environment: Environment, online: bool) -> Self:
        """A block of one step, in which to try a rule's `setup`."""
        return cls(1, environment.actions, environment.space.dimensions, 1, online)

    def share(self, actions: int, dimensions: int) -> Self:
        """The block of one of a team's agents. They all diverge together."""
        other = copy.copy(self)
        other.actions, other.dimensions = actions, dimensions
        return other

    def weights(self, features: Features, outputs: int = 1) -> Weights:
        """Zeros: a weight for each feature and output."""
        if isinstance(features, Parameters):  # as for an optimizer of a network
            return cast(Any, features).zeros()
        return self._each(lambda nan_flag: weights(features.size, outputs, nan_flag))

    def traced_weights(
        self, features: Features, outputs: int, long: bool, replaces: bool
    ) -> Weights:
        """With a trace of their own, for `follow_trace`. `long` is whether it is seldom cut."""

        def make(nan_flag: Rows) -> Weights:
            z = self._trace(features, outputs, nan_flag)
            postpones = long and not replaces and type(z) is Trace
            made = (PostponingWeights if postpones else weights)(z.size, outputs, nan_flag)
            made.z, made.replaces = z, Constant(replaces)
            z.sorted = Constant(False)  # nothing is summed over it
            return made

        return self._each(make)

    def shrinking_weights(self, features: Features, outputs: int = 1) -> ShrinkingWeights:
        return self._each(
            lambda nan_flag: ShrinkingWeights(Weights(features.size, outputs, nan_flag))
        )

    def trace(self, features: Features, outputs: int = 1, summed: bool = True) -> Trace:
        """An eligibility trace for weights of this shape.

        A rule that never calls `dot_trace` on it can say `summed=False`, which may be quicker.
        """
        if isinstance(features, Parameters):
            return cast(Any, features).zeros()
        return self._each(lambda nan_flag: self._trace(features, outputs, nan_flag, summed))

    def _trace(
        self, features: Features, outputs: int, nan_flag: Rows, summed: bool = True
    ) -> Trace:
        small = features.size * outputs <= MOST_SWEPT * features.active
        swept = small and nan_flag.width == 1 and not (summed or is_interpreted())
        kind = DenseTrace if features.dense_traces else SweptTrace if swept else Trace
        return kind(features.size, outputs, features.active, nan_flag)

    def moments(self, features: Features, outputs: int, epsilon: float) -> Moments:
        """What RMSProp and Adam keep for weights of this shape."""
        if isinstance(features, Parameters):
            return cast(Moments, DenseMoments(features, epsilon))
        size, active = features.size, features.active
        return self._each(lambda nan_flag: Moments(size, outputs, active, nan_flag, epsilon))

    def rows(self, count: int = 1) -> Rows:
        """Zeros: `count` numbers for each cell."""
        self._rows.append(Rows(count, self.width))
        return self._rows[-1]

    def values(self, count: int = 1) -> Rows:
        """Like `rows`, which are always double, but in the precision of the weights. Not for counts."""
        return self.nan_flag.zeros(count)

    def made(self, value: Any) -> bool:
        """Whether this came from `rows`."""
        return any(value is rows for rows in self._rows)

    def random(self) -> Draws:
        """Random numbers that depend only on the seed and the run. Each call gives another stream."""
        return Draws(self._generators("rule"), self.trajectories)

    def running_mean(self, quantities: int = 1) -> RunningMean:
        """The mean and deviation so far of each of some quantities."""
        return RunningMean(quantities, self.width)

    def buffer(self, capacity: int) -> Buffer:
        """A replay buffer for the last `capacity` transitions. All settings of a run draw alike."""
        if self.own_trajectories:
            raise NeedsOneLane
        if capacity < 1:
            raise UserError(f"a buffer needs room for a transition, not {capacity}")
        random = Draws(self._generators("buffer"), 1)
        return Buffer(capacity, self.dimensions, self.distribution, random)

    def matrix(self, features: Features, diagonal: Lanes = 0.0) -> Matrix:
        """A square matrix over the features, which starts as `diagonal` times the identity."""
        limits.check("features in a matrix", features.size)
        if self.own_trajectories or (
            self.width > 1 and 8 * features.size**2 * self.width > MATRIX_BYTES
        ):
            raise NeedsOneLane
        matrix = Matrix(features.size, self.nan_flag)
        matrix.rows.array[:: features.size + 1] = diagonal
        return matrix

    def network(
        self, hidden: str | Sequence[int], outputs: int, batch: int = 1, activation: str = "relu",
        layer_norm: bool = False, scale_inputs: str = "none", sparsity: float = 0.0,
    ) -> Network:  # fmt: skip
        """A dense network of the observations, with random weights that depend on the seed and the run.

        Args:
            hidden: The sizes of the hidden layers, as "32-32" or [32, 32].
            outputs: The size of the last layer, which is linear.
            batch: The most observations that it takes at a time.
            activation: "relu", "leaky_relu" or "tanh".
            layer_norm: Whether each hidden layer is normalised across its units before that.
            scale_inputs: "none"; "bounds", which maps each bounded dimension to [-1, 1]; or
                "running", which standardises by the observations given to `observe`.
            sparsity: The share of each unit's incoming weights that start at 0, rounded up.
        """
        if self.width > 1:
            raise NeedsOneLane
        sizes = tuple(map(int, hidden.split("-") if isinstance(hidden, str) else hidden))
        design = Architecture(self.space, sizes, outputs, activation, layer_norm, scale_inputs)
        net = Network(design, batch, self.nan_flag)
        net.randomize(self._generators("network")[0], sparsity)
        return net

    def _generators(self, purpose: str) -> list[np.random.Generator]:
        """One for each trajectory, on a stream that no earlier call has had."""
        number = self._streams.count(purpose)
        self._streams.append(purpose)
        return [stream(self.seed, run, purpose, number) for run in self.runs]

    def pair(self, features: Features, x: FeatureVector, next_x: FeatureVector) -> Pair:
        return Pair(features, x, next_x, self.dimensions, self.trajectories)

    def adopt(self, features: Features) -> Features:
        """The features as rules use them: where trajectories differ, each lane encodes its own."""
        if not self.own_trajectories:
            return features
        as_it_is = features.branch_free and features.safe_in_lanes
        lanes: Any = copy.copy(features) if as_it_is else self.each_lane(features)
        lanes.vector = lambda: self._each(lambda _: features.vector())
        lanes.dense_traces = features.dense_traces
        lanes.per_feature = features.per_feature
        return lanes

    def each_lane(self, component: T) -> T:
        """Where trajectories differ, its methods are then called for one lane at a time."""
        if not self.own_trajectories:
            return component
        keeps_state = isinstance(component, Component) and component.keeps_state
        return (per_lane.copies if keeps_state else per_lane.shared)(
            component, self.own_trajectories, self.width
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
        if not self.own_trajectories:
            return make(self.nan_flag)
        return per_lane.copies(make(OneLane(self.nan_flag)), self.own_trajectories, self.width)
