"""RMSProp (Tieleman and Hinton, 2012)."""

from typing import Annotated

from annotated_types import Ge

from pipeline.component import Decay
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights
from pipeline.learners.block import Block
from pipeline.learners.optimizers.base import Optimizer


class RmsProp(Optimizer):
    """v = decay v + (1 - decay) g^2;  w += alpha g / (sqrt(v) + epsilon)"""

    name = "rmsprop"
    slowness = 2.0

    decay: Decay = 0.99
    epsilon: Annotated[float, Ge(1e-30)] = 1e-8

    def setup(self, block: Block, features: Features, outputs: int) -> None:
        self.moments = block.moments(features, outputs, self.epsilon)

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: FeatureVector) -> None:
        self.moments.update(0.0, self.decay, gradient, x)
        self.moments.move(w, alpha, 1.0)
