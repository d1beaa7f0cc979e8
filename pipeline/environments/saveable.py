"""Gymnasium environments that save and restore their state, as planners need."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.environments import atari
from pipeline.environments.base import Environment, State
from pipeline.environments.gymnasium_id import GymnasiumId, GymnasiumObject
from pipeline.errors import UserError

METHODS = ("clone_state", "restore_state")
BOOKKEEPING = {"_saved_kwargs", "_cached_spec", "_metadata", "_action_space", "_observation_space"}
"""What Gymnasium keeps in every wrapper."""


def why_not_saveable(environment: Environment) -> str | None:
    if not environment.simulated:
        return "logs alone cannot be stepped; name an environment"
    if environment.explicit_state:
        return None
    if not isinstance(environment, GymnasiumObject):
        return f"{environment.name} has no explicit state"
    if not all(map(environment.inner.has_wrapper_attr, METHODS)):
        return (
            f"{environment.id} has no clone_state() and restore_state(state); add them, or use a "
            "built-in environment, a table environment or an Atari game"
        )
    return None


class Saveable(GymnasiumObject):
    """Also reads `action_mask` and `is_success` from the `info` of each step, where they exist.

    A saved state also holds the attributes of the wrappers: frame stacks, counts and statistics.
    """

    @classmethod
    def of(cls, environment: GymnasiumId) -> "Saveable":
        own = cls(**environment.written())
        own.borrows_globals = environment.borrows_globals
        own.inner = own.make()
        return own.prepared()

    def make(self, **more: Any) -> Any:
        from pipeline.environments.outside.making import layers

        inner = super().make(**more)
        if atari.is_game(inner):
            from pipeline.environments.outside.sticky_actions import Game

            *wrappers, core = layers(inner)
            self.keeper: Any = Game(core)
            if not wrappers:
                return self.keeper
            wrappers[-1].env = self.keeper
        else:
            self.keeper = next(layer for layer in layers(inner) if hasattr(layer, METHODS[0]))
        return inner

    def setup(self) -> None:
        super().setup()
        self.mask, self.success = np.ones(self.actions, bool), np.zeros(1, bool)

    def controls(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        return self._reset, self._step

    def _reset(self, seed: int) -> Any:
        result = self.inner.reset(seed=seed)
        self.wrapped = _stateful(self.inner, self.keeper)
        self._read_mask(result[-1])
        return result

    def _step(self, action: Any) -> Any:
        _, reward, _, _, info = result = self.inner.step(action)
        self._read_mask(info)
        self.success[0] = info.get("is_success", reward > 0)
        return result

    def _read_mask(self, info: dict[str, Any]) -> None:
        mask = info.get("action_mask", True)
        if mask is not True and np.shape(mask) != self.mask.shape:
            raise UserError(
                f"{self.id} gave an action_mask of shape {np.shape(mask)}; it should be "
                f"{self.mask.shape}, with an entry for each action"
            )
        self.mask[:] = mask

    def wins(self, state: State, reward: float) -> bool:
        return self.success[0]

    def allows(self, state: State, action: int) -> bool:
        return self.mask[action]

    def save(self) -> bytes:
        draws = self.inner.np_random.bit_generator.state
        around = [{name: own[name] for name in own.keys() - fixed} for own, fixed in self.wrapped]
        return pickle.dumps((self.keeper.clone_state(), draws, around, self.mask.tobytes()))

    def load(self, saved: bytes) -> None:
        state, draws, around, mask = pickle.loads(saved)
        self.keeper.restore_state(state)
        self.inner.np_random.bit_generator.state = draws
        for (own, _), attributes in zip(self.wrapped, around, strict=True):
            own.update(attributes)
        self.mask[:] = np.frombuffer(mask, bool)


def _stateful(inner: Any, keeper: Any) -> list[tuple[dict[str, Any], set[str]]]:
    """Each wrapper's attributes, and the names of those that are no part of its state."""
    import gymnasium

    from pipeline.environments.outside.making import layers
    from pipeline.environments.outside.probes import pickled

    found = []
    for own in (vars(layer) for layer in layers(inner)[:-1] if layer is not keeper):
        data = {
            name: value
            for name, value in own.items()
            if not (callable(value) or isinstance(value, gymnasium.Env | gymnasium.Space))
            and name not in BOOKKEEPING
        }
        found.append((own, BOOKKEEPING | (own.keys() - pickled(data).keys())))
    return found
