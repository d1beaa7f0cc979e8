"""A Gymnasium environment that is stepped in Python, from inside the compiled loops."""

import copy
import reprlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from pipeline.core import limits
from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.gym_spaces import action_box, decode, flat_space, flattener, without_text
from pipeline.errors import UserError
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes

TERMINATED, TRUNCATED = 1, 2
SEEDS = 2**32
"""Many environments seed a RandomState, which takes no more."""


class _Number(Struct):
    """Gives a callback a discrete action."""

    def send(self, action: Any) -> int:
        return action


class _Vector(_Number):
    """A callback takes one integer, so a continuous action waits for it in `sent`."""

    def __init__(self, dimensions: int) -> None:
        self.sent = np.zeros(dimensions)

    def send(self, action: Any) -> int:
        for d in range(len(self.sent)):
            self.sent[d] = action[d]
        return 0


class SteppedObject(Environment):
    """Steps a Python object through a callback. All that its "state" holds is the episode's seed."""

    explicit_state = False
    slowness = 300.0

    if TYPE_CHECKING:  # a subclass gives these
        id: str
        inner: Any
        borrows_globals: bool

        def make(self, **more: Any) -> Any: ...

    def prepared(self) -> Self:
        from pipeline.environments.adapter import making

        super().prepared()
        self.horizon = making.step_limit(self.inner) or self.horizon
        return self

    def setup(self) -> None:
        self.observation_space = numbers = without_text(self.inner.observation_space)
        self.space, decoded = flat_space(numbers), self._set_up_actions()
        self.seen, self.outcome = seen, outcome = np.zeros(self.space.dimensions), np.zeros(2)
        flat, rewards = flattener(numbers), cast(Any, outcome.data)
        plain = numbers.shape == ()
        target: Any = seen.data if plain else seen
        everything = 0 if plain else slice(None)
        self.stale = self.borrows_globals  # made before that was known
        running, self.unscaled = self.running_statistics, outcome[:1]
        if running:
            running.attach(self.inner)
            self.unscaled = running.unscaled if running.scales_rewards else self.unscaled
        reset_inner, step_inner = self.controls()

        def reset(seed: int) -> int:
            nonlocal reset_inner, step_inner
            (reset_inner, step_inner), self.stale = self.controls(), True
            result = reset_inner(seed=None if seed < 0 else seed)
            try:
                observation, info = result
                target[everything], _ = flat(observation), {**info}
            except (TypeError, ValueError, LookupError):
                raise _misfit(self.id, self.inner, "reset", result, "info") from None
            return 0

        def step(action: int) -> int:
            result = step_inner(decoded(action))
            try:
                observation, reward, terminated, truncated, _ = result
                target[everything], rewards[0] = flat(observation), reward
            except (TypeError, ValueError, LookupError):
                rest = "reward, terminated, truncated, info"
                raise _misfit(self.id, self.inner, "step", result, rest) from None
            return (TERMINATED if terminated else 0) | (TRUNCATED if truncated else 0)

        self.reset_inner, self.step_inner = Callback(reset), Callback(step)

    def _set_up_actions(self) -> Callable[[int], Any]:
        """Returns a function from what the callback is given to Gymnasium's action."""
        space = self.inner.action_space
        if box := action_box(space):
            self.action_box, self.actions, vector = box, box.dimensions, _Vector(box.dimensions)
            self.sender: _Number = vector
            within = _clipper(space)
            return lambda _: within(vector.sent)
        flat = flat_space(space)
        limits.check("actions", flat.states)
        self.actions, self.action_parts, self.sender = flat.states, flat.sizes, _Number()
        decoded = [decode(space, index) for index in range(self.actions)]
        if isinstance(decoded[0], int):
            return decoded.__getitem__
        return lambda index: copy.deepcopy(decoded[index])

    def controls(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """The functions to call as Gymnasium's `reset` and `step`."""
        played = self.running_statistics or self.inner
        return played.reset, played.step

    def renew(self) -> None:
        if self.stale:
            self.inner.close()
            self.inner, self.stale = self.make(), False
            if self.running_statistics:
                self.running_statistics.attach(self.inner)

    def normalizer(self, statistics: np.ndarray) -> Any:
        """The `Normalizer` that a policy with these statistics applies to raw observations."""
        from pipeline.environments.adapter.running_statistics import Normalizer

        return Normalizer(self.make, self.running_statistics.found, statistics)

    def start(self, rng: np.random.Generator) -> State:
        return (np.floor(rng.random() * SEEDS),)

    def enter(self, state: State, afresh: bool) -> None:
        self.reset_inner.call(int(state[0]) if afresh else -1)

    def step(self, state: State, action: Any, noise: tuple[Lanes, ...]) -> Outcome:
        ending = self.step_inner.call(self.sender.send(action))
        self.outcome[1] = ending & TRUNCATED
        return state, self.outcome[0], ending & TERMINATED != 0

    def unscaled_reward(self, reward: Lanes) -> Lanes:
        return self.unscaled[0]

    def truncates(self, state: State) -> bool:
        return self.outcome[1] != 0

    def observe(self, state: State) -> Sequence[Lanes]:
        return self.seen  # type: ignore[return-value]

    def gymnasium_action(self, action: Any) -> Any:
        space = self.inner.action_space
        return _clipper(space)(action) if self.continuous_actions else decode(space, action)


def _clipper(space: Any) -> Callable[[Any], Any]:
    """A function from any flat vector to the nearest element of a continuous space."""
    from gymnasium import spaces

    box = flat_space(space)
    low, high = np.array(box.low), np.array(box.high)
    unflatten = spaces.unflatten.dispatch(type(space))
    return lambda vector: unflatten(space, np.minimum(np.maximum(vector, low), high))


def _misfit(id: str, inner: Any, method: str, result: Any, rest: str) -> UserError:
    return UserError(
        f"`{method}` of {id} gave {reprlib.repr(result)}; it should give (observation, {rest}), "
        f"with the observation in {inner.observation_space} and any reward as one number"
    )
