"""The contract of a learner: it is given a `Training`, and yields curves and perhaps weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from pipeline.component import DISCRETE, Component, Parameter, Spec
from pipeline.core.opened_files import Reads
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.learners.observer import Observer
from pipeline.policies.acting import Policy
from pipeline.policies.family import Family

RESERVED = {
    "run", "setting", "ran", "diverged_at", "steps", "weights", "returns", "cut_off",
    "online_reward", "training_return", "running_statistics",
}  # fmt: skip
"""Fields of stored results, which no parameter can be called."""
ELSEWHERE = "scored elsewhere"
"""The words in a learner's remarks for scores that our own objectives did not give."""

Curves = Mapping[str, np.ndarray]
"""Each objective's values under its name, and its diagnostics under `<objective>.<diagnostic>`."""


@dataclass(frozen=True)
class Recipe:
    """A learner, with every parameter fixed but the real ones."""

    classes: dict[str, type[Component]]
    """The learner under "name", and each of its parts under its role."""
    fixed: Spec
    names: list[str]
    """The real parameters."""
    target: Spec | None = None
    """For a learner that predicts, the experiment's `predict`."""
    imported: Spec | None = None
    """For curves from elsewhere: how their files are read, their `label`, and their `digest`."""
    single: bool = False
    """Whether it learns in single precision."""

    def describe(self, values: np.ndarray) -> str:
        """One setting in words, from the values of its real parameters."""
        given = self.fixed | dict(zip(self.names, values.tolist(), strict=True))
        listed = ", ".join(f"{key}={given[key]}" for key in sorted(given.keys() - {"name"}))
        return f"{self.fixed['name']} with {listed}" if listed else self.fixed["name"]


class Scorer(Protocol):
    """Scores policies in one run, for a learner that stores no weights to score later."""

    environment: Environment
    """Where the policies are tested. It is not the one that they learn in."""
    samples: dict[str, int]
    """The experiment's objectives, each with the number of returns that a checkpoint has."""
    from_policies: list[str]
    """Those among them that are no curve of the training itself."""

    def score(self, objective: str, policy: Policy, step: int) -> Curves:
        """The returns (samples,) and the diagnostics (), on the test draws of the checkpoint."""


@dataclass(frozen=True)
class Training:
    """The cells that one call of `Learner.train` learns: each setting of `values` in each run."""

    recipe: Recipe
    values: np.ndarray
    """(settings, real parameters)"""
    runs: Sequence[int]
    environment: Environment
    seed: int
    checkpoints: np.ndarray
    episodes: int | None
    """Online, a run stops after this many, and later checkpoints repeat its last weights."""
    experience: Callable[[int], np.ndarray] | None
    """Opens a run's transitions. None where the learner acts for itself."""
    new_source: Callable[[], Source]
    """Makes the source of the experience, on an environment of its own."""
    observer: Observer | None = None
    swept: int = 1
    """How many settings the whole grid has of this recipe."""
    scorer: Callable[[int], Scorer] | None = None
    """Makes a run's `Scorer`."""
    folder: Callable[[np.ndarray, int], Path] | None = None
    """Names the folder of a cell, from its row of `values` and its run."""
    on_read: Callable[[Reads], None] | None = None
    """Where results are stored, an agent tells this which files a cell has read: see `read_by_agent`."""


def most_steps(steps: int, episodes: int | None, environment: Environment) -> int:
    """How long a run can last. With `episodes`, it may have to end well before `steps`."""
    return min(steps, (episodes or steps) * environment.horizon)


class Learned(NamedTuple):
    """What a learner yields: one run of the next few settings."""

    run: int
    weights: np.ndarray
    """(settings, checkpoints, *the family's shape), NaN from a divergence on.

    The last axis is empty unless the learner `stores_weights`.
    """
    diverged_at: np.ndarray
    series: dict[str, np.ndarray]
    """A value for each episode or epoch: (settings, length), and NaN where one is shorter."""
    curves: Curves = {}
    """The scores that are known already: (settings, checkpoints), or with a last axis of samples.

    An online learner has those of its training. One that stores no weights has every objective's.
    """
    statistics: np.ndarray | None = None
    """(settings, checkpoints, numbers): the running statistics of observations, where there are any."""
    remarks: str = ""
    """What a reader should know about how these cells were scored, with a sentence on each line."""


class Profile(NamedTuple):
    """A rough cost. It shapes shards and jobs, never results."""

    seconds: float
    """The time that one setting takes in one run."""
    memory: int
    """Bytes that `train` holds at a time."""
    settings: int = 1
    """How many are computed side by side."""
    runs: int = 1
    resources: Mapping[str, int] = {}
    """What a cell in a process of its own asks Snakemake for."""


class Learner(Component):
    """Turns experience into curves, and perhaps weights. The class attributes say what it can do.

    A compiled rule derives from `StepLearner`, and a learner in plain Python from `Agent`.
    """

    package = "pipeline.learners"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    has_precision: ClassVar[bool] = False
    """Whether the experiment's `precision` applies to it."""
    needs_behaviour_probability: ClassVar[bool] = False
    predicts: ClassVar[bool] = False
    """Whether it learns the values of the experiment's `predict` policy, and no policy."""
    stores_weights: ClassVar[bool] = True
    """Whether its checkpoints are stored and scored later. If not, `train` yields all its scores."""
    own_process: ClassVar[bool] = False
    """Whether its cells are learned one at a time in worker processes, where each may fail alone."""

    __incidental__: ClassVar[tuple[str, ...]] = (
        "check",
        "profile",
        "dependencies",
        "libraries",
        "swept_parameters",
    )

    @classmethod
    def dependencies(cls) -> list[str]:
        """What its results depend on beside its code: versions of libraries, or digests of files."""
        return []

    @classmethod
    def swept_parameters(cls, sweep: Mapping[str, list[Any]]) -> dict[str, Parameter]:
        """The parameters that its settings have, in a checked sweep."""
        return cls.parameters()

    @classmethod
    def libraries(cls) -> list[str]:
        """The installed packages whose versions the results should record, beside our own."""
        return []

    @classmethod
    def draws(cls, recipe: Recipe) -> bool:
        """Whether learning from stored experience uses the seed."""
        return True

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        """Refuse what cannot work (raise UserError). Planning calls this, so keep it quick."""

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Family:
        raise NotImplementedError

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        raise NotImplementedError

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        """Run by run, and within a run in the order of the settings."""
        raise NotImplementedError
