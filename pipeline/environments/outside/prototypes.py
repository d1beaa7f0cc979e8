"""Gymnasium environment objects that a notebook passes in the place of an id."""

import copy
import itertools
import random
import types
import weakref
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from pipeline.environments.outside.making import layers
from pipeline.errors import UserError

__incidental__ = ("HELD", "_NUMBERS")

HELD: "weakref.WeakValueDictionary[str, Prototype]" = weakref.WeakValueDictionary()
"""By `id`. One can be made for as long as something refers to it."""
_NUMBERS = itertools.count(1)

Generator = np.random.Generator | np.random.RandomState | random.Random
Memo = dict[int, Any]
"""As in `copy.deepcopy`: the copy of each object, by its id."""


class Onlooker(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that only records or shows what happens. Copies are made without it."""


ONLOOKERS = (Onlooker, wrappers.RecordVideo, wrappers.HumanRendering, wrappers.RenderCollection)


class Prototype:
    """An environment as it is now. Each instance is a deep copy, and the original is never used."""

    def __init__(self, env: Any) -> None:
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise UserError("this is a vector environment; pass a single one, and set `runs`")
        core = env.unwrapped
        name = core.spec.id if core.spec else type(core).__name__
        try:
            self._original = _copied(env, {})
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

    def make(self, time_limit: int | None, render_mode: str | None = None, **others: Any) -> Any:
        if others:
            raise UserError("`kwargs` are for an id, and this is an object; remove them")
        memo: Memo = {}
        inner = _copied(self._original, memo)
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


def _copied(env: Any, memo: Memo) -> Any:
    """Without onlookers, and without pygame's windows and clocks, which rendering makes anew."""
    *around, core = layers(env)
    for value in vars(core).values():
        if type(value).__module__.startswith("pygame") and type(value).__name__ in (
            "Surface",
            "Clock",
        ):
            memo[id(value)] = None
    if isinstance(core, EzPickle):
        _copy_attributes(core, copy.deepcopy(core, memo), memo)
    for wrapper in reversed(around):
        if isinstance(wrapper, ONLOOKERS):
            memo[id(wrapper)] = copy.deepcopy(wrapper.env, memo)
    copied = copy.deepcopy(env, memo)
    for layer in layers(copied):
        for name, value in vars(layer).items():
            if isinstance(value, types.FunctionType):
                vars(layer)[name] = _rebound(value, memo)
    return copied


def _copy_attributes(core: Any, fresh: Any, memo: Memo) -> None:
    """EzPickle only calls the constructor again, which would lose what was set since.

    What cannot be copied, such as a physics engine or an emulator, stays as the constructor made it.
    """
    for name, value in vars(core).items():
        known = set(memo)
        try:
            vars(fresh)[name] = copy.deepcopy(value, memo)
        except Exception:
            for half_made in memo.keys() - known:
                del memo[half_made]


def _rebound(function: types.FunctionType, memo: Memo) -> types.FunctionType:
    """The function with the copy of each environment that it refers to. `deepcopy` shares it."""

    def swapped(value: Any) -> Any:
        return memo.get(id(value), value) if isinstance(value, gymnasium.Env) else value

    def cell(old: types.CellType) -> types.CellType:
        if old == types.CellType() or swapped(old.cell_contents) is old.cell_contents:
            return old
        return types.CellType(swapped(old.cell_contents))

    scope = function.__globals__
    changed = {name: swapped(value) for name, value in scope.items() if swapped(value) is not value}
    rebound = types.FunctionType(
        function.__code__,
        scope | changed if changed else scope,
        function.__name__,
        tuple(map(swapped, function.__defaults__ or ())),
        tuple(map(cell, function.__closure__ or ())),
    )
    rebound.__kwdefaults__, rebound.__dict__ = function.__kwdefaults__, function.__dict__
    return rebound
