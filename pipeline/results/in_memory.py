"""One learner's cells, learned and evaluated without files."""

import dataclasses
import functools
import shutil
import tempfile
import uuid
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash

from pipeline.core import tracebacks
from pipeline.core.libraries import is_users
from pipeline.core.workers import Failure
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.transitions import joined
from pipeline.experiments.base import Experiment
from pipeline.features.base import Features
from pipeline.grid.costs import experience_bytes
from pipeline.kernels.compiled import interpreted
from pipeline.learners.base import ELSEWHERE, Learned
from pipeline.learners.observer import Observer
from pipeline.objectives.base import Objective
from pipeline.policies.family import Family
from pipeline.results.at_call import AtCall
from pipeline.results.scoring import Scorecard, batches
from pipeline.results.trained import Trained
from pipeline.results.warnings import coverage, logs
from pipeline.store.layout import records, trimmed

if TYPE_CHECKING:
    from pipeline.results.films import Gif

HELD_BYTES = 2**28
"""The most memory for the experience of runs that learn side by side."""


class _Block(NamedTuple):
    variant: int
    rows: range
    """Its rows in the variant's values."""
    learned: Learned
    transitions: np.ndarray | None


class Runs(Trained):
    """The finished runs of one learner, indexed as stored results are.

    `settings` has a row for each setting, and `steps` the step of each checkpoint. `interrupted`
    says whether Ctrl-C stopped the training. Whatever is computed later, such as `returns`, uses
    the code and the values of the call to `pipeline.run`. `failures` has the error of each
    (setting, run) in which an agent failed; the returns of such a cell are NaN.
    """

    _at_call: AtCall

    def __init__(self, experiment: Experiment, label: str, debug: bool = False) -> None:
        self._experiment, self.label, self.grid = experiment, label, experiment.grids[label]
        self.settings, self.steps = records(self.grid.columns()), experiment.checkpoints
        self.interrupted, self.debug = True, debug
        self.failures: dict[tuple[int, int], str] = {}
        self.held: Sequence[object] = []
        """Keeps alive the tables and environments that the experiment has names for."""
        # Episodes are many, so they stay compiled unless the user's own code has a part in them.
        played = [
            type(experiment.source.environment),
            *Source.classes_of(experiment.config["experience"]),
        ]
        played += [c for v in self.grid.variants for c in v.classes if issubclass(c, Features)]
        self._interprets = debug and any(map(is_users, played))
        self._finished: list[list[_Block]] = []
        self._latest: dict[int, np.ndarray] = {}
        self._evaluated: dict[str, np.ndarray] = {}
        experiment.cells_folder = Path(tempfile.gettempdir(), f"offtrace-{uuid.uuid4().hex}")
        weakref.finalize(self, shutil.rmtree, experiment.cells_folder, ignore_errors=True)
        self._warnings: list[str] = []
        self._doubts: dict[str, list[str]] = {}
        """Warnings about the estimates of each objective that has been evaluated."""
        self._logged: dict[int, tuple[np.ndarray | None, str]] = {}
        """While training from a log: the start of each of the first runs, and every run's checksum."""

    @property
    def has_weights(self) -> bool:
        return self.grid.stores_weights

    @property
    def compiles(self) -> bool:
        """Whether training runs compiled. An agent is plain Python already, so `debug` leaves it so."""
        return not (self._interprets if self.grid.own_process else self.debug)

    @property
    def experiment(self) -> Experiment:
        return self._experiment

    @experiment.setter
    def experiment(self, resized: Experiment) -> None:
        self._experiment, self.steps = resized, resized.checkpoints

    def __len__(self) -> int:
        """How many runs have finished."""
        return len(self._finished)

    def __repr__(self) -> str:
        sizes = f"{len(self.settings)} settings x {len(self)} runs x {len(self.steps)} checkpoints"
        return f"<Runs: {sizes}>"

    def train(self, observer: Observer, record: bool = False) -> Iterator[int]:
        """Yields the number of cells done, as it grows."""
        experiment, variants, done = self.experiment, self.grid.variants, 0
        together = max(
            v.learner.profile(v.recipe, v.count, experiment.source, self.steps).runs
            for v in variants
        )
        held = 0 if experiment.source.online else experience_bytes(experiment)
        together = min(together, max(HELD_BYTES // max(held, 1), 1))
        recorded: dict[int, np.ndarray] = {}
        if record:
            observer = dataclasses.replace(observer, record=recorded.__setitem__)
        for first in range(0, experiment.runs, together):
            runs = range(first, min(first + together, experiment.runs))
            blocks: dict[int, list[_Block]] = {run: [] for run in runs}
            for number, variant in enumerate(variants):
                training = experiment.training(variant, variant.values, runs, self.generated)
                rows = dict.fromkeys(runs, range(0))
                for learned in experiment.train(
                    variant, dataclasses.replace(training, observer=observer)
                ):
                    run, count = learned.run, len(learned.weights)
                    rows[run] = range(rows[run].stop, rows[run].stop + count)
                    blocks[run].append(_Block(number, rows[run], learned, recorded.pop(run, None)))
                    if variant is variants[-1] and rows[run].stop == variant.count:
                        self._finished.append(blocks[run])
                    yield (done := done + count)

    def add_run(self, cells: Mapping[int, Learned | Failure]) -> None:
        """Take the next run from the processes that trained it, with an outcome for each setting."""
        run, blocks = len(self), []
        for setting, outcome in sorted(cells.items()):
            if isinstance(outcome, Failure):
                self.failures[setting, run] = outcome.reason
                outcome = Learned(run, np.empty((1, len(self.steps), 0)), np.array([-1]), {})
            variant, row = self.grid.locate(setting)
            blocks.append(_Block(variant, range(row, row + 1), outcome, None))
        self._finished.append(sorted(blocks, key=lambda block: (block.variant, block.rows.start)))

    def warnings(self) -> list[str]:
        """What is doubtful in a log, an agent's cells or the estimates so far, as a report says it."""
        remarks = (
            f"{self.grid.variants[block.variant].learner.name}: {line}"
            for blocks in self._finished
            for block in blocks
            for line in block.learned.remarks.splitlines()
            if ELSEWHERE not in line  # here no other learner stands beside it
        )
        doubts = (sentence for own in self._doubts.values() for sentence in own)
        return [*self._warnings, *dict.fromkeys(remarks), *doubts]

    def finish(self, at_call: AtCall) -> None:
        """Hold all later computing to this state. A file cannot be held, so it is used at once."""
        self._at_call, experiment = at_call, self.experiment
        if self._logged:
            starts = [start for start, _ in self._logged.values() if start is not None]
            checksums = [checksum for _, checksum in self._logged.values()]
            space = experiment.source.environment.space
            self._warnings = list(logs.of_rows(experiment.config, space, starts, checksums))
            self._logged.clear()
        if at_call.needs_files and not self.interrupted:
            with at_call.restored(self.grid.variants):
                self._evaluated = {name: self._evaluate(name) for name in experiment.objectives}

    def generated(self, run: int) -> np.ndarray:
        """A run's stored experience, for training on it."""
        if run not in self._latest:
            source, seed = self.experiment.new_source(), self.experiment.seed
            with interpreted(self._interprets):
                rows = joined(source.rows(seed, run, self.experiment.steps))
            if source.recorded and self.interrupted:  # which it is until the training has ended
                start = logs.start_of(rows).copy() if run < logs.MOST_RUNS else None
                self._logged[run] = start, xxhash.xxh3_64_hexdigest(rows.view(np.uint8).data)
            kept = len(self._latest) * rows.nbytes < HELD_BYTES and len(self._latest) < 16
            self._latest = (self._latest if kept else {}) | {run: rows}
        return self._latest[run]

    def _generated_again(self, run: int) -> np.ndarray:
        if run in self._latest:
            return self._latest[run]
        with self._at_call.restored():
            self._at_call.check_log(run)
            return self.generated(run)

    def _cell(self, setting: int, run: int) -> tuple[_Block, int]:
        for word, number, count in ("setting", setting, self.grid.count), ("run", run, len(self)):
            if not -count <= number < count:
                raise IndexError(f"there is no {word} {number}; the number of them is {count}")
        variant, row = self.grid.locate(setting)
        block = next(b for b in self._finished[run] if b.variant == variant and row in b.rows)
        return block, row - block.rows.start

    def _checkpoints(self, setting: int, run: int) -> np.ndarray:
        block, lane = self._cell(setting, run)
        return block.learned.weights[lane]

    def _statistics(self, setting: int, run: int) -> np.ndarray | None:
        block, lane = self._cell(setting, run)
        return None if block.learned.statistics is None else block.learned.statistics[lane]

    def _learn(self, setting: int, run: int, observer: Observer | None = None) -> Learned:
        block, lane = self._cell(setting, run)
        experiment, variant = self.experiment, self.grid.variants[block.variant]
        values, runs = variant.values[[block.rows[lane]]], [block.learned.run]
        with self._at_call.restored([variant]), interpreted(self.debug):
            training = experiment.training(variant, values, runs, self._generated_again)
            learned = next(
                experiment.train(variant, dataclasses.replace(training, observer=observer))
            )
        if not np.array_equal(learned.weights[0], block.learned.weights[lane], equal_nan=True):
            raise UserError(
                "this cell gave other weights when it was learned again, so its code or data have "
                "changed; call pipeline.run again"
            )
        return learned

    def family(self, setting: int = 0, run: int = 0) -> Family:
        variant = self.grid.variants[self.grid.locate(setting)[0]]
        return self._at_call.family(variant, run % self.experiment.runs)

    @functools.wraps(Trained.play)
    def play(self, *arguments: Any, **options: Any) -> np.ndarray:
        with self._at_call.restored():
            return super().play(*arguments, **options)

    @functools.wraps(Trained.film)
    def film(self, *arguments: Any, **options: Any) -> "Gif":
        with self._at_call.restored():
            return super().film(*arguments, **options)

    @property
    def diverged_at(self) -> np.ndarray:
        """(settings, runs): the first step that left a value not finite, or -1."""
        steps = np.zeros((len(self.settings), len(self)), np.int64)
        for run, blocks in enumerate(self._finished):
            for variant, rows, learned, _ in blocks:
                steps[self.grid.positions[variant][rows], run] = learned.diverged_at
        return steps

    def series(self, setting: int = 0, run: int = 0) -> dict[str, np.ndarray]:
        """Curves of the training itself, such as `episode_reward` and `episode_length` online."""
        block, lane = self._cell(setting, run)
        return {name: trimmed(series[lane]) for name, series in block.learned.series.items()}

    def folder(self, setting: int = 0, run: int = 0) -> Path:
        """An agent's `self.folder`, if it used one. It is temporary, and goes when this object does."""
        block, lane = self._cell(setting, run)
        variant = self.grid.variants[block.variant]
        return self.experiment.folder(variant, variant.values[block.rows[lane]], block.learned.run)

    def experience(self, setting: int = 0, run: int = 0) -> np.ndarray:
        """The transitions that the cell learned from."""
        block, _ = self._cell(setting, run)
        if not self.experiment.source.online:
            return self._generated_again(block.learned.run)
        self._require_weights()
        if block.transitions is None:
            raise UserError("online transitions are kept only with pipeline.run(..., record=True)")
        return block.transitions

    @tracebacks.pointing()
    def returns(self, objective: str | None = None) -> np.ndarray:
        """Evaluate under an objective of `evaluation`: (settings, runs, checkpoints, episodes)."""
        experiment = self.experiment
        name = objective or next(iter(experiment.objectives), "fqe")
        if name not in experiment.objectives:
            Objective.named(name)
            raise UserError(f"pass evaluation={{'objectives': [{name!r}]}} to pipeline.run first")
        if name in self._evaluated:
            return self._evaluated[name].copy()
        with self._at_call.restored(self.grid.variants):
            found = self._evaluate(name)
        for sentence in self._doubts.get(name, ()):
            warnings.warn(sentence, stacklevel=3)  # past the decorator
        return found

    def _evaluate(self, name: str) -> np.ndarray:
        experiment, rows = self.experiment, self._generated_again
        samples = experiment.scorers[name].samples
        out = np.full((len(self.settings), len(self), len(self.steps), samples), np.nan)
        estimated = experiment.scorers[name].needs_held_out
        diagnostics = {
            key: np.full(out.shape[:3], np.nan)
            for key in experiment.scorers[name].diagnostics
            if estimated
        }
        for run, blocks in enumerate(self._finished):
            self._at_call.check_log(run, name)
            for number, variant in enumerate(self.grid.variants):
                with interpreted(self._interprets):
                    scorer = experiment.objectives_for(variant, run, rows)[name]
                settings = self.grid.positions[number]
                wanted = ~np.isin(settings, [one for one, own in self.failures if own == run])
                card = Scorecard(
                    experiment, variant, variant.values, wanted, scorer, experiment.full
                )
                own = (b.learned for b in blocks if b.variant == number and wanted[b.rows.start])
                for policies in batches(own, np.flatnonzero(wanted)):
                    with interpreted(self._interprets):
                        card.score(policies)
                out[settings[wanted], run] = card.rows["returns"]
                for key, values in diagnostics.items():
                    values[settings[wanted], run] = card.rows[key]
        if "test_run" in diagnostics:
            self._doubts[name] = coverage.of_settings(name, diagnostics, out[..., 0])
        return out
