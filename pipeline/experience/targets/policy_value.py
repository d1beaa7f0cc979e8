"""The usual prediction: one policy's discounted return."""

from typing import Any

from pipeline.component import ANY_ACTIONS, Unit
from pipeline.environments.base import Environment
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.target import Target
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution


class PolicyValue(Target):
    """The value of one policy: its expected sum of rewards, discounted by `gamma`."""

    name = "policy_value"
    action_kinds = ANY_ACTIONS
    count = 1

    policy: Behaviour
    gamma: Unit

    def setup(self, environment: Environment) -> None:
        self.policy.setup(environment)

    def fill(self, k: int, observation: Observation, probabilities: Rows) -> None:
        self.policy.fill(observation, probabilities)

    def discount(
        self, k: int, observation: Observation, action: Any, next_observation: Observation
    ) -> float:
        return self.gamma

    def distribution_for(self, environment: Environment, width: int = 1) -> Distribution:
        return self.policy.distribution_for(environment, width)

    @property
    def always_discounts(self) -> bool:
        return self.gamma < 1
