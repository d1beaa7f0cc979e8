"""Tallies of the episodes that a learner plays, for linear and neural learners alike."""

from collections.abc import Sequence

import numpy as np

from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.learners.base import Training

SERIES = ("episode_reward", "episode_length")
EPISODES, REWARD, LENGTH, METRICS = range(4)
"""Rows of `Tally.sums`. A learner's own metrics follow from the last."""


class Tally(Struct):
    """`sums[row, lane]` holds the number of finished episodes, and the present episode's totals.

    The caller adds to them. The totals of the first `room` episodes of each of `cells` lanes can
    be recorded; later episodes are learned from all the same. The caller also adds each reward to
    `earned[0, lane]`, from which `rates` (cells, checkpoints) get the reward per step.
    """

    def __init__(
        self, training: Training, width: int, cells: int, room: int, metrics: Sequence[str] = ()
    ) -> None:
        self.names, self.limit = [*SERIES, *metrics], training.episodes or 2**62
        self.sums = Rows(METRICS + len(metrics), width)
        self.recorded = np.empty((cells, min(self.limit, room), len(self.names)))
        self.counts = np.zeros(cells, np.int64)
        self.earned, self.since = Rows(1, width), np.zeros(cells, np.int64)
        self.rates = np.full((cells, len(training.checkpoints)), np.nan)

    def record(self, lane: int) -> None:
        """Keep the totals of the episode that has just ended in this lane."""
        episode = self.counts[lane]
        if episode < self.recorded.shape[1]:
            for field in range(self.recorded.shape[2]):
                self.recorded[lane, episode, field] = self.sums[REWARD + field, lane]
            self.counts[lane] += 1

    def checkpoint(self, lane: int, checkpoint: int, done: int) -> None:
        """Keep the reward per step since the last one. One without steps repeats its neighbour's."""
        if done > self.since[lane]:
            self.rates[lane, checkpoint] = self.earned[0, lane] / (done - self.since[lane])
        elif checkpoint:
            self.rates[lane, checkpoint] = self.rates[lane, checkpoint - 1]
        if checkpoint == 1:
            self.rates[lane, 0] = self.rates[lane, 1]
        self.earned[0, lane], self.since[lane] = 0.0, done

    def so_far(self, lane: int) -> tuple[int, float, int]:
        """The finished episodes, and the present one's reward and length, as an `Event` has them."""
        episodes, reward, length = self.sums.array[:METRICS, lane].tolist()
        return int(episodes), reward, int(length)

    def series(self, lanes: slice) -> dict[str, np.ndarray]:
        """Each (lanes, episodes), padded with NaN. Metrics are averaged over an episode's steps."""
        counts = self.counts[lanes]
        happened = np.arange(counts.max())[:, None] < counts[:, None, None]
        totals = np.where(happened, self.recorded[lanes, : counts.max()], np.nan)
        totals[..., len(SERIES) :] /= totals[..., 1, None]
        return dict(zip(self.names, np.moveaxis(totals, -1, 0), strict=True))
