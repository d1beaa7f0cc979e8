"""Training in memory, without Snakemake. It gives the bits that the pipeline would store."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.grid import checking
from pipeline.grid.checking import ConfigError
from pipeline.grid.config import check_experiment
from pipeline.grid.experiment import Experiment
from pipeline.grid.sections import SEED
from pipeline.learners.base import Learned
from pipeline.learners.observer import Event, Observer
from pipeline.policies.acting import Policy
from pipeline.stages.scoring import Policies, Scorecard
from pipeline.store.layout import records, trimmed

Listener = Callable[[Event], object] | None
LABEL = "learner"


def run(
    environment: Any,
    learner: dict[str, Any],
    *,
    experience: Any = "online",
    seed: int = 0,
    on_step: Listener = None,
    on_episode: Listener = None,
    on_checkpoint: Listener = None,
    record: bool = False,
    progress: bool = True,
    **keys: Any,
) -> "Runs":
    """Train a learner. Everything is written as in a config; `keys` are the experiment's others.

    Each of the `runs` has its own random streams. Ctrl-C returns the runs that have finished.
    With `record`, online runs keep their transitions.
    """
    from tqdm.auto import tqdm

    section = {"environment": environment, "experience": experience, "learners": {LABEL: learner}}
    recorded = isinstance(experience, dict) and "files" in experience
    try:
        seed = checking.value(SEED, seed, ("seed",))
        section = _plain(({} if recorded else {"runs": 1}) | section | keys)
        runs = Runs(check_experiment("notebook", seed, section, {}), LABEL)
    except ConfigError as error:
        place = ".".join(str(key) for key in error.path[2:] or error.path if key != "learners")
        raise UserError(f"{place}: {error}".removeprefix("experiments.notebook: ")) from None
    if len(runs.settings) > 1 and (on_step or on_episode or on_checkpoint):
        raise UserError(f"callbacks follow one setting, and this learner has {len(runs.settings)}")

    per_run = len(runs.settings) * len(runs.steps)
    with tqdm(
        total=runs.experiment.runs * per_run, unit=" checkpoints", disable=not progress
    ) as bar:

        def reached(event: Event) -> None:
            bar.update()
            if on_checkpoint:
                on_checkpoint(event)

        try:
            for done in runs.train(Observer(on_step, on_episode, reached), record):
                bar.update(done * len(runs.steps) - bar.n)
        except KeyboardInterrupt:
            runs.interrupted = True
    return runs


def _plain(value: Any) -> Any:
    """Arrays, tuples and ranges as the lists that a config would hold."""
    if isinstance(value, dict):
        return {key: item if key == "kwargs" else _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


class Runs:
    """The finished runs of one learner, indexed as stored results are."""

    def __init__(self, experiment: Experiment, label: str) -> None:
        self.experiment, self.grid = experiment, experiment.grids[label]
        self.settings, self.steps = records(self.grid.columns()), experiment.checkpoints
        self.interrupted = False
        self._cells: list[dict[int, tuple[Learned, int]]] = []
        self._recorded: dict[tuple[int, int], np.ndarray] = {}
        self._generated = functools.lru_cache(maxsize=1)(self._generate)

    def __len__(self) -> int:
        """How many runs have finished."""
        return len(self._cells)

    def __repr__(self) -> str:
        return f"<Runs: {len(self.settings)} settings x {len(self)} runs x {len(self.steps)} checkpoints>"

    def train(self, observer: Observer, record: bool = False) -> Iterator[int]:
        """Yields the number of cells done, as it grows."""
        experiment, variants, done = self.experiment, self.grid.variants, 0
        together = max(
            variant.learner.profile(
                variant.recipe, variant.count, experiment.source, self.steps
            ).runs
            for variant in variants
        )
        transitions: list[np.ndarray] = []
        if record:
            observer = dataclasses.replace(
                observer, record=lambda _, rows: transitions.append(rows)
            )
        for first in range(0, experiment.runs, together):
            runs = range(first, min(first + together, experiment.runs))
            cells: dict[int, dict[int, tuple[Learned, int]]] = {run: {} for run in runs}
            for variant, positions in zip(variants, self.grid.positions, strict=True):
                training = experiment.training(variant, variant.values, runs, self._generated)
                waiting = {run: iter(positions.tolist()) for run in runs}
                for block in variant.learner.train(
                    dataclasses.replace(training, observer=observer)
                ):
                    for lane in range(len(block.weights)):
                        setting = next(waiting[block.run])
                        cells[block.run][setting] = block, lane
                        if transitions:
                            self._recorded[setting, block.run] = transitions.pop()
                    done += len(block.weights)
                    if len(cells[block.run]) == len(self.settings):
                        self._cells.append(cells[block.run])
                    yield done

    def _generate(self, run: int) -> np.ndarray:
        experiment = self.experiment
        rows = np.concatenate(
            list(experiment.new_source().rows(experiment.seed, run, experiment.steps))
        )
        rows.flags.writeable = False
        return rows

    def _cell(self, setting: int, run: int) -> tuple[Learned, int]:
        return self._cells[run][range(len(self.settings))[setting]]

    def weights(self, setting: int = 0, run: int = 0) -> np.ndarray:
        """(checkpoints, actions, features)"""
        block, lane = self._cell(setting, run)
        return block.weights[lane]

    @property
    def diverged_at(self) -> np.ndarray:
        """(settings, runs): the first step that left a value not finite, or -1."""
        cells = (self._cell(*cell) for cell in np.ndindex(len(self.settings), len(self)))
        found = [block.diverged_at[lane] for block, lane in cells]
        return np.array(found, np.int64).reshape(len(self.settings), len(self))

    def series(self, setting: int = 0, run: int = 0) -> dict[str, np.ndarray]:
        """Curves of the training itself, such as `episode_reward` and `episode_length` online."""
        block, lane = self._cell(setting, run)
        return {name: trimmed(series[lane]) for name, series in block.series.items()}

    def experience(self, setting: int = 0, run: int = 0) -> np.ndarray:
        """The transitions that the cell learned from."""
        if not self.experiment.source.online:
            return self._generated(range(len(self))[run])
        cell = range(len(self.settings))[setting], range(len(self))[run]
        if cell not in self._recorded:
            raise UserError("online transitions are kept only with pipeline.run(..., record=True)")
        return self._recorded[cell]

    def policy(
        self,
        setting: int = 0,
        run: int = 0,
        checkpoint: int = -1,
        greedy: bool = False,
        seed: int | None = None,
    ) -> Policy:
        """A checkpoint as a function from a Gymnasium observation to an action."""
        environment = self.experiment.new_source().environment
        family = self.grid.variants[self.grid.locate(setting)[0]].family(environment)
        return Policy(family, self.weights(setting, run)[checkpoint], environment, greedy, seed)

    def returns(self, objective: str | None = None) -> np.ndarray:
        """Evaluate under one of the objectives in `evaluation`: (settings, runs, checkpoints, episodes)."""
        experiment = self.experiment
        objective = objective or next(iter(experiment.objectives))
        if objective not in experiment.objectives:
            raise UserError(
                f"pass evaluation={{'objectives': [{objective!r}]}} to pipeline.run first"
            )
        out = np.zeros(
            (len(self.settings), len(self), len(self.steps), experiment.scorers[objective].samples)
        )
        diverged_at = self.diverged_at
        for run in range(len(self)):
            for variant, positions in zip(self.grid.variants, self.grid.positions, strict=True):
                scorer = experiment.objectives_for(variant, run, self._generated)[objective]
                everyone = np.arange(variant.count)
                card = Scorecard(
                    experiment, variant, variant.values, everyone >= 0, scorer, experiment.full
                )
                weights = np.stack([self.weights(setting, run) for setting in positions])
                card.score(Policies(everyone, weights, diverged_at[positions, run], everyone))
                out[positions, run] = card.rows["returns"]
        return out
