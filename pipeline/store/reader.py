"""Reads an experiment's folder lazily, and checks each file before its first use."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout


class UnknownName(UserError, KeyError):
    __str__ = UserError.__str__


class Store:
    """An experiment's folder as its manifest described it when opened.

    The files that a manifest lists never change, so this stays valid while snakemake runs.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        manifest = manifests.read(Layout(self.path))
        if manifest is None:
            raise UserError(_not_an_experiment(Path(path).expanduser()))
        self._describe(manifest)

    def _describe(self, manifest: manifests.Manifest) -> None:
        self.manifest = manifest
        self.name: str = manifest["name"]
        self.config: dict[str, Any] = manifest["config"]
        self.runs: int = self.config["runs"]
        self.steps = np.array(manifest["checkpoints"])
        self.objectives = list(manifest["objectives"])
        self._opened: dict[str, tuple[Any, dict[str, Any]]] = {}

    def objective(self, name: str) -> dict[str, Any]:
        """The manifest's description of an objective, with defaults for what 0.1.0 did not store."""
        if name not in self.objectives:
            raise UnknownName(f"no objective {name!r}. {choices(name, self.objectives)}")
        return {"lower_is_better": False, "quantity": None} | self.manifest["objectives"][name]

    def open(self, name: str) -> np.ndarray:
        """One of the listed files. It is checked on first use, and again if it has changed."""
        path = self.path / name
        stamp = files.stamp(path)
        if stamp is None or name not in self._opened or self._opened[name][0] != stamp:
            files.verify(path)
            array = np.load(path, mmap_mode="r")
            # Parsing the header takes most of the time, and a race's report opens shards often.
            header = {key: getattr(array, key) for key in ("dtype", "shape", "offset")}
            self._opened[name] = stamp, header
            return _plain(array)
        return _plain(np.memmap(str(path), mode="r", **self._opened[name][1]))

    @property
    def online(self) -> bool:
        return not self.manifest["experience"]

    def experience(self, run: int) -> np.ndarray:
        """The run's transitions: a structured array (steps,), mapped from its file."""
        if self.online:
            raise UserError("online learners share no experience; see study[label].experience()")
        return self.finished(self.manifest["experience"][run], "generate")

    def notes(self, run: int) -> np.ndarray | None:
        """What the source of experience recorded of its own work, if it keeps notes."""
        notes = self.manifest["notes"]
        return self.finished(notes[run], "generate") if notes else None

    def finished(self, name: str | None, stage: str) -> np.ndarray:
        """Open a file that the manifest lists as None until `stage` has made it."""
        if name is None:
            raise UserError(f"this is not computed yet; run `snakemake {stage}`")
        return self.open(name)


class MemoryStore(Store):
    """Results that lie in no folder. `arrays` stands for the files that the manifest lists."""

    def __init__(self, manifest: manifests.Manifest, arrays: dict[str, np.ndarray]) -> None:
        self.path, self._arrays = Path(os.devnull), arrays
        self._describe(manifest | {"report": None})
        for array in arrays.values():
            array.flags.writeable = False

    def open(self, name: str) -> np.ndarray:
        return self._arrays[name]


def _plain(array: np.ndarray) -> np.ndarray:
    """A mapped file, as a plain array that does not lead back to a `np.memmap`.

    joblib sends a view of a memmap as its file and offset, and gets a transposed one wrong.
    """
    return np.frombuffer(array.reshape(-1).view(np.uint8).data, array.dtype).reshape(array.shape)


def _not_an_experiment(path: Path) -> str:
    """The error for a wrong path. It names the experiments in it, beside it or above it."""
    problem = "has no readable manifest.json" if path.exists() else "does not exist"
    for folder in (path, *path.parents[:2]):
        listings = [*folder.glob("*/manifest.json"), *folder.glob("*/conditions.json")]
        found = {listing.parent for listing in listings} - {path}
        if found:
            return f"{path} {problem}; open one of {', '.join(sorted(map(str, found)))}"
    return f"{path} {problem}; run snakemake first"
