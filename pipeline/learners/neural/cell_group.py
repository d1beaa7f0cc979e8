"""The cells that train side by side, and what is recorded of them."""

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from pipeline.core.streams import stream
from pipeline.learners.base import Learned, Training
from pipeline.learners.observer import Observer

if TYPE_CHECKING:
    from pipeline.learners.neural.programs.network import Network


class CellGroup:
    """A lane for each cell, padded to `width` lanes so that JAX compiles only one shape."""

    def __init__(
        self, training: Training, cells: list[tuple[int, np.ndarray]], width: int, actor: "Network"
    ) -> None:
        """Each of `cells` is a run's number and a setting's real-valued parameters."""
        self.training, self.width, self.actor, self.count = training, width, actor, len(cells)
        self.fixed, self.observer = training.recipe.fixed, training.observer or Observer()
        self.runs = [run for run, _ in cells]
        values = np.zeros((len(training.recipe.names), width), np.float32)
        with np.errstate(over="ignore"):
            values[:, : self.count] = np.transpose([setting for _, setting in cells])
        self.real = dict(zip(training.recipe.names, values, strict=True))

        self.weights = np.empty((self.count, len(training.checkpoints), actor.size), np.float32)
        self.diverged_at = np.full(self.count, -1)
        self.series: list[dict[str, np.ndarray]] = [{} for _ in cells]
        self.online_reward: np.ndarray | None = None
        self.recorded: dict[int, np.ndarray] = {}
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def initial(self, network: "Network", role: str) -> list[np.ndarray]:
        """Weights for every lane. A run's settings start alike, and spare lanes like the last."""
        own = [network.initial(stream(self.training.seed, run, role)) for run in self.runs]
        return own + own[-1:] * (self.width - self.count)

    def keep(self, checkpoint: int, weights: np.ndarray) -> None:
        """Store all lanes' weights as a checkpoint; NaN for those that have diverged."""
        self.weights[:, checkpoint] = weights[: self.count]
        self.weights[self.diverged_at >= 0, checkpoint] = np.nan
        if self.observer.on_progress:
            self.observer.on_progress(self.count)

    @contextlib.contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        began = time.process_time()
        yield
        self.seconds[activity] += time.process_time() - began

    def results(self) -> Iterator[Learned]:
        """One result for each cell, with an equal share of the group's CPU seconds."""
        shares = {f"seconds_{name}": [total / self.count] for name, total in self.seconds.items()}
        for lane, run in enumerate(self.runs):
            named = self.series[lane] | shares
            series = {name: np.array([curve], np.float64) for name, curve in named.items()}
            if self.observer.record and lane in self.recorded:
                self.observer.record(run, self.recorded.pop(lane))
            rates = None if self.online_reward is None else self.online_reward[[lane]]
            yield Learned(run, self.weights[[lane]], self.diverged_at[[lane]], series, rates)
