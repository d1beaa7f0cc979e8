"""Wrappers that keep running statistics of observations or rewards, such as `NormalizeObservation`.

A policy's weights mean something only under the statistics that they were learned with. So those
are read at each checkpoint, and held still while the checkpoint acts. A reward on a running scale
is for learning only: scores are taken from beneath the wrapper.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
import math
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec

from pipeline.environments.adapter.global_random import Generators
from pipeline.environments.adapter.making import layers
from pipeline.environments.adapter.probes import floats, play
from pipeline.environments.gym_spaces import flat_space, flattener, leaves, unflattener
from pipeline.errors import UserError

Make = Callable[[], Any]
Path = tuple[Any, ...]
"""The attribute names, keys and indices that lead from a wrapper to a value."""

TRIAL_STEPS, PATIENT_STEPS = 100, 2500
"""The second is for a wrapper that gathers its inputs, yet shows no effect of them so far."""
DEEPEST = 3
"""How many objects deep a statistic may lie within a wrapper."""
NOT_STATISTICS = (
    gymnasium.Env,
    gymnasium.Space,
    types.ModuleType,
    types.FunctionType,
    type,
    EnvSpec,
)


@dataclasses.dataclass(frozen=True)
class Statistic:
    """A number or an array in the wrapper at `depth`, where the bare environment is at depth 0."""

    depth: int
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, stack: list[Any]) -> np.ndarray:
        """Its values as flat floats, which are NaN while it is None."""
        value = functools.reduce(_member, self.path, stack[self.depth])
        return np.full(self.shape, np.nan if value is None else value, np.float64).ravel()

    def write(self, stack: list[Any], values: np.ndarray) -> None:
        owner = functools.reduce(_member, self.path[:-1], stack[self.depth])
        value = None if np.isnan(values).all() else values.astype(self.dtype).reshape(self.shape)
        value = value if value is None or self.shape else value.item()
        (owner if isinstance(owner, dict | list) else vars(owner))[self.path[-1]] = value


@dataclasses.dataclass(frozen=True)
class RunningWrappers:
    """Where an environment's wrappers keep running statistics."""

    statistics: tuple[Statistic, ...]
    """Those of observations, from the innermost wrapper out."""
    reward_scale: int | None
    """The depth of the innermost wrapper that puts rewards on a running scale."""
    name: str
    """The class of the first such wrapper, for messages."""


class RunningStatistics:
    """Reads and freezes the statistics of the Gymnasium object that it was last attached to.

    `size` is how many numbers `read` gives. After each `step`, `unscaled[0]` is what was paid
    beneath the running scale, if there is one. While `journal` is a list, each step appends that
    reward and the statistics to it.
    """

    def __init__(self, found: RunningWrappers) -> None:
        self.found, self.scales_rewards = found, found.reward_scale is not None
        ends = list(itertools.accumulate(math.prod(one.shape) for one in found.statistics))
        self.size, self._parts = max(ends, default=0), list(map(slice, [0, *ends], ends))
        self.unscaled = np.zeros(1)
        self.journal: list[tuple[float, np.ndarray]] | None = None
        self._scoring = False
        self._held: np.ndarray | None = None

    def attach(self, inner: Any) -> None:
        self.inner, self._stack = inner, layers(inner)[::-1]
        keepers = [self._stack[one.depth] for one in self.found.statistics]
        self._switchable = [one for one in keepers if hasattr(one, "update_running_mean")]
        self._drifts = any(type(one) is not wrappers.NormalizeObservation for one in keepers)
        if self.found.reward_scale is not None:
            _intercept(self._stack[self.found.reward_scale], rewards=self._paid)

    def _paid(self, reward: Any) -> Any:
        self.unscaled += reward  # a wrapper further out may take several steps as one
        return reward

    def read(self) -> np.ndarray:
        """The statistics of observations as they are now, as one vector."""
        return np.concatenate([[], *(one.read(self._stack) for one in self.found.statistics)])

    @contextlib.contextmanager
    def frozen(self, statistics: np.ndarray | None) -> Iterator[None]:
        """Episodes that start meanwhile have these statistics, and pay unscaled rewards.

        With None, the statistics of observations stay as they were: running, or frozen already.
        """
        before = self._scoring, self._held
        self._scoring, self._held = True, self._held if statistics is None else statistics
        try:
            yield
        finally:
            self._scoring, self._held = before

    def reset(self, seed: int | None = None, **options: Any) -> Any:
        self._restore()
        return self.inner.reset(seed=seed, **options)

    def step(self, action: Any) -> Any:
        if self._drifts:
            self._restore()
        self.unscaled[0] = 0.0
        result = self.inner.step(action)
        if self.journal is not None:
            self.journal.append((self.unscaled[0], self.read()))
        if self._scoring and self.scales_rewards:
            return result[0], self.unscaled[0], *result[2:]
        return result

    def _restore(self) -> None:
        """A wrapper that has no switch to stop its updates is set back before each step."""
        if self._held is not None:
            for one, part in zip(self.found.statistics, self._parts, strict=True):
                one.write(self._stack, self._held[part])
            for wrapper in self._switchable:
                wrapper.update_running_mean = False


