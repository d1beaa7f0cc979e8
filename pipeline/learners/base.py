"""What every learner provides, and what it is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pipeline.component import DISCRETE, Component, Spec
from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.learners.observer import Observer
from pipeline.policies.family import Family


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

    def given_to(self, owner: type[Component], given: Spec) -> Spec:
        """The values for one of `classes`, less those that are meant for a user's part alone."""
        theirs = {key for one in self.classes.values() if is_users(one) for key in one.parameters()}
        withheld = () if is_users(owner) else theirs.intersection(owner.unshared)
        return {key: value for key, value in given.items() if key not in withheld}


@dataclass(frozen=True)
class Training:
    """Some runs of some settings."""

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
    observer: Observer | None = None
    swept: int = 1
    """How many settings the whole grid has of this recipe."""


def most_steps(steps: int, episodes: int | None, environment: Environment) -> int:
    """How long a run can last. With `episodes`, it may have to end well before `steps`."""
    return min(steps, (episodes or steps) * environment.horizon)


class Learned(NamedTuple):
    """One run of the next few settings."""

    run: int
    weights: np.ndarray
    """(settings, checkpoints, *the family's shape), NaN from a divergence on."""
    diverged_at: np.ndarray
    series: dict[str, np.ndarray]
    """Curves of the training itself, each (settings, length), and NaN where it is shorter."""
    online_reward: np.ndarray | None = None
    """(settings, checkpoints): the reward per step since the last one, where the learner acted."""
    statistics: np.ndarray | None = None
    """(settings, checkpoints, numbers): the running statistics of observations, where there are any."""


class Profile(NamedTuple):
    """A rough cost. It shapes shards and jobs, never results."""

    seconds: float
    """For one setting and run."""
    memory: int
    """Bytes that `train` holds at a time."""
    settings: int = 1
    """How many are computed side by side."""
    runs: int = 1


class Learner(Component):
    """Most learners update after each step: those derive from `StepLearner`."""

    package = "pipeline.learners"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    needs_behaviour_probability: ClassVar[bool] = False
    predicts: ClassVar[bool] = False
    """Whether it learns the values of the experiment's `predict` policy, and no policy."""

    __incidental__: ClassVar[tuple[str, ...]] = ("check", "profile", "outside_code")

    @classmethod
    def outside_code(cls) -> list[str]:
        """Versions of libraries that its weights depend on."""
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
