"""Saved states of Atari games, complete with what sticky actions depend on."""

from typing import Any

import ale_py
import gymnasium
import numpy as np


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Goes directly around the game, beneath any wrapper that takes steps of its own.

    With sticky actions a frame may ignore the joystick and repeat the action that the emulator
    holds. That action is missing from ALE's own saved states, so a restored game would depend on
    what the emulator played last. Which frames stick follows from the seed alone, so this keeps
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
        played = self._frame() if seed is None else 0
        result = self.env.reset(seed=seed, options=options)
        # Choosing a game's mode takes frames, which draw nothing.
        self.undrawn = self.ale.getEpisodeFrameNumber() - played
        if seed is not None:
            self.held, self.sticks = ale_py.Action.NOOP.value, list[bool]()
            self.draws = np.random.RandomState(self.ale.getInt("random_seed") % 2**32)
        return result

    def step(self, action: int) -> Any:
        first = self._frame()
        result = self.env.step(action)
        if not all(self._sticking(first, self._frame())):
            self.held = self.actions[action]
        return result

    def _frame(self) -> int:
        """How many frames have drawn whether they stick."""
        return self.ale.getEpisodeFrameNumber() - self.undrawn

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