class Normalizer:
    """Turns raw observations into those that a learner sees, under frozen statistics.

    A raw observation is one that reaches the first wrapper with statistics, or a stack of such
    where frames are stacked further out. It is fed to the real wrappers, and a short episode
    confirms that they need nothing else.
    """

    def __init__(self, make: Make, found: RunningWrappers, statistics: np.ndarray) -> None:
        self.running, self.statistics = RunningStatistics(found), statistics
        self.running.attach(inner := make())
        stack = layers(inner)[::-1]
        first, *around = stack[found.statistics[0].depth :]
        stacks = [one for one in around if isinstance(one, wrappers.FrameStackObservation)]
        self.frames = stacks[0].stack_size if stacks else 1
        self.space, self.name = first.env.observation_space, found.name
        self.bounds, self.action = flat_space(self.space), inner.action_space.sample()
        self.dimensions = self.frames * self.bounds.dimensions
        self.flat, self.shaped = flattener(inner.observation_space), unflattener(self.space)

        raw, flat_raw, examples = list[np.ndarray](), flattener(self.space), list[Any]()

        def note(observation: Any) -> Any:
            raw.append(np.array(flat_raw(observation), np.float64, ndmin=1))
            return observation

        _intercept(first, observations=note)
        with self.running.frozen(statistics):
            seen, ends = self.running.reset(seed=0)[0], [False]
            while len(examples) < 10 and not any(ends):
                recent = ([raw[0]] * self.frames + raw)[-self.frames :]
                examples.append((np.concatenate(recent), np.array(self.flat(seen), ndmin=1)))
                seen, _, *ends, _ = self.running.step(self.action)
        first.env.reset = lambda **_: (next(self.fed), {})
        first.env.step = lambda _: (next(self.fed), 0.0, False, False, {})
        if not all(np.allclose(self._normalized(one), right) for one, right in examples):
            raise UserError(
                f"a wrapper around {self.name} needs more than the present observation, so this "
                f"policy cannot take raw ones. Make {self.name} the outermost wrapper, or use "
                "`play`, `film` or `policy.normalized()`"
            )

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Flat observations (n, dimensions) in, and flat observations out."""
        frames = observations.reshape(-1, self.bounds.dimensions)
        if ((frames < self.bounds.low) | (frames > self.bounds.high)).any():
            warnings.warn(
                f"an observation lies outside {self.space}. This policy applies its own "
                f"statistics, so give it observations that have not been through {self.name}",
                stacklevel=2,
            )
        return np.array(list(map(self._normalized, observations)), np.float64)

    def _normalized(self, observation: np.ndarray) -> np.ndarray:
        frames = list(map(self.shaped, observation.reshape(self.frames, -1)))
        self.fed = itertools.chain(frames, itertools.repeat(frames[-1]))
        with self.running.frozen(self.statistics):
            seen = self.running.reset()[0]
            for _ in frames[1:]:
                seen = self.running.step(self.action)[0]
        return np.array(self.flat(seen), ndmin=1)


def step_unscaled(inner: Any, depth: int, action: Any) -> tuple[Any, float]:
    """A step's result, and what the wrapper at `depth` was paid. The object stays fit to be copied."""
    beneath, paid = layers(inner)[::-1][depth].env, list[Any]()
    step = beneath.step

    def noted(action: Any) -> Any:
        paid.append((result := step(action))[1])
        return result

    beneath.step = noted
    try:
        return inner.step(action), float(sum(paid))
    finally:
        del beneath.step


