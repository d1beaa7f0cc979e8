"""What the policy-gradient actors share: an entropy bonus, and the step up their gradient."""

import numpy as np

from pipeline.component import NonNegative
from pipeline.features.base import Features
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import log, where
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.parts import Actor
from pipeline.learners.block import Block
from pipeline.learners.optimizers.base import Optimizer
from pipeline.learners.optimizers.sgd import Sgd
from pipeline.policies.linear import LinearPolicy


class NoBonus(Struct):
    def add(self, gradient: Rows, policy: LinearPolicy, emphasis: Lanes) -> None:
        pass


class EntropyBonus(NoBonus):
    """gradient[k] -= M entropy_bonus pi[k] (ln pi[k] + H), where H = -pi . ln pi"""

    def __init__(self, bonus: Lanes, block: Block) -> None:
        self.bonus, self.logs = bonus, block.values(block.actions)

    def add(self, gradient: Rows, policy: LinearPolicy, emphasis: Lanes) -> None:
        entropy = 0.0
        for k in range(policy.actions):
            self.logs[k] = log(policy.pi[k])
            entropy -= policy.pi[k] * self.logs[k]
        metric("entropy", entropy)
        for k in range(policy.actions):
            loss = emphasis * self.bonus * policy.pi[k] * (self.logs[k] + entropy)
            gradient[k] -= where(self.bonus > 0.0, loss, 0.0)


class GradientActor(Actor):
    """`update` sets `gradient[k]` to `gain()` times the gradient in output k, and calls `ascend`."""

    alpha_actor: NonNegative
    entropy_bonus: NonNegative = 0.0
    optimizer: Optimizer | None = None

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.alpha = policy.features.per_feature(self.alpha_actor)
        self.gradient = block.values(policy.weights.outputs)
        self.bonus = self.entropy(block) if np.any(self.entropy_bonus) else NoBonus()
        self.stepper = self.optimizer or Sgd()
        self.stepper.setup(block, policy.features, policy.weights.outputs)
        self.plain = Constant(type(self.stepper) is Sgd)

    def entropy(self, block: Block) -> NoBonus:
        """What adds the bonus to the gradient."""
        return EntropyBonus(self.entropy_bonus, block)

    def gain(self) -> Lanes:
        """A plain step takes alpha into the gradient, which spares a multiplication for each action."""
        return self.alpha if self.plain else 1.0

    def ascend(self, policy: LinearPolicy, emphasis: Lanes) -> None:
        self.bonus.add(self.gradient, policy, self.gain() * emphasis)
        self.stepper.step(
            policy.weights, 1.0 if self.plain else self.alpha, self.gradient, policy.x
        )
