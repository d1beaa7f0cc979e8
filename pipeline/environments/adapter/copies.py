"""Deep copies of Gymnasium environments, where `copy.deepcopy` alone falls short."""

import copy
import types
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from pipeline.environments.adapter.making import layers

Memo = dict[int, Any]
"""As in `copy.deepcopy`: the copy of each object, by its id."""


class Onlooker(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that only records or shows what happens. Copies are made without it."""


ONLOOKERS = (Onlooker, wrappers.RecordVideo, wrappers.HumanRendering, wrappers.RenderCollection)


def deep_copy(env: Any, memo: Memo) -> Any:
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