def find(make: Make, inner: Any) -> RunningWrappers | None:
    """The wrappers of `inner` that keep statistics. `make` gives more instances to try.

    Gymnasium's two are known by their class, unless the user has frozen them. Any other wrapper
    has statistics if what passed through it in earlier episodes has a lasting effect on its output.
    """
    statistics, scales, names = list[Statistic](), [], []
    for depth, wrapper in list(enumerate(layers(inner)[::-1]))[1:]:
        updates = getattr(wrapper, "update_running_mean", False)
        of_observations = updates and isinstance(wrapper, wrappers.NormalizeObservation)
        of_rewards = updates and isinstance(wrapper, wrappers.NormalizeReward)
        code = getattr(wrapper, "func", None), wrapper
        homes = (getattr(one, "__module__", None) or "gymnasium." for one in code)
        trial = functools.cache(functools.partial(_Replay, make, depth))
        if not all(home.startswith(("gymnasium.", "pipeline.")) for home in homes):
            plain, both = trial(False, False), trial(True, True)
            if not plain.differs(both) and plain.holds_other_numbers(both):
                trial = functools.cache(
                    functools.partial(_Replay, make, depth, steps=PATIENT_STEPS)
                )
                plain, both = trial(False, False), trial(True, True)
            if plain.differs(both) and not plain.differs(trial.__wrapped__(False, False)):
                of_observations |= plain.differs(trial(True, False), _OBSERVATION)
                of_rewards |= plain.differs(trial(False, True), _REWARD)
        if of_observations:
            statistics += _statistics(make, depth, trial(False, False), trial(True, False))
        scales += [depth] * of_rewards
        names += [type(wrapper).__name__] * (of_observations or of_rewards)
    return (
        RunningWrappers(tuple(statistics), min(scales, default=None), names[0]) if names else None
    )


_OBSERVATION, _REWARD = slice(1, 2), slice(2, 3)
"""Parts of a step, as `play` gives it."""


class _Replay:
    """A wrapper plays for a while, perhaps with distorted inputs, and then again from the seed.

    `numbers` are those that it holds as the second play begins, and `ending` is how that one ends.
    With `statistics`, it starts from those numbers, and the first play is left out.
    """

    def __init__(
        self, make: Make, depth: int, observations: bool, rewards: bool,
        statistics: dict[Statistic, np.ndarray] | None = None, steps: int = TRIAL_STEPS,
    ) -> None:  # fmt: skip
        signs, again = itertools.cycle([1, 1, -1]), False

        def observed(value: Any) -> Any:
            return _distorted(value, next(signs)) if observations and not again else value

        def paid(reward: Any) -> Any:
            if again:
                return abs(reward) + 1  # rewards of 0 would hide a scale
            return 10 * next(signs) * (abs(reward) + 1) if rewards else reward

        with contextlib.closing(make()) as inner, Generators(0).in_use():
            stack = layers(inner)[::-1]
            wrapper = stack[depth]
            self.name, self.initial = type(wrapper).__name__, dict(_numbers(wrapper))
            _intercept(wrapper, observed, paid)
            collections.deque(play(wrapper, steps) if statistics is None else (), 0)
            again = True
            for one, values in (statistics or {}).items():
                one.write(stack, values)
            self.before_reset = dict(_numbers(wrapper))
            second = play(wrapper, TRIAL_STEPS)
            next(second, None)
            self.numbers = dict(_numbers(wrapper))
            self.ending = [
                [np.hstack([floats(leaf) for leaf in leaves(part)]) for part in step]
                for step in second
                if step[0] is not None
            ][-10:]

    def holds_other_numbers(self, other: "_Replay") -> bool:
        return any(
            value is not None and not np.array_equal(value, other.numbers.get(path, value))
            for path, value in self.numbers.items()
        )

    def differs(self, other: "_Replay", parts: slice = slice(1, 3)) -> bool:
        """Whether the endings differ by more than what is left of a short memory."""
        return any(
            ours.shape == theirs.shape and not np.allclose(ours, theirs, 1e-3, 1e-6, equal_nan=True)
            for step, other_step in zip(self.ending, other.ending, strict=False)
            for ours, theirs in zip(step[parts], other_step[parts], strict=True)
        )


