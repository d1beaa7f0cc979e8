"""One learner's stored arrays, indexed by setting and run."""

import functools
import math
from typing import Any

import numpy as np

from pipeline.errors import choices
from pipeline.store import checksums
from pipeline.store.cells import Gathered
from pipeline.store.layout import REMARKS, STANDING, optional
from pipeline.store.reader import Store, UnknownName

EAGER_BYTES = 2**27
"""A race's returns up to this size are read at once; larger ones as they are indexed."""


class LearnerStore:
    """Reads the tables and shards that the manifest lists for the learner `label`."""

    def __init__(self, store: Store, label: str) -> None:
        self.store, self.label, self.steps = store, label, store.steps
        self.entry: dict[str, Any] = store.manifest["learners"][label]
        self.raced: bool = self.entry["raced"]
        self.has_weights = self.entry.get("weights", True)
        """Whether it stores checkpoints, and not only their scores."""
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
    def evaluated_in_full(self) -> np.ndarray:
        """(settings, runs): false for the cells that a race evaluated lightly, or skipped."""
        return self._spread(self.cells["full"], False)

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

    def remarks(self, setting: int, run: int) -> list[str]:
        """What a learner without weights has said of how it scored the cell."""
        row = self.stored_policy(setting, run)
        return [] if row is None else str(optional(row, REMARKS) or "").splitlines()

    def weights_checksum(self, setting: int, run: int) -> int:
        """The checksum of the weights that the cell had when it was computed, or 0 if unknown."""
        if (policy := self.stored_policy(setting, run)) is not None:
            return checksums.of(policy["weights"], self.steps, policy["diverged_at"])
        if (number := self._numbers[setting, run]) < 0 or not self.store.objectives:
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
        return list(self.store.objective(objective)["diagnostics"])

    def _evaluated(self, objective: str, field: str) -> Any:
        samples = self.store.objective(objective)["samples"]
        table = self.store.finished(self.entry["performance"], "evaluate")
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
