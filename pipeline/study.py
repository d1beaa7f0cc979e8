"""What `pipeline.load` returns."""

import numpy as np

from pipeline.errors import UserError
from pipeline.stats.findings import Findings
from pipeline.store.reader import LearnerStore


class Study(Findings):
    """An experiment's results, by learner: `study["ace-direct"]`."""

    def __getitem__(self, label: str) -> "LearnerResults":
        return LearnerResults(self, super().__getitem__(label).label)

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {self.runs} runs; learners {', '.join(self)}>"


class LearnerResults(LearnerStore):
    def weights(self, setting: int, run: int) -> np.ndarray:
        """(checkpoints, actions, features). Weights that were not kept are learned again."""
        stored = self.stored_weights(setting, run)
        if stored is not None:
            return stored
        if not self.ran.any():
            raise UserError(f"{self.label} has learned nothing yet; run `snakemake learn`")
        from pipeline.stages.relearn import relearn

        return relearn(
            self.store, self.label, range(len(self.index))[setting], range(self.store.runs)[run]
        )

    def __repr__(self) -> str:
        settings, runs = self.ran.shape
        return (
            f"<{self.label!r}: {settings} settings x {runs} runs x {len(self.steps)} checkpoints>"
        )
