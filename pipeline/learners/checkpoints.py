"""Recording a block's weights at checkpoints, and the step at which each lane diverged."""

import numpy as np

from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import where
from pipeline.learners.base import Block, Learner


class Checkpoints(Struct):
    """Fills `weights` (settings, checkpoints, actions, features) and `diverged_at` (settings,)."""

    def __init__(
        self, block: Block, steps: np.ndarray, weights: np.ndarray, diverged_at: np.ndarray
    ) -> None:
        self.steps, self.weights, self.diverged_at = steps, weights, diverged_at
        self.alarm = block.alarm
        self.sound_steps = Rows(1, block.width)

    def count_step(self) -> None:
        self.sound_steps[0] += where(self.alarm[0] == 0.0, 1.0, 0.0)

    def record(self, checkpoint: int, learner: Learner) -> bool:
        """Returns whether any lane is still worth computing."""
        any_sound = False
        for lane in range(len(self.weights)):
            out = self.weights[lane, checkpoint]
            if self.alarm[0, lane] == 0.0:
                any_sound = True
                self.diverged_at[lane] = -1
                learner.save(lane, out)
            else:
                self.diverged_at[lane] = self.sound_steps[0, lane] + 1
                for action in range(out.shape[0]):
                    for feature in range(out.shape[1]):
                        out[action, feature] = np.nan
        return any_sound
