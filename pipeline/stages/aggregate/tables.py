"""A learner's tables: its settings, its cells, and its performance."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.grid.survey import Cells, State
from pipeline.stages import race
from pipeline.stages.runtime.context import Context
from pipeline.store import files
from pipeline.store.cells import Gathered, by_shard, cell_dtype
from pipeline.store.layout import STANDING, record_dtype, records

CHUNK_BYTES = 2**22
"""Small enough that each chunk reuses the memory of the last."""


class Tables:
    """Gathers where each of a learner's finished cells lies. `write` then stores the tables."""

    def __init__(self, context: Context, label: str, state: State) -> None:
        self.experiment, self.layout, self.label = context.experiment, context.layout, label
        self.grid = grid = self.experiment.grids[label]
        self.policies: dict[Path, int] = {}
        self.evaluations: dict[Path, int] = {}
        self.outcome, parts = None, [np.zeros(0, cell_dtype(self.experiment.objectives))]
        if not self.experiment.races(label):
            for variant, run, cells in context.survey.everything(label):
                state.add(cells)
                ran = ~cells.policies.missing | ~cells.unevaluated
                parts.append(self._rows(cells, grid.positions[variant], run, ran, full=True))
        elif outcome := race.stored_outcome(context, label):
            self.outcome = outcome
            for full, wanted in ((True, outcome.full), (False, outcome.light)):
                for variant, run, cells in context.survey.everything(label, light=not full):
                    positions = grid.positions[variant]
                    parts.append(self._rows(cells, positions, run, wanted[positions, run], full))
        cells_found = np.concatenate(parts)
        order = np.lexsort((cells_found["run"], cells_found["setting"]))
        self.cells = np.zeros(len(order), cells_found.dtype)  # zeroed padding, for repeatable files
        for name in cells_found.dtype.names or ():
            self.cells[name] = cells_found[name][order]

    def _rows(
        self, cells: Cells, positions: np.ndarray, run: int, ran: np.ndarray, full: bool
    ) -> np.ndarray:
        rows = np.zeros(np.count_nonzero(ran), cell_dtype(cells.returns))
        rows["setting"], rows["run"], rows["full"] = positions[ran], run, full
        for name, found in {"weights": cells.policies, **cells.returns}.items():
            known = self.policies if name == "weights" else self.evaluations
            numbers = np.full(len(found.paths) + 1, -1)
            for used in np.unique(found.shard[ran & ~found.missing]):
                numbers[used] = known.setdefault(found.paths[used], len(known))
            rows[name]["shard"], rows[name]["row"] = numbers[found.shard[ran]], found.row[ran]
        return rows

    def has_weights(self, settings: list[int]) -> bool:
        shards = self.cells["weights"]["shard"][np.isin(self.cells["setting"], settings)]
        return len(shards) == len(settings) * self.experiment.runs and bool((shards >= 0).all())

    def write(self, kept: list[int] | None, earlier: dict[str, Any]) -> dict[str, Any]:
        """Returns the learner's entry in the manifest. With `kept`, other weights are not listed.

        `earlier` is its last entry if no result has changed since, whose largest table then stays.
        """
        cells, policies, evaluations = self.cells, list(self.policies), list(self.evaluations)
        for path in evaluations:
            files.verify(path)
        unread = np.ones(len(cells), bool)
        results = list(self.experiment.objectives) or ["weights"]
        for name in (results[0], "weights"):
            paths = policies if name == "weights" else evaluations
            for number, members, rows in by_shard(cells[name]):
                if unread[members].any():
                    cells["diverged_at"][members] = np.load(paths[number], "r")["diverged_at"][rows]
                    unread[members] = False

        shard, kept = cells["weights"]["shard"], kept if self.grid.stores_weights else None
        listed = np.setdiff1d(shard if kept is None else shard[np.isin(cells["setting"], kept)], -1)
        shard[:] = np.where(np.isin(shard, listed), np.searchsorted(listed, shard), -1)

        performance, evaluated = (
            None,
            [cells[name]["shard"] >= 0 for name in results],
        )
        table = self.layout.root / (earlier.get("performance") or "")
        if not self.outcome and files.checksum(table) == files.promised_checksum(table):
            performance = earlier["performance"]
        elif (
            self.outcome
            or np.all(evaluated, axis=0).sum() == self.grid.count * self.experiment.runs
        ):
            rows = np.unique(cells["setting"][cells["full"]])
            performance = self._save("performance", len(rows), self._performance(rows, evaluations))
        return {
            "raced": self.outcome is not None,
            "weights": self.grid.stores_weights,
            "settings": self._save("settings", self.grid.count, self._settings()),
            "cells": self._save("cells", len(cells), iter([cells])),
            "performance": performance,
            "policies": [self.layout.relative(policies[number]) for number in listed],
            "evaluations": [self.layout.relative(path) for path in evaluations],
        }

    def _save(self, kind: str, count: int, chunks: Iterator[np.ndarray]) -> str:
        path = files.write_array(self.layout.tables, f"{self.label}-{kind}", count, chunks)
        return self.layout.relative(path)

    def _settings(self) -> Iterator[np.ndarray]:
        columns = self.grid.columns()
        for name, (ranking, scores) in self.outcome.standings.items() if self.outcome else ():
            columns[f"{STANDING}{name}.rank"] = np.argsort(ranking)
            columns[f"{STANDING}{name}.scores"] = scores
        yield records(columns)

    def _performance(self, settings: np.ndarray, evaluations: list[Path]) -> Iterator[np.ndarray]:
        steps, shape = self.experiment.checkpoints, (self.grid.count, self.experiment.runs)
        opened = functools.lru_cache(128)(lambda n: np.asarray(np.load(evaluations[n], "r")))
        cells, sources = self.cells[self.cells["full"]], {}
        for name, objective in self.experiment.scorers.items():
            for field in ("returns", *objective.diagnostics):
                whole = (*shape, len(steps), *[objective.samples] * (field == "returns"))
                sources[name if field == "returns" else f"{name}.{field}"] = Gathered(
                    cells, whole, name, field, opened, steps, None
                )
        ran, diverged_at = np.zeros(shape, bool), np.full(shape, -1)
        ran[cells["setting"], cells["run"]] = True
        diverged_at[cells["setting"], cells["run"]] = cells["diverged_at"]
        columns = self.grid.columns() | {"setting": np.arange(shape[0])}
        columns |= {
            "steps": np.broadcast_to(steps, (shape[0], len(steps))),
            "ran": ran,
            "diverged_at": diverged_at,
        }
        fields = {name: ("<f8", source.shape[1:]) for name, source in sources.items()}
        batch = max(CHUNK_BYTES // record_dtype(columns, **fields).itemsize, 1)
        for first in range(0, len(settings), batch):
            chosen = settings[first : first + batch]
            table = records({name: column[chosen] for name, column in columns.items()}, **fields)
            for name, source in sources.items():
                table[name] = source[chosen]
            yield table
