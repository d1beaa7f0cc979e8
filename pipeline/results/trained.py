"""What can be done with a learner's checkpoints, whether they are stored or in memory."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.core import tracebacks
from pipeline.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.experiments.base import Experiment
    from pipeline.history import History
    from pipeline.learners.base import Learned
    from pipeline.learners.observer import Observer
    from pipeline.policies.acting import Policy
    from pipeline.policies.family import Family
    from pipeline.results.films import Gif
    from pipeline.results.metrics import Consumer


class Trained:
    """Plays and films checkpoints, and looks inside a cell by learning it again."""

    label: str
    steps: np.ndarray

    @property
    def experiment(self) -> "Experiment":
        raise NotImplementedError

    @property
    def has_weights(self) -> bool:
        """Whether it has checkpoints to play and inspect. Agents and imported curves have none."""
        raise NotImplementedError

    def _require_weights(self) -> None:
        if not self.has_weights:
            raise UserError(
                f"only the scores of {self.label} are kept, and no weights or transitions. An agent "
                "can save its models in `self.folder`, which `folder(setting, run)` finds again"
            )

    def _checkpoints(self, setting: int, run: int) -> np.ndarray:
        raise NotImplementedError

    def _statistics(self, setting: int, run: int) -> np.ndarray | None:
        """The cell's running statistics (checkpoints, numbers), if any were stored."""
        raise NotImplementedError

    def _learn(self, setting: int, run: int, observer: "Observer | None" = None) -> "Learned":
        """Learn one cell again, and check that it gives the weights that it gave then."""
        raise NotImplementedError

    def experience(self, setting: int, run: int) -> np.ndarray:
        raise NotImplementedError

    def weights(self, setting: int = 0, run: int = 0, part: str | None = None) -> np.ndarray:
        """(checkpoints, actions, features), NaN from a divergence on.

        With `part`, such as "critic" or "critic.h", that part's (checkpoints, outputs, features).
        Those, like weights that were not kept, are learned again.
        """
        self._require_weights()
        if part is None:
            return self._checkpoints(setting, run)
        from pipeline.results.part_weights import PartReader

        reader = PartReader(part)
        learned = self._inspect(setting, run, reader.observer)
        return reader.array(self.steps, learned.diverged_at[0])

    def layers(
        self, setting: int = 0, run: int = 0, checkpoint: int = -1
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """A compiled network's layers, first to last: the weights (inputs, outputs), and the bias."""
        return self._network(setting).layers(self.weights(setting, run)[checkpoint])

    def input_scaling(
        self, setting: int = 0, run: int = 0, checkpoint: int = -1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shift and the scale by which the first of `layers` takes (observation - shift) scale."""
        return self._network(setting).input_scaling(self.weights(setting, run)[checkpoint])

    def _network(self, setting: int) -> Any:
        if not hasattr(family := self.family(setting), "layers"):
            raise UserError(f"{self.label} has no compiled network; `weights` gives what it stored")
        return family

    def metrics(
        self,
        setting: int = 0,
        run: int = 0,
        every: int = 1,
        start: int = 0,
        stop: int | None = None,
    ) -> "pd.DataFrame":
        """A row for each step: `step`, `reward`, and all that the rule names with `metric`.

        The cell is learned again. Rows are those of `experience(...)[start:stop]`, and end where
        the run diverged. With `every`, each is the mean of that many, up to its `step`.
        """
        from pipeline.results.metrics import Windows, even_edges

        windows = Windows(even_edges(self.most_steps, every, start, stop))
        self.measure(setting, run, windows)
        return windows.frame()

    def measure(self, setting: int, run: int, consume: "Consumer") -> None:
        """Stream a cell's metrics: `consume(earlier_steps, columns)` gets some thousand at a time."""
        from pipeline.learners.observer import Observer
        from pipeline.results.metrics import Table

        self._inspect(setting, run, Observer(on_metrics=Table(consume).add))

    @property
    def most_steps(self) -> int:
        """How long a run can last."""
        from pipeline.learners.base import most_steps

        experiment = self.experiment
        episodes, environment = experiment.config["episodes"], experiment.source.environment
        return most_steps(experiment.steps, episodes, environment)

    def is_stepwise(self, setting: int = 0) -> bool:
        """Whether the setting has metrics and parts, as a `StepLearner` does."""
        from pipeline.learners.stepwise import StepLearner

        grid = self.experiment.grids[self.label]
        return issubclass(grid.variants[grid.locate(setting)[0]].learner, StepLearner)

    @tracebacks.pointing()
    def _inspect(self, setting: int, run: int, observer: "Observer") -> "Learned":
        if not (self.has_weights and self.is_stepwise(setting)):
            raise UserError(
                f"{self.label} does not learn step by step, so it has no metrics or parts; "
                "`series` has what it recorded"
            )
        return self._learn(setting, run, observer)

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
        temperature: float = 1.0,
    ) -> "Policy":
        """A checkpoint as a function from a Gymnasium observation to an action.

        A softmax policy's preferences are divided by `temperature`.
        Where a wrapper keeps running statistics of observations, the policy takes raw observations,
        and applies the statistics that were stored with the checkpoint.
        """
        from pipeline.environments.base import statistics_size
        from pipeline.policies.family import Checkpoint

        self._require_weights()
        family = self.family(setting, run)
        if not family.acts:
            raise UserError(f"the checkpoints of {self.label} are not policies, so they cannot act")
        weights = self.weights(setting, run)[checkpoint]
        environment, statistics = self.experiment.source.environment, None
        if statistics_size(environment):
            if (stored := self._statistics(setting, run)) is not None:
                statistics = np.array(stored[checkpoint])
            else:
                warnings.warn(
                    f"{self.label} was stored without its running statistics, so this policy is "
                    "not the one that was learned; run snakemake to bring the results up to date",
                    stacklevel=2,
                )
        return Checkpoint(family, weights, environment, greedy, seed, statistics, temperature)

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
        *,
        fps: float | None = None,
        show_step: bool = True,
    ) -> "Gif":
        """An episode of a checkpoint. The last five arguments are those of `plots.film`."""
        from pipeline.results.films import film

        policy = self.policy(setting, run, checkpoint, greedy)
        return film(
            policy.environment, policy, seed, max_steps, frames, fps=fps, show_step=show_step
        )
