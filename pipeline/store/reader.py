"""Results for notebooks: lazy, read-only, and checked before they are read."""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.store import checksums, files
from pipeline.store import manifest as manifests
from pipeline.store.cells import Gathered
from pipeline.store.layout import STANDING, Layout

EAGER_BYTES = 2**27


class UnknownName(UserError, KeyError):
    __str__ = UserError.__str__


class Store(Mapping[str, "LearnerStore"]):
    """An experiment's folder as its manifest described it when opened, by learner.

    The files that a manifest lists never change, so this stays valid while snakemake runs.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        manifest = manifests.read(Layout(self.path))
        if manifest is None:
            raise UserError(_not_an_experiment(Path(path).expanduser()))
        self.manifest = manifest
        self.name: str = manifest["name"]
        self.config: dict[str, Any] = manifest["config"]
        self.runs: int = self.config["runs"]
        self.steps = np.array(manifest["checkpoints"])
        self.objectives = list(manifest["objectives"])
        self._learners = {label: self.learner(label) for label in manifest["learners"]}
        self._stamps: dict[str, Any] = {}

    def learner(self, label: str) -> "LearnerStore":
        return LearnerStore(self, label)

    def __getitem__(self, label: str) -> Any:
        if label not in self._learners:
            raise UnknownName(f"no learner {label!r}. {choices(label, self)}")
        return self._learners[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._learners)

    def __len__(self) -> int:
        return len(self._learners)

    def open(self, name: str) -> np.ndarray:
        """One of the listed files. It is checked on first use, and again if it has changed."""
        path = self.path / name
        stamp = files.stamp(path)
        if stamp is None or self._stamps.get(name) != stamp:
            files.verify(path)
            self._stamps[name] = stamp
        return _mapped(path)

    @property
    def online(self) -> bool:
        return not self.manifest["experience"]

    def experience(self, run: int) -> np.ndarray:
        """The run's transitions: a structured array (steps,), mapped from its file."""
        if self.online:
            raise UserError("online learners share no experience; see study[label].experience()")
        return self._finished(self.manifest["experience"][run], "generate")

    def notes(self, run: int) -> np.ndarray | None:
        """What the source of experience recorded of its own work, if it keeps notes."""
        notes = self.manifest["notes"]
        return self._finished(notes[run], "generate") if notes else None

    def _finished(self, name: str | None, stage: str) -> np.ndarray:
        if name is None:
            raise UserError(f"this is not computed yet; run `snakemake {stage}`")
        return self.open(name)


def _mapped(path: Path) -> np.ndarray:
    """The file mapped into memory, as a plain array that does not lead back to a `np.memmap`.

    joblib sends a view of a memmap as its file and offset, and gets a transposed one wrong.
    """
    array = np.load(path, mmap_mode="r")
    return np.frombuffer(array.reshape(-1).view(np.uint8).data, array.dtype).reshape(array.shape)


def _not_an_experiment(path: Path) -> str:
    """Names those that lie in it, beside it or around it."""
    problem = "has no readable manifest.json" if path.exists() else "does not exist"
    for folder in (path, *path.parents[:2]):
        found = {manifest.parent for manifest in folder.glob("*/manifest.json")} - {path}
        if found:
            return f"{path} {problem}; open one of {', '.join(sorted(map(str, found)))}"
    return f"{path} {problem}; run snakemake first"


