"""Atari games through ale-py, which is optional."""

import importlib.util
import sys
from typing import Any

import numpy as np

from pipeline.errors import UserError


def register(id: str) -> None:
    """Let Gymnasium know the games, if the id may be one."""
    import gymnasium

    if id in gymnasium.registry:
        return
    if importlib.util.find_spec("ale_py"):
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    elif id.startswith("ALE/"):
        raise UserError(f"{id} needs ale-py; install it with: pip install 'offtrace[atari]'")


def is_game(inner: Any) -> bool:
    ale_py = sys.modules.get("ale_py")
    return ale_py is not None and isinstance(inner.unwrapped, ale_py.AtariEnv)


class Game:
    """A game whose saved states are complete.

    With sticky actions a frame may ignore the joystick and repeat the action that the emulator
    holds. That action is missing from ALE's own saved states, so a restored game would depend on
    what the emulator played last. Which frames stick follows from the seed alone, so this keeps
    track of the held action, and puts it back. Every `reset` needs a seed.
    """

    def __init__(self, inner: Any) -> None:
        import ale_py

        self.inner, self.ale, self.noop = inner, inner.unwrapped.ale, ale_py.Action.NOOP.value
        self.actions = [
            getattr(ale_py.Action, name).value for name in inner.unwrapped.get_action_meanings()
        ]
        self.stickiness = self.ale.getFloat("repeat_action_probability")

    def reset(self, seed: int) -> Any:
        result = self.inner.reset(seed=seed)
        self.held, self.sticks = self.noop, list[bool]()
        self.draws = np.random.RandomState(self.ale.getInt("random_seed") % 2**32)
        return result

    def step(self, action: int) -> Any:
        first = self.ale.getEpisodeFrameNumber()
        result = self.inner.step(action)
        if not all(self._sticking(first, self.ale.getEpisodeFrameNumber())):
            self.held = self.actions[action]
        return result

    def clone_state(self) -> Any:
        return self.ale.cloneState(include_rng=True), self.held

    def restore_state(self, saved: Any) -> None:
        state, held = saved
        self.ale.restoreState(state)
        frame = self.ale.getEpisodeFrameNumber()
        if held != self.held and all(self._sticking(frame, frame + 1)):
            self.ale.act(held)
            while all(self._sticking(frame, frame + 1)):
                self.ale.act(held)
                frame += 1
            self.ale.restoreState(state)
        self.held = held

    def _sticking(self, first: int, stop: int) -> list[bool]:
        """Whether each of these frames sticks. ALE draws from MT19937 for each player in turn."""
        while len(self.sticks) < stop:
            raw = self.draws.randint(2**32, size=(4096, 2), dtype=np.uint32)
            self.sticks += (raw[:, 0] / 2**32 < self.stickiness).tolist()
        return self.sticks[first:stop]
