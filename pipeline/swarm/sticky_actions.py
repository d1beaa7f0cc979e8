"""Saved states of Atari games, complete with what sticky actions depend on."""

import pickle
import re
from typing import Any

import ale_py
import gymnasium
import numpy as np


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Goes directly around the game, beneath any wrapper that takes steps of its own.

    With sticky actions a frame may ignore the joystick and repeat the action that the emulator
    holds. That action is missing from ALE's own saved states, so a restored game would depend on
    what the emulator played last. Which frames stick follows from its generator alone, so this keeps
    track of the held action, and puts it back. The first `reset` needs a seed.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.core = env.unwrapped
        meanings = self.core.get_action_meanings()
        self.actions = [getattr(ale_py.Action, name).value for name in meanings]
        self.stickiness = self.ale.getFloat("repeat_action_probability")

    @property
    def ale(self) -> Any:
        return self.core.ale

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self.first_frame, self.sticks = self.ale.getEpisodeFrameNumber(), list[bool]()
        self.draws = _generator(self.ale.cloneState(include_rng=True))
        if seed is not None:
            self.held = ale_py.Action.NOOP.value
        return result

    def step(self, action: int) -> Any:
        first = self._frame()
        result = self.env.step(action)
        if not all(self._sticking(first, self._frame())):
            self.held = self.actions[action]
        return result

    def _frame(self) -> int:
        """Counted from the end of `reset`, which takes frames to choose a mode."""
        return self.ale.getEpisodeFrameNumber() - self.first_frame

    def clone_state(self) -> Any:
        return self.ale.cloneState(include_rng=True), self.held

    def restore_state(self, saved: Any) -> None:
        state, held = saved
        self.ale.restoreState(state)
        frame = self._frame()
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


def _generator(state: Any) -> np.random.RandomState:
    """A copy of the emulator's. Some games draw from it during `reset`, so its seed would not do.

    It is the last long text in a saved state: its length in four bytes, then as C++ prints it,
    624 words and with GCC a position.
    """
    saved = pickle.dumps(state)
    start = [found.start() for found in re.finditer(rb"(?:\d+ ){623}", saved)][-1]
    words = saved[start : start + int.from_bytes(saved[start - 4 : start], "little")].split()
    generator, numbers = np.random.RandomState(), [*map(int, words), 624]
    generator.set_state(("MT19937", np.array(numbers[:624], np.uint32), numbers[624], 0, 0.0))
    return generator
