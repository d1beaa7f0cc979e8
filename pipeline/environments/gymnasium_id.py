"""Any Gymnasium environment with discrete actions, inside the same compiled loops."""

import importlib.metadata
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pipeline import limits
from pipeline.environments import atari
from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.finite import FiniteMdp
from pipeline.environments.gym_spaces import decode, flat_space, flattener
from pipeline.errors import UserError
from pipeline.fingerprint import source_digest
from pipeline.kernels.callback import Callback
from pipeline.kernels.lanes import Lanes

TERMINATED, TRUNCATED = 1, 2


class GymnasiumId(Environment):
    """`gymnasium.make(id, **kwargs)`. One that exposes its transition table runs compiled.

    `time_limit` replaces the id's own limit.
    """

    name = "gymnasium"

    id: str
    kwargs: dict[str, Any] | None = None

    def make(self, **more: Any) -> Any:
        import gymnasium

        atari.register(self.id)
        limit: Any = {"max_episode_steps": self.time_limit} if self.time_limit else {}
        try:
            return gymnasium.make(
                self.id, **{"disable_env_checker": True} | (self.kwargs or {}) | limit | more
            )
        except Exception as error:
            raise UserError(f"Gymnasium cannot make {self.id!r}: {error}") from error

    def specialised(self) -> Environment:
        import gymnasium

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            inner = self.make()
        stepped = AtariGame if atari.is_game(inner) else GymnasiumObject
        kind = GymnasiumTable if _is_table(inner) else stepped
        environment = kind(id=self.id, kwargs=self.kwargs, time_limit=inner.spec.max_episode_steps)
        environment.inner = inner
        # A class that was defined in a notebook has no file.
        path = getattr(inspect.getmodule(type(inner.unwrapped)), "__file__", None)
        environment.outside_code = [
            gymnasium.__version__,
            *([importlib.metadata.version("ale-py")] if kind is AtariGame else []),
            *([source_digest(path)] if path else []),
        ]
        return environment


def _is_table(inner: Any) -> bool:
    """Whether `P` is the whole story: no wrapper changes steps, and Taxi's passenger is steady."""
    from gymnasium import spaces

    core = inner.unwrapped
    return (
        isinstance(getattr(core, "P", None), dict)
        and hasattr(core, "initial_state_distrib")
        and not getattr(core, "fickle_passenger", False)
        and not inner.spec.additional_wrappers
        and all(
            isinstance(s, spaces.Discrete) and s.start == 0
            for s in (core.observation_space, core.action_space)
        )
    )


class GymnasiumTable(FiniteMdp, GymnasiumId):
    def setup(self) -> None:
        self.inner: Any
        self.tabulate(self.inner.unwrapped.P, self.inner.unwrapped.initial_state_distrib)


class GymnasiumObject(GymnasiumId):
    """Steps a Python object through a callback. All that its "state" holds is the episode's seed."""

    explicit_state = False
    slowness = 300.0

    def setup(self) -> None:
        self.inner: Any
        inner, actions = self.inner, flat_space(self.inner.action_space)
        if not actions.discrete:
            raise UserError(
                f"{self.id} has continuous actions, {inner.action_space}; offtrace needs Discrete, "
                "MultiDiscrete or Tuple ones"
            )
        limits.check("actions", actions.states)
        self.space, self.actions = flat_space(inner.observation_space), actions.states
        self.action_parts = actions.sizes
        self.seen, self.outcome = seen, outcome = np.zeros(self.space.dimensions), np.zeros(2)
        flat, (reset_inner, step_inner) = flattener(inner.observation_space), self.controls()
        decoded = [decode(inner.action_space, index) for index in range(self.actions)]
        rewards: Any = outcome.data
        plain = inner.observation_space.shape == ()
        target: Any = seen.data if plain else seen
        everything = 0 if plain else slice(None)

        def reset(seed: int) -> int:
            target[everything] = flat(reset_inner(seed=None if seed < 0 else seed)[0])
            return 0

        def step(action: int) -> int:
            observation, reward, terminated, truncated, _ = step_inner(decoded[action])
            target[everything], rewards[0] = flat(observation), reward
            return (TERMINATED if terminated else 0) | (TRUNCATED if truncated else 0)

        self.reset_inner, self.step_inner = Callback(reset), Callback(step)

    def controls(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """What is called as Gymnasium's `reset` and `step`."""
        return self.inner.reset, self.inner.step

    def start(self, rng: np.random.Generator) -> State:
        return (np.floor(rng.random() * 2.0**52),)

    def enter(self, state: State, afresh: bool) -> None:
        self.reset_inner.call(int(state[0]) if afresh else -1)

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        ending = self.step_inner.call(action)
        self.outcome[1] = ending & TRUNCATED
        return state, self.outcome[0], ending & TERMINATED != 0

    def truncates(self, state: State) -> bool:
        return self.outcome[1] != 0

    def observe(self, state: State) -> Sequence[Lanes]:
        return self.seen  # type: ignore[return-value]

    def gymnasium_action(self, action: int) -> Any:
        return decode(self.inner.action_space, action)


class AtariGame(GymnasiumObject):
    slowness = 5000.0