class LearnerStore:
    def __init__(self, store: Store, label: str) -> None:
        self.store, self.label, self.steps = store, label, store.steps
        self.entry: dict[str, Any] = store.manifest["learners"][label]
        self.raced: bool = self.entry["raced"]
        self._gathered: dict[tuple[str, str], Any] = {}

    @functools.cached_property
    def settings(self) -> np.ndarray:
        """Structured (settings,), with a field for each parameter; NaN where it does not apply."""
        table = self.store.open(self.entry["settings"])
        names = [name for name in table.dtype.names or () if not name.startswith(STANDING)]
        settings = np.empty(len(table), [(name, table.dtype[name]) for name in names])
        for name in names:
            settings[name] = table[name]
        settings.flags.writeable = False
        return settings

    def standing(self, objective: str, field: str) -> np.ndarray:
        """After a race: each setting's "rank", or its "scores" on the selection runs."""
        return self.store.open(self.entry["settings"])[f"{STANDING}{objective}.{field}"]

    @functools.cached_property
    def cells(self) -> np.ndarray:
        return self.store.open(self.entry["cells"])

    def _spread(self, values: Any, otherwise: Any) -> np.ndarray:
        dense = np.full((len(self.settings), self.store.runs), otherwise)
        dense[self.cells["setting"], self.cells["run"]] = values
        dense.flags.writeable = False
        return dense

    @functools.cached_property
    def ran(self) -> np.ndarray:
        """(settings, runs): whether the cell was computed."""
        return self._spread(True, False)

    @functools.cached_property
    def diverged_at(self) -> np.ndarray:
        """(settings, runs): the first step that left a value not finite, or -1."""
        return self._spread(self.cells["diverged_at"], -1)

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        return self._spread(np.arange(len(self.cells)), -1)

    def stored_policy(self, setting: int, run: int) -> np.void | None:
        """The cell's row in its policy shard, or None if its weights are not on disk."""
        number = self._numbers[setting, run]
        shard, row = self.cells["weights"][number].tolist() if number >= 0 else (-1, 0)
        return self.store.open(self.entry["policies"][shard])[row] if shard >= 0 else None

    def weights_checksum(self, setting: int, run: int) -> int:
        """Of the weights that the cell had when it was computed, or 0 if that is not known."""
        if (policy := self.stored_policy(setting, run)) is not None:
            return checksums.of(policy["weights"], self.steps, policy["diverged_at"])
        if (number := self._numbers[setting, run]) < 0:
            return 0
        shard, row = self.cells[self.store.objectives[0]][number].tolist()
        return int(checksums.stored(self._evaluation(shard), row)) if shard >= 0 else 0

    def returns(self, objective: str) -> np.ndarray:
        """(settings, runs, checkpoints, episodes), NaN from a divergence on.

        After a race it is also NaN for what was not evaluated, and a large one is read only as
        it is indexed.
        """
        return self._evaluated(objective, "returns")

    def diagnostic(self, objective: str, name: str) -> np.ndarray:
        """(settings, runs, checkpoints), for a name in `diagnostics(objective)`."""
        if name not in self.diagnostics(objective):
            raise UnknownName(
                f"no diagnostic {name!r}. {choices(name, self.diagnostics(objective))}"
            )
        return self._evaluated(objective, name)

    def diagnostics(self, objective: str) -> list[str]:
        return list(self._objective(objective)["diagnostics"])

    def _objective(self, name: str) -> dict[str, Any]:
        if name not in self.store.objectives:
            raise UnknownName(f"no objective {name!r}. {choices(name, self.store.objectives)}")
        return dict(self.store.manifest["objectives"][name])

    def _evaluated(self, objective: str, field: str) -> Any:
        samples = self._objective(objective)["samples"]
        table = self.store._finished(self.entry["performance"], "evaluate")
        if not self.raced:
            return table[objective if field == "returns" else f"{objective}.{field}"]
        if (objective, field) not in self._gathered:
            shape = (*self.ran.shape, len(self.steps), *[samples] * (field == "returns"))
            gathered: Any = Gathered(
                self.cells, shape, objective, field, self._evaluation, self.steps,
                self.store.manifest["light"],
            )  # fmt: skip
            if 8 * math.prod(shape[:3]) * samples <= EAGER_BYTES:
                gathered = gathered[:]
                gathered.flags.writeable = False
            self._gathered[objective, field] = gathered
        return self._gathered[objective, field]

    def _evaluation(self, number: int) -> np.ndarray:
        return self.store.open(self.entry["evaluations"][number])
