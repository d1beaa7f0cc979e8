"""Adam (Kingma and Ba, 2015)."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from pipeline.component import Decay
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import flush
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights
from pipeline.learners.block import Block
from pipeline.learners.optimizers.base import Optimizer


class Adam(Optimizer):
    """The dense form: momentum also moves the weights of features that are not active.

    m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2
    w += alpha (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon)
    """

    name = "adam"
    slowness = 10.0

    beta1: Decay = 0.9
    beta2: Decay = 0.999
    epsilon: Annotated[float, Ge(1e-30)] = 1e-8

    def setup(self, block: Block, features: Features, outputs: int) -> None:
        self.moments, self.powers = block.moments(features, outputs, self.epsilon), np.ones(2)

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: FeatureVector) -> None:
        self.powers[0] = flush(self.powers[0] * self.beta1, 1e-100)
        self.powers[1] = flush(self.powers[1] * self.beta2, 1e-100)
        self.moments.update(self.beta1, self.beta2, gradient, x)
        self.moments.move(w, alpha / (1.0 - self.powers[0]), 1.0 / (1.0 - self.powers[1]))
