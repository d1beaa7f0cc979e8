"""One run's transitions as examples to imitate, split by episode."""

from fractions import Fraction

import numpy as np

from pipeline.experience import continuity
from pipeline.experience.expert import PROBABILITIES
from pipeline.learners.observer import Event

SPLITS = ("training", "validation", "test")


def assigned(episodes: int, validation: float, test: float) -> np.ndarray:
    """Each episode's place in `SPLITS`. Held-out ones are evenly spaced, and never the first."""
    # As fractions, a tenth is exactly every tenth episode.
    v, t = (Fraction(float(share)).limit_denominator(10_000) for share in (validation, test))
    places = np.zeros(episodes, np.int64)
    for place, share in ((2, t), (1, v / (1 - t))):
        free = np.flatnonzero(places == 0)
        due = np.arange(len(free) + 1) * share.numerator // share.denominator
        places[free[np.diff(due) > 0]] = place
    return places


class Split:
    """The rows of some episodes, numbered from 0 as if no others lay between them."""

    def __init__(self, starts: np.ndarray, stops: np.ndarray) -> None:
        self.starts, self.stops = starts, stops
        self.ahead = np.r_[0, np.cumsum(stops - starts)]
        self.count = int(self.ahead[-1])

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        episodes = np.searchsorted(self.ahead, numbers, "right") - 1
        return self.starts[episodes] + numbers - self.ahead[episodes]

    def before(self, steps: np.ndarray) -> np.ndarray:
        """How many of its rows are among the run's first `steps`, for a split that holds row 0."""
        episodes = np.searchsorted(self.starts, steps) - 1
        return (
            self.ahead[episodes] + np.minimum(steps, self.stops[episodes]) - self.starts[episodes]
        )

    def spread(self, most: int) -> np.ndarray:
        """All of its rows, or `most` evenly spaced ones."""
        count = min(self.count, most)
        return self.rows(np.arange(count) * self.count // max(count, 1))


class Demonstrations:
    """`targets` and the `shares` for validation and testing are cloning's parameters."""

    def __init__(
        self, rows: np.ndarray, actions: int, targets: str, shares: tuple[float, float]
    ) -> None:
        self.rows, self.actions, self.continuous = rows, actions, rows["action"].ndim > 1
        self.expert = PROBABILITIES in (rows.dtype.names or ())
        self.soft = self.expert and targets != "actions"
        self.starts = starts = continuity.firsts(rows)
        stops = np.r_[starts[1:], len(rows)]
        places = assigned(len(starts), *shares)
        self.splits = {
            name: Split(starts[places == place], stops[places == place])
            for place, name in enumerate(SPLITS)
        }

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The observations before the actions, and the distributions or continuous actions to fit."""
        if self.soft:
            targets = self.rows[PROBABILITIES][rows]
        elif self.continuous:
            targets = self.rows["action"][rows]
        else:
            targets = self.rows["action"][rows][..., None] == np.arange(self.actions)
        return self.rows["observation"][rows].astype(np.float32), targets.astype(np.float32)

    def closeness(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """How near a net's greedy action is at each row. If continuous, this is a squared distance.

        Otherwise, whether the expert might take it; without an expert, whether it was taken.
        """
        if self.continuous:
            return np.square(outputs[:, : self.actions] - self.rows["action"][rows]).sum(axis=1)
        actions = outputs.argmax(axis=1)
        if self.expert:
            return self.rows[PROBABILITIES][rows, actions] > 0
        return self.rows["action"][rows] == actions

    def batches(
        self, steps: np.ndarray, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of `steps`, a batch drawn from the training rows that came before it."""
        training = self.splits["training"]
        numbers = rng.random((len(steps), size)) * training.before(steps)[:, None]
        return self.examples(training.rows(numbers.astype(np.int64)))

    def event(self, run: int, step: int, weights: np.ndarray) -> Event:
        """The run after `step` rows, for an observer."""
        if step == 0:
            return Event(run, 0, 0, 0.0, 0, None, weights)
        last, episode = self.rows[step - 1], int(np.searchsorted(self.starts, step)) - 1
        rewards = self.rows["reward"][self.starts[episode] : step]
        ended = episode + int(continuity.ends(last))
        return Event(run, step, ended, float(rewards.sum()), len(rewards), last, weights)
