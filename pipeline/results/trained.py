"""What can be done with a learner's checkpoints, whether they are stored or in memory."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.config.experiment import Experiment
    from pipeline.history import History
    from pipeline.policies.acting import Policy
    from pipeline.policies.family import Family
    from pipeline.results.films import Gif


class Trained:
    """Plays and films checkpoints. A subclass gives `label`, `experiment`, `weights`, `experience`."""

    label: str

    @property
    def experiment(self) -> "Experiment":
        raise NotImplementedError

    def weights(self, setting: int, run: int) -> np.ndarray:
        raise NotImplementedError

    def experience(self, setting: int, run: int) -> np.ndarray:
        raise NotImplementedError

    def family(self, setting: int = 0, run: int = 0) -> "Family":
        """What the cell's weights mean. Only if the family `acts` are they a policy."""
        experiment, grid = self.experiment, self.experiment.grids[self.label]
        family = grid.variants[grid.locate(setting)[0]].family(experiment.source.environment)
        return family.in_run(experiment.seed, run % experiment.runs)

    def policy(
        self,
        setting: int = 0,
        run: int = 0,
        checkpoint: int = -1,
        greedy: bool = False,
        seed: int | None = None,
    ) -> "Policy":
        """A checkpoint as a function from a Gymnasium observation to an action."""
        from pipeline.policies.acting import Policy

        family = self.family(setting, run)
        if not family.acts:
            raise UserError(f"the checkpoints of {self.label} are not policies, so they cannot act")
        weights = self.weights(setting, run)[checkpoint]
        return Policy(family, weights, self.experiment.source.environment, greedy, seed)

    def play(
        self,
        setting: int = 0,
        run: int = 0,
        checkpoint: int = -1,
        greedy: bool = False,
        episodes: int = 10,
        seed: int = 0,
        max_steps: int = 1000,
    ) -> np.ndarray:
        """The transitions of test episodes, in which nothing is learned."""
        from pipeline.playing import play_many

        policy = self.policy(setting, run, checkpoint, greedy)
        return play_many(policy.environment, policy, episodes, seed, max_steps)

    def history(self, setting: int = 0, run: int = 0) -> "History":
        """The training episodes."""
        from pipeline.history import History

        return History.of(self.experience(setting, run), self.experiment.seed)

    def test_history(self, setting: int = 0, run: int = 0, **options: Any) -> "History":
        """Test episodes, with the options of `play`. The seed defaults to the run's number."""
        from pipeline.history import History

        options = {"seed": run % self.experiment.runs} | options
        return History.of(self.play(setting, run, **options), options["seed"], is_training=False)

    def film(
        self,
        setting: int = 0,
        run: int = 0,
        checkpoint: int = -1,
        greedy: bool = False,
        seed: int = 0,
        max_steps: int = 1000,
        frames: int = 200,
    ) -> "Gif":
        """An episode of a checkpoint."""
        from pipeline.results.films import film

        policy = self.policy(setting, run, checkpoint, greedy)
        return film(policy.environment, policy, seed, max_steps, frames)
