"""Where things lie in an experiment's folder, and the fields of each kind of file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1

# Prefixes of fields: a training curve in a policy shard, and a race's result in a table of settings.
SERIES, STANDING = "series.", "race."
TRAINING_CURVES = ("online_reward", "training_return")
"""Fields of an online learner's policy shards."""
REMARKS, FOLDER = "cell.remarks", "cell.folder"
"""Fields of text in an agent's policy shards. The folder's path starts at the results folder."""
STATISTICS = "running_statistics"
"""A field of policy shards, where wrappers keep running statistics of observations."""


class Layout:
    def __init__(self, root: str | Path, results: Path | None = None) -> None:
        """`results` is the folder above `root`, or for a condition the one above that."""
        self.root = Path(root)
        self.results = results or self.root.parent
        self.experience = self.root / "experience"
        self.notes = self.root / "notes"
        self.tables, self.cells = self.root / "tables", self.root / "cells"
        self.inputs, self.report = self.root / "inputs", self.root / "report"
        self.superseded = self.root / "superseded"
        self.manifest = self.root / "manifest.json"
        self.conditions = self.root / "conditions.json"
        self.performances = self.root / "performance"
        self.summary, self.page = self.report / "summary.csv", self.report / "index.html"
        self.all_experience = self.root / "experience.npy"
        self.overview = self.results / "index.html"

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def policies(self, learner: str) -> Path:
        return self.root / "policies" / learner

    def all_policies(self, learner: str) -> Path:
        return self.root / "policies" / f"{learner}.npy"

    def evaluations(self, learner: str) -> Path:
        return self.root / "evaluations" / learner

    def performance(self, learner: str) -> Path:
        return self.performances / f"{learner}.npy"

    def shard_folders(self) -> list[Path]:
        """Every folder of shards that exists, for present and past learners alike."""
        found = [
            self.experience,
            self.notes,
            *self.root.glob("policies/*"),
            *self.root.glob("evaluations/*"),
        ]
        return sorted(folder for folder in found if os.path.isdir(folder))


def distinct(folders: Iterable[Path]) -> list[Path]:
    """Each folder once, under its real name where a link to it is among them too."""
    found: dict[Path, Path] = {}
    for folder in sorted(folders, key=lambda folder: (folder.is_symlink(), folder)):
        found.setdefault(folder.resolve(), folder)
    return sorted(found.values())


def record_dtype(parameters: Mapping[str, np.ndarray], **fields: Any) -> np.dtype:
    """Parameter columns, then `fields`, each given as (type, shape)."""
    named = {name: (column.dtype, column.shape[1:]) for name, column in parameters.items()}
    return np.dtype([(name, *form) for name, form in (named | fields).items()], align=True)


def records(parameters: Mapping[str, np.ndarray], **fields: Any) -> np.ndarray:
    """One row per setting, with the parameters filled in and zeros in `fields`."""
    rows = np.zeros(len(parameters["name"]), record_dtype(parameters, **fields))
    for name, column in parameters.items():
        rows[name] = column
    return rows


def cell_records(
    parameters: Mapping[str, np.ndarray], run: int, steps: np.ndarray, **fields: Any
) -> np.ndarray:
    """Rows of a policy or evaluation shard."""
    rows = records(
        parameters, run=("<i8", ()), diverged_at=("<i8", ()), steps=("<i8", steps.shape), **fields
    )
    rows["run"], rows["steps"] = run, steps
    return rows


def trimmed(series: np.ndarray) -> np.ndarray:
    """A series without the NaN that pads it to the length of others."""
    return series[: np.flatnonzero(~np.isnan(series)).max(initial=-1) + 1]


def optional(rows: Any, field: str) -> np.ndarray | None:
    """A field that only some shards have."""
    return rows[field] if field in (rows.dtype.names or ()) else None
