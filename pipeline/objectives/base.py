"""What an objective provides, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pipeline.component import ANY_ACTIONS, DISCRETE, Component, Spec
from pipeline.core import contracts
from pipeline.environments.base import Environment, frozen
from pipeline.experience.base import Source
from pipeline.policies.acting import Policy
from pipeline.policies.family import Family


@dataclass(frozen=True)
class Trial:
    """What an objective has to go on in one run.

    `family.probabilities(weights, observations)` gives a policy's probabilities (observations,
    actions), `environment` is the experiment's, and `source` is where its experience comes from.
    """

    source: Source
    family: Family
    seed: int
    run: int
    experience: Callable[[], np.ndarray]
    """Opens the transitions that the run learned from."""
    memo: dict[str, Any] = field(default_factory=dict)
    """Shared by the run's settings and learners, for what depends on none of them."""

    @property
    def environment(self) -> Environment:
        return self.source.environment


class Scores(NamedTuple):
    """What `evaluate` returns."""

    returns: np.ndarray
    """(policies, samples)"""
    diagnostics: dict[str, np.ndarray]
    """(policies,) for each of the objective's `diagnostics`."""


class Objective(Component):
    """A way to score checkpoints. Write `evaluate`, which is plain Python and may use `self.trial`."""

    package = "pipeline.objectives"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    diagnostics: ClassVar[tuple[str, ...]] = ()
    """What is stored beside each checkpoint's returns."""

    lower_is_better: ClassVar[bool] = False
    """True for an error or a cost. Its values are stored and shown as they are, not negated."""
    quantity: ClassVar[str | None] = None
    """The report's word for one value. By default "return", or "value" if lower is better."""
    timeless: ClassVar[bool] = False
    """True if scores are cheap and ignore `step`. One call then scores many checkpoints."""

    needs_held_out: ClassVar[bool] = False
    """Whether it scores from transitions that nothing learns from."""

    from_training: ClassVar[bool] = False
    """Whether its values are a curve that the learner records. If so, it has no `evaluate`."""

    __incidental__: ClassVar[tuple[str, ...]] = (
        "quantity",
        "seconds",
        "probability_seconds",
        "create",
    )

    @classmethod
    def create(cls, spec: Spec) -> Any:
        return Imported(spec) if spec.get("imported") is True else super().create(spec)

    @classmethod
    def classes_of(cls, spec: Spec) -> list[type[Component]]:
        return [Imported] if spec.get("imported") is True else super().classes_of(spec)

    @property
    def samples(self) -> int:
        """How many returns each policy gets."""
        return 1

    def identity(self, source: Source, run: int) -> Any:
        """What a run's scores depend on, beside the parameters, the seed, the code and the policy."""
        return None

    def setup(self, trial: Trial) -> None:
        """Refuse what cannot work (raise UserError). Planning calls this, so keep it quick."""
        self.trial = trial

    def seconds(self) -> float:
        """The rough cost of one policy. It shapes shards and jobs, never results."""
        return 1e-3

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        """Score finite, read-only weights (policies, ...) from the checkpoint at `step`.

        A race may ask for the first few `samples` only. A return must depend neither on that
        nor on the other policies.
        """
        raise NotImplementedError


class Imported(Objective):
    """The values in the files, as the program that wrote them scored its runs."""

    action_kinds = ANY_ACTIONS

    def __init__(self, spec: Spec) -> None:
        """In an experiment that has only curves from elsewhere, it can have any name."""
        vars(self).update(name=spec["name"], lower_is_better=spec["lower_is_better"])

    def seconds(self) -> float:
        return 1e-7


def score_weights(
    objective: Objective, weights: np.ndarray, step: int, samples: int,
    statistics: np.ndarray | None = None,
) -> Scores:  # fmt: skip
    """`evaluate`, with the environment frozen at the running `statistics` that these policies share."""
    weights = objective.trial.family.tempered(weights)
    weights.flags.writeable = False
    with frozen(objective.trial.environment, statistics):
        scores = objective.evaluate(weights, step, samples)
    if objective.needs_checks:
        contracts.check_scores(objective, scores, len(weights), samples)
    return scores


def score_policy(objective: Objective, policy: Policy, step: int, samples: int) -> Scores:
    """One policy's scores, on the draws that every learner's checkpoint at `step` meets.

    The family of the objective's trial must be `Unweighted`. The scores have one row.
    """
    return score_weights(objective, np.array([policy], object), step, samples, policy.statistics)
