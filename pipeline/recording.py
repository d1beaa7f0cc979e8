"""A Gymnasium wrapper that records a loop of the user's own."""

from typing import Any

import gymnasium
import numpy as np

from pipeline.environments import gym_spaces
from pipeline.environments.adapter.copies import Onlooker
from pipeline.environments.adapter.making import layers
from pipeline.environments.frames import pixels
from pipeline.errors import UserError
from pipeline.experience.transitions import transition_dtype
from pipeline.history import History
from pipeline.results.films import Gif, outcome
from pipeline.stats.visitation import Visits, bounded

MOST_FRAMES = 200


class Record(Onlooker, gymnasium.utils.RecordConstructorArgs):
    """Keeps every transition, in the form of stored experience, and changes none.

    bins: of `visits`, in each dimension of real-valued observations.
    video: whether to keep the latest episode's frames for `film`. It may be changed between
        episodes, and needs the render mode `rgb_array`.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], bins: int = 10, video: bool = False) -> None:
        if not isinstance(env, gymnasium.Env):
            raise UserError(f"Record wraps one Gymnasium environment, not {type(env).__name__}")
        gymnasium.utils.RecordConstructorArgs.__init__(self, bins=bins, video=video)
        Onlooker.__init__(self, env)
        self.bins, self.video = bins, video
        numbers = gym_spaces.without_text(env.observation_space)
        self._space, self._flat = gym_spaces.flat_space(numbers), gym_spaces.flattener(numbers)
        self._box = gym_spaces.action_box(env.action_space)
        self._flat_action = gym_spaces.flattener(env.action_space)
        self._resets_itself = any(
            isinstance(one, gymnasium.wrappers.Autoreset) for one in layers(env)
        )
        self._seen: np.ndarray | None = None
        self._ended = False
        self.clear()

    def clear(self) -> None:
        """Forget all transitions, visits and frames. An episode under way may go on."""
        action = ("<f8", (self._box.dimensions,)) if self._box else "<i8"
        self._rows = np.zeros(1024, transition_dtype(self._space.dimensions, action))
        self._steps = self._counted = 0
        self._visits: Visits | None = None
        self._reel: _Reel | None = None
        self._earlier_reel: _Reel | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """An episode that had not ended counts as truncated."""
        result = self.env.reset(seed=seed, options=options)
        self._begin(result[0])
        return result

    def step(self, action: Any, probability: float | None = None) -> Any:
        """`probability` is the one with which you chose the action, or its density. ACE needs it."""
        if self._seen is None:
            raise UserError("call `reset` on the recording wrapper before its first `step`")
        if probability is not None and not (0 < probability <= (np.inf if self._box else 1 + 1e-6)):
            right = "a density must be above 0" if self._box else "it must be above 0 and at most 1"
            raise UserError(f"the action's probability is {probability}; {right}")
        taken = self._stored(action)
        observation, reward, terminated, truncated, _ = result = self.env.step(action)
        if self._ended and self._resets_itself:
            self._begin(observation)
            return result
        if self._steps == len(self._rows):
            self._rows = np.resize(self._rows, 2 * self._steps)
        after, known = self._copy(observation), np.nan if probability is None else probability
        self._rows[self._steps] = self._seen, taken, known, reward, after, terminated, truncated
        self._steps, self._seen, self._ended = self._steps + 1, after, terminated or truncated
        if self._reel and not self._reel.ended:
            self._reel.add(self.env, self._ended)
        return result

    def _begin(self, observation: Any) -> None:
        if self._steps and not self._rows["terminated"][self._steps - 1]:
            self._rows["truncated"][self._steps - 1] = True
        self._seen, self._ended = self._copy(observation), False
        if self.video and self.render_mode != "rgb_array":
            raise UserError("for a video, make the environment with render_mode='rgb_array'")
        if self._reel and self._reel.steps:
            self._earlier_reel = self._reel
        self._reel = _Reel(self.env, self._steps) if self.video else None

    def _copy(self, observation: Any) -> np.ndarray:
        return np.array(self._flat(observation), np.float64, ndmin=1)

    def _stored(self, action: Any) -> Any:
        if self._box:
            return np.array(self._flat_action(action), np.float64).reshape(self._box.dimensions)
        return gym_spaces.encode(self.action_space, action)

    @property
    def transitions(self) -> np.ndarray:
        """The rows so far, read-only: for `pipeline.run(..., experience=)`, plots and `np.save`."""
        rows = self._rows[: self._steps]
        rows.flags.writeable = False
        return rows

    @property
    def visits(self) -> Visits:
        """The counts so far. An unbounded dimension has the range that has been seen.

        Continuous actions all count as action 0.
        """
        visits, first = self._visits, self._counted
        if visits is None or first < self._steps:
            seen = self._rows["observation"][first : self._steps]
            known = [visits.low, visits.high] if visits and first else []
            points = np.vstack([*known, seen]) if self._steps else np.zeros((1, seen.shape[1]))
            space = bounded(self._space, points)
            if visits is None or space != visits.space:
                first -= visits.counts.sum() if visits else 0  # those since it was last reset
                actions = 1 if self._box else gym_spaces.flat_space(self.action_space).states
                visits = Visits(space, actions, self.bins)
            rows = self._rows[first : self._steps]
            visits.add(rows["observation"], np.zeros(len(rows)) if self._box else rows["action"])
            self._visits, self._counted = visits, self._steps
        return visits

    def history(self, seed: int | None = None, is_training: bool = True) -> History:
        """The episodes that have ended."""
        return History.of(self.transitions, seed, is_training)

    def film(self, *, fps: float | None = None, show_step: bool = True) -> Gif:
        """The latest episode that began with `video` set, thinned evenly to at most 200 frames."""
        reel = self._reel if self._reel and self._reel.steps else self._earlier_reel
        if not reel:
            raise UserError("no step has been filmed; pass video=True, and play an episode")
        note = outcome(self.transitions[reel.first :][: reel.steps])
        return Gif(list(reel.frames.values()), note, fps, list(reel.frames) if show_step else None)


class _Reel:
    """An episode's frames, by step. When they become too many, every other one is dropped."""

    def __init__(self, env: gymnasium.Env[Any, Any], first: int) -> None:
        self.first, self.steps, self.every, self.ended = first, 0, 1, False
        self.frames = {0: pixels(env.render())}

    def add(self, env: gymnasium.Env[Any, Any], ended: bool) -> None:
        self.steps, self.ended = self.steps + 1, ended
        if len(self.frames) == MOST_FRAMES:
            self.every *= 2
            self.frames = {t: frame for t, frame in self.frames.items() if t % self.every == 0}
        if ended or self.steps % self.every == 0:
            self.frames[self.steps] = pixels(env.render())
