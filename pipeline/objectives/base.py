"""What an objective provides, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.component import Component
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.features.base import Features


@dataclass(frozen=True)
class Trial:
    """One run's policies, and the world that they are judged in."""

    environment: Environment
    source: Source
    features: Features
    policy_kind: str
    seed: int
    run: int
    experience: Callable[[], np.ndarray]
    """Opens the transitions that the run learned from."""


class Scores(NamedTuple):
    returns: np.ndarray
    """(policies, samples)"""
    cut_off: np.ndarray
    """(policies,): the share of episodes that had not terminated when they were stopped."""


class Objective(Component):
    package = "pipeline.objectives"

    @property
    def samples(self) -> int:
        """How many returns each policy gets."""
        return 1

    def setup(self, trial: Trial) -> None:
        """Refuse what cannot work (raise UserError). Planning calls this, so keep it quick."""
        self.trial = trial

    def evaluate(self, weights: np.ndarray, step: int) -> Scores:
        """Score finite weights (policies, actions, features) from the checkpoint at `step`.

        A policy's score must not depend on the other policies.
        """
        raise NotImplementedError
