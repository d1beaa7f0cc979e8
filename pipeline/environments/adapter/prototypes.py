"""Gymnasium environment objects that a notebook passes in the place of an id."""

import contextlib
import itertools
import random
import weakref
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from pipeline.environments.adapter.copies import Memo, deep_copy
from pipeline.environments.adapter.making import layers
from pipeline.errors import UserError

__incidental__ = ("HELD", "_NUMBERS")

HELD: "weakref.WeakValueDictionary[str, Prototype]" = weakref.WeakValueDictionary()
"""By `id`. One can be made for as long as something refers to it."""
_NUMBERS = itertools.count(1)

Generator = np.random.Generator | np.random.RandomState | random.Random


class Prototype:
    """An environment as it is now. Each instance is a deep copy, and the original is never used."""

    def __init__(self, env: Any) -> None:
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise UserError("this is a vector environment; pass a single one, and set `runs`")
        core = env.unwrapped
        name = core.spec.id if core.spec else type(core).__name__
        try:
            self._original = deep_copy(env, {})
        except Exception as error:
            raise UserError(
                f"each run needs its own copy of {name}, and it cannot be deep-copied ({error}). "
                "Register it with gymnasium.register, and pass {'name': 'gymnasium', 'id': ...}"
            ) from None
        for layer in layers(self._original):  # they make new generators when they need them
            for owner in (layer, layer.action_space, layer.observation_space):
                if vars(owner).get("_np_random"):
                    owner._np_random = None
        self.id = f"<{name} object {next(_NUMBERS)}>"
        HELD[self.id] = self

    def layers(self) -> list[Any]:
        """The class and the attributes of each wrapper, and of the environment: all its code."""
        return [[type(layer), vars(layer)] for layer in layers(self._original)]

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """EzPickle only calls the constructor again, so what was set since is added here."""
        core, attributes = self._original.unwrapped, {}
        for name, value in vars(core).items() if isinstance(core, EzPickle) else ():
            with contextlib.suppress(Exception):  # an engine stays as the constructor makes it
                cloudpickle.dumps(value)
                attributes[name] = value
        return vars(self), attributes

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        vars(self._original.unwrapped).update(state[1])

    def make(self, time_limit: int | None, render_mode: str | None = None, **others: Any) -> Any:
        if others:
            raise UserError("`kwargs` are for an id, and this is an object; remove them")
        memo: Memo = {}
        inner = deep_copy(self._original, memo)
        # No run opens a window. Any other mode stays, as observations may be what it renders.
        if render_mode or inner.unwrapped.render_mode == "human":
            inner.unwrapped.render_mode = render_mode
        if generators := [value for value in memo.values() if isinstance(value, Generator)]:
            inner = _Reseeded(inner, generators)
        return wrappers.TimeLimit(inner, time_limit) if time_limit else inner


class _Reseeded(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Makes these generators follow `reset`'s seed. As copies, all would repeat the same draws."""

    def __init__(self, env: gymnasium.Env[Any, Any], generators: list[Any]) -> None:
        super().__init__(env)
        self.generators = generators

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is None:
            return self.env.reset(options=options)
        for number, generator in enumerate(self.generators, 1):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)([seed, number]).state
            else:
                plain = isinstance(generator, random.Random)
                generator.seed(f"{seed} {number}" if plain else [seed, number])
        return self.env.reset(seed=seed, options=options)