def _statistics(make: Make, depth: int, plain: _Replay, distorted: _Replay) -> list[Statistic]:
    """The wrapper's numbers that play changes and `reset` does not set back."""
    fresh = _Replay(make, depth, False, False, {})
    found = [
        Statistic(depth, path, value.shape, value.dtype)
        for path, value in distorted.numbers.items()
        if value is not None
        and path in fresh.initial
        and (
            path[0] == "obs_rms"
            or not np.array_equal(value, fresh.numbers.get(path, np.nan))
            or not np.array_equal(value, plain.numbers.get(path, np.nan))
        )
    ]
    held = {
        one: np.full(one.shape, plain.before_reset.get(one.path), np.float64).ravel()
        for one in found
    }
    if any(one.path[0] == "obs_rms" for one in found):  # a wrapper further in may keep some too
        return found
    if not found or plain.differs(_Replay(make, depth, False, False, held), _OBSERVATION):
        raise UserError(
            f"what {plain.name} makes of an observation depends on earlier episodes, in a way that "
            "cannot be stored with a policy. Keep its statistics as numbers or arrays, in "
            "attributes that its constructor sets, or subclass NormalizeObservation"
        )
    return found


def _numbers(owner: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Copies of the numbers and arrays within an object, with None for any value that is None."""
    members: Any = enumerate(owner) if isinstance(owner, list) else None
    for key, value in members or (owner if isinstance(owner, dict) else vars(owner)).items():
        if value is None:
            yield (*path, key), None
        elif isinstance(value, int | float | np.generic | np.ndarray):
            if np.asarray(value).dtype.kind in "biuf":
                yield (*path, key), np.array(value)
        elif len(path) >= DEEPEST or isinstance(value, NOT_STATISTICS):
            continue
        elif isinstance(value, dict | list) or hasattr(value, "__dict__"):
            yield from _numbers(value, (*path, key))


def _member(owner: Any, key: Any) -> Any:
    return owner[key] if isinstance(owner, dict | list) else getattr(owner, key)


def _distorted(observation: Any, sign: int) -> Any:
    """Another observation of the same form. Real values go further out, on either side in turn."""
    if isinstance(observation, dict):
        return {key: _distorted(part, sign) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(_distorted(part, sign) for part in observation)
    if isinstance(observation, np.ndarray) and observation.dtype.kind in "iuf":
        real = observation.dtype.kind == "f"
        return sign * (3 * abs(observation) + 1) if real else observation // 2
    return observation


def _unchanged(value: Any) -> Any:
    return value


def _intercept(
    wrapper: Any,
    observations: Callable[[Any], Any] = _unchanged,
    rewards: Callable[[Any], Any] = _unchanged,
) -> None:
    """Pass all that the wrapper gets from the layer beneath it through these functions."""
    beneath = wrapper.env
    reset_beneath, step_beneath = beneath.reset, beneath.step

    def reset(**given: Any) -> Any:
        observation, info = reset_beneath(**given)
        return observations(observation), info

    def step(action: Any) -> Any:
        observation, reward, *rest = step_beneath(action)
        return observations(observation), rewards(reward), *rest

    beneath.reset, beneath.step = reset, step
