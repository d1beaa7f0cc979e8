"""What an environment provides."""

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from pipeline.component import Component, Count, Spec
from pipeline.core import contracts, limits
from pipeline.environments import own_statistics
from pipeline.errors import UserError
from pipeline.kernels.lanes import Lanes, Mask
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

State = tuple[Lanes, ...]
Outcome = tuple[State, Lanes, Mask]
"""The next state, the reward, and whether the episode terminated."""


class Environment(Component):
    """Dynamics over an explicit state, a tuple of floats.

    A subclass gives `space`, and `actions` or `action_box`, as class constants or in `setup`. The
    methods from `start` to `observe` run compiled.
    """

    package = "pipeline.environments"

    time_limit: Count | None = None

    branch_free: ClassVar[bool] = False
    """Set this if `step` and `observe` work on lanes: evaluation then runs episodes in SIMD."""
    explicit_state: ClassVar[bool] = True
    """False where the real state lies in a Python object, which plays one episode at a time."""
    simulated: ClassVar[bool] = True
    """False where only logs exist, and nothing can be stepped."""

    pictured: ClassVar[tuple[int, int]] = (0, 1)
    """The two dimensions of an observation that plots show by default."""

    action_box = cast(Space | None, None)
    """The bounds of continuous actions. `actions` then becomes their number of dimensions."""
    action_parts = tuple[int, ...]()
    """Where each of several agents picks a part of the action: the sizes, last one fastest."""
    running_statistics = cast(Any, None)
    """The `RunningStatistics` of a Gymnasium environment whose wrappers keep some."""

    __incidental__: ClassVar[tuple[str, ...]] = ("draw", "pictured", "check", "title")

    @classmethod
    def create(cls, spec: Spec) -> "Environment":
        return super().create(spec).specialised().prepared()

    @classmethod
    def expand(cls, written: Any) -> Any:
        if isinstance(written, str) and re.search(r"-v\d+$", written) and not cls.exists(written):
            raise UserError(f"for a Gymnasium id, write {{name: gymnasium, id: {written}}}")
        return super().expand(written)

    def prepared(self) -> Self:
        self.setup()
        self.horizon = self.time_limit or 2**62
        if self.needs_checks:
            contracts.check_environment(self)
        if self.action_box:
            self.actions: int = self.action_box.dimensions
            limits.check("dimensions of an action", self.actions)
        probe = np.random.default_rng(0)
        self.state_size = len(self.start(probe))
        self.noise_size = len(self.noise(probe))
        return self

    @functools.cached_property  # unlike a property, a subclass may assign to it
    def title(self) -> str:
        """What messages call it."""
        return getattr(self, "id", self.name)

    @property
    def continuous_actions(self) -> bool:
        return self.action_box is not None

    @property
    def action_dtype(self) -> np.dtype:
        """How an action is stored."""
        return np.dtype(("<f8", (self.actions,)) if self.continuous_actions else "<i8")

    def dependencies(self) -> list[Any]:
        """What it runs on beyond its own class: other classes, values, and libraries' versions."""
        return []

    def specialised(self) -> "Environment":
        """The instance to use: itself, unless the right class depends on its parameters."""
        return self

    def setup(self) -> None:
        """Check the parameters (raise UserError) and derive what the compiled methods need."""
        self.space: Space

    def check(self) -> None:
        """Checks too slow for `setup` (raise UserError). Called once, before any work."""
        if self.needs_checks and self.explicit_state:
            own_statistics.refuse(self, functools.partial(own_statistics.stepped, self))

    def renew(self) -> None:
        """Forget all that was played so far. Needed only without `explicit_state`."""

    def start(self, rng: np.random.Generator) -> State:
        """Draw an episode's first state, a tuple of floats."""
        raise NotImplementedError

    def enter(self, state: State, afresh: bool) -> None:
        """Begin an episode at a state from `start`. Needed only without `explicit_state`.

        Unless `afresh`, the object's own random stream may go on from the episode before.
        """

    def noise(self, rng: np.random.Generator) -> tuple[float, ...]:
        """All the randomness of one step. Drawn apart, it can be shared between settings."""
        return ()

    def step(self, state: State, action: Any, noise: tuple[Lanes, ...]) -> Outcome:
        """The next state, the reward, and whether the episode terminated.

        `action` is a whole number, or a tuple of floats that may lie outside `action_box`. `noise`
        is what the method `noise` drew, and must be the step's only randomness.
        """
        raise NotImplementedError

    def unscaled_reward(self, reward: Lanes) -> Lanes:
        """What the last step, which paid `reward`, adds to a score: it is on no running scale."""
        return reward

    def truncates(self, state: State) -> Mask:
        """Whether the episode is cut off here, for a reason other than `time_limit`."""
        return False

    def wins(self, state: State, reward: float) -> bool:
        """For planners: whether a step that terminated here reached the goal, rather than failed."""
        return reward > 0

    def allows(self, state: State, action: int) -> bool:
        """The action mask. Planners keep within it; `step` must take any action from the rest."""
        return True

    def observe(self, state: State) -> Sequence[Lanes]:
        """What the learner sees of a state: a number for each dimension of `space`."""
        return state

    def restore(self, observation: np.ndarray) -> State:
        """The state that gives this observation. Override it along with `observe`, if one exists."""
        return tuple(observation)

    @property
    def restorable(self) -> bool:
        own = type(self)
        known = own.observe is Environment.observe or own.restore is not Environment.restore
        return known and self.explicit_state

    def gymnasium_action(self, action: Any) -> Any:
        """The action as the Gymnasium form of this environment takes it: within its bounds."""
        if box := self.action_box:
            return np.clip(action, box.low, box.high).astype(np.float32).reshape(box.shape or -1)
        return (
            np.array(np.unravel_index(action, self.action_parts)) if self.action_parts else action
        )

    def draw(self, axes: "Axes", state: Any = None) -> None:
        """Draw the scene, and the agent if a state is given. Editing this recomputes nothing."""


def frozen(
    environment: Environment, statistics: np.ndarray | None = None
) -> contextlib.AbstractContextManager[None]:
    """Episodes played meanwhile are tests: rewards are unscaled, and a policy's `statistics` hold."""
    running = environment.running_statistics
    return running.frozen(statistics) if running else contextlib.nullcontext()


def statistics_size(environment: Environment) -> int:
    """How many running statistics of observations are stored with each checkpoint."""
    return environment.running_statistics.size if environment.running_statistics else 0
