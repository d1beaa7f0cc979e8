"""Results for notebooks: lazy, read-only, and checked before they are read."""

import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout

INDEX_FIELDS = ("ran", "diverged_at", "shard", "row")


class UnknownName(UserError, KeyError):
    __str__ = UserError.__str__


class Store(Mapping[str, "LearnerStore"]):
    """An experiment's folder as its manifest described it when opened, by learner.

    The files that a manifest lists never change, so this stays valid while snakemake runs.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        manifest = manifests.read(Layout(self.path))
        if manifest is None:
            inside = sorted(str(found.parent) for found in Path(path).glob("*/manifest.json"))
            hint = f"open one of {', '.join(inside)}" if inside else "run snakemake first"
            raise UserError(f"{path} has no readable manifest.json; {hint}")
        self.manifest = manifest
        self.name: str = manifest["name"]
        self.config: dict[str, Any] = manifest["config"]
        self.runs: int = self.config["runs"]
        self.steps = np.array(manifest["checkpoints"])
        self.objectives = [spec["name"] for spec in self.config["evaluation"]["objectives"]]
        self._stamps: dict[str, Any] = {}

    def __getitem__(self, label: str) -> "LearnerStore":
        if label not in self.manifest["learners"]:
            raise UnknownName(f"no learner {label!r}. {choices(label, self)}")
        return LearnerStore(self, label)

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest["learners"])

    def __len__(self) -> int:
        return len(self.manifest["learners"])

    def open(self, name: str) -> np.ndarray:
        """One of the listed files. It is checked on first use, and again if it has changed."""
        path = self.path / name
        stamp = files.stamp(path)
        if stamp is None or self._stamps.get(name) != stamp:
            files.verify(path)
            self._stamps[name] = stamp
        return np.load(path, mmap_mode="r")

    def experience(self, run: int) -> np.ndarray:
        """The run's transitions: a structured memmap (steps,)."""
        name = self.manifest["experience"][run]
        if name is None:
            raise UserError(f"run {run} has no stored experience")
        return self.open(name)


class LearnerStore:
    def __init__(self, store: Store, label: str) -> None:
        self.store, self.label = store, label
        self.entry: dict[str, Any] = store.manifest["learners"][label]
        self.steps = store.steps

    @functools.cached_property
    def index(self) -> np.ndarray:
        return self.store.open(self.entry["index"])

    @functools.cached_property
    def settings(self) -> np.ndarray:
        """Structured (settings,), with a field for each parameter; NaN where it does not apply."""
        names = [name for name in self.index.dtype.names or () if name not in INDEX_FIELDS]
        settings = np.empty(len(self.index), [(name, self.index.dtype[name]) for name in names])
        for name in names:
            settings[name] = self.index[name]
        settings.flags.writeable = False
        return settings

    @property
    def ran(self) -> np.ndarray:
        """(settings, runs): whether the cell was computed."""
        return self.index["ran"]

    @property
    def diverged_at(self) -> np.ndarray:
        """(settings, runs): the first step that left a value not finite, or -1."""
        return self.index["diverged_at"]

    def stored_weights(self, setting: int, run: int) -> np.ndarray | None:
        shard = self.index["shard"][setting, run]
        if shard < 0:
            return None
        rows = self.store.open(self.entry["policies"][shard])
        return rows["weights"][self.index["row"][setting, run]]

    def returns(self, objective: str) -> np.ndarray:
        """(settings, runs, checkpoints, episodes), NaN from a divergence on."""
        return self._performance(objective)[objective]

    def cut_off(self, objective: str) -> np.ndarray:
        """(settings, runs, checkpoints): the share of episodes stopped before they terminated."""
        return self._performance(objective)[f"{objective}.cut_off"]

    def _performance(self, objective: str) -> np.ndarray:
        if objective not in self.store.objectives:
            raise UnknownName(
                f"no objective {objective!r}. {choices(objective, self.store.objectives)}"
            )
        if self.entry["performance"] is None:
            raise UserError(f"{self.label} is not evaluated yet; run `snakemake evaluate`")
        return self.store.open(self.entry["performance"])
