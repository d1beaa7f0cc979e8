"""Gymnasium environments that save and restore their state, as planners need."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.environments import atari
from pipeline.environments.base import Environment, State
from pipeline.environments.gymnasium_id import GymnasiumObject
from pipeline.errors import UserError

METHODS = ("clone_state", "restore_state")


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
    """Also reads `action_mask` and `is_success` from the `info` of each step, where they exist."""

    def setup(self) -> None:
        # A Walk applies the time limit, since the count in Gymnasium's wrapper cannot be restored.
        self.inner = self.make(max_episode_steps=-1)
        game = atari.Game(self.inner) if atari.is_game(self.inner) else None
        self.player = game or self.inner
        self.clone, self.put_back = (
            getattr(game, name) if game else self.inner.get_wrapper_attr(name) for name in METHODS
        )
        super().setup()
        self.mask, self.success = np.ones(self.actions, bool), np.zeros(1, bool)

    def controls(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        return self._reset, self._step

    def _reset(self, seed: int) -> Any:
        result = self.player.reset(seed=seed)
        self._read_mask(result[-1])
        return result

    def _step(self, action: Any) -> Any:
        _, reward, _, _, info = result = self.player.step(action)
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
        return pickle.dumps((self.clone(), draws, self.mask.tobytes()))

    def load(self, saved: bytes) -> None:
        state, draws, mask = pickle.loads(saved)
        self.put_back(state)
        self.inner.np_random.bit_generator.state = draws
        self.mask[:] = np.frombuffer(mask, bool)
