"""Any Gymnasium environment with discrete actions, inside the same compiled loops."""

import importlib.metadata
import reprlib
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pipeline import limits, plugins
from pipeline.environments import atari
from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.finite import FiniteMdp
from pipeline.environments.gym_spaces import decode, flat_space, flattener
from pipeline.errors import UserError
from pipeline.fingerprint import has_file, module_digest
from pipeline.kernels.callback import Callback
from pipeline.kernels.lanes import Lanes

TERMINATED, TRUNCATED = 1, 2
_LIBRARIES = {"gymnasium", "ale_py", *sys.stdlib_module_names}
"""Their versions stand for their code."""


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
        environment.outside_code = [
            gymnasium.__version__,
            *([importlib.metadata.version("ale-py")] if kind is AtariGame else []),
            *_code_behind(self.id, inner),
        ]
        return environment


def _code_behind(id: str, inner: Any) -> list[str]:
    """Digests of the modules that register the id, and that define its class and its wrappers."""
    layers, entry = [inner], inner.spec.entry_point
    while layers[-1] is not inner.unwrapped:
        layers.append(layers[-1].env)
    names = {owner.__module__ for layer in layers for owner in type(layer).__mro__}
    names |= {text.split(":")[0] for text in (id, entry) if isinstance(text, str) and ":" in text}
    names.add(plugins.REGISTRARS.get(inner.spec.id, "gymnasium"))
    own = (sys.modules.get(name) for name in names if name.split(".")[0] not in _LIBRARIES)
    # A class that was defined in a notebook has no file.
    return sorted(map(module_digest, filter(has_file, own)))


def _is_table(inner: Any) -> bool:
    """Whether `P` is the whole story: no wrapper or subclass changes the episodes, and Taxi's
    passenger is steady.
    """
    from gymnasium import Env, spaces

    core = inner.unwrapped
    owners = [vars(owner) for owner in type(core).__mro__ if owner is not Env]
    return (
        isinstance(getattr(core, "P", None), dict)
        and hasattr(core, "initial_state_distrib")
        and not getattr(core, "fickle_passenger", False)
        and not inner.spec.additional_wrappers
        and all(sum(name in owner for owner in owners) == 1 for name in ("reset", "step"))
        and all(
            isinstance(s, spaces.Discrete) and s.start == 0
            for s in (core.observation_space, core.action_space)
        )
    )


def _misfit(id: str, inner: Any, method: str, result: Any, rest: str) -> UserError:
    return UserError(
        f"`{method}` of {id} gave {reprlib.repr(result)}; it should give (observation, {rest}), "
        f"with the observation in {inner.observation_space} and any reward as one number"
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
        name = self.id
        plain = inner.observation_space.shape == ()
        target: Any = seen.data if plain else seen
        everything = 0 if plain else slice(None)

        def reset(seed: int) -> int:
            result = reset_inner(seed=None if seed < 0 else seed)
            try:
                observation, info = result
                target[everything], _ = flat(observation), {**info}
            except (TypeError, ValueError):
                raise _misfit(name, inner, "reset", result, "info") from None
            return 0

        def step(action: int) -> int:
            result = step_inner(decoded[action])
            try:
                observation, reward, terminated, truncated, _ = result
                target[everything], rewards[0] = flat(observation), reward
            except (TypeError, ValueError):
                rest = "reward, terminated, truncated, info"
                raise _misfit(name, inner, "step", result, rest) from None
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
