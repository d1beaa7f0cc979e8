"""What an optimizer provides."""

import copy
from typing import Any

from pipeline.component import Component
from pipeline.features.base import Features
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.parameters import Parameters
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights
from pipeline.learners.block import Block


class Optimizer(Component):
    """Turns a gradient into a change of an actor's weights, or of a network's. Write `step`."""

    package = "pipeline.learners.optimizers"
    nested = True

    def setup(self, block: Block, features: Features, outputs: int) -> None:
        """Allocate, for weights from `block.weights(features, outputs)`."""

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: FeatureVector) -> None:
        """Move w up a gradient that is gradient[k] x for output k. It may overwrite `gradient`."""
        raise NotImplementedError

    def over(self, block: Block, parameters: Parameters) -> "Ascent":
        """In a learner's `setup`: this optimizer, set up for a network's parameters."""
        return Ascent(copy.copy(self), block, parameters)


class Ascent(Struct):
    """An optimizer of a network. To it, the gradient is the features of a single output."""

    def __init__(self, optimizer: Optimizer, block: Block, parameters: Any) -> None:
        self.optimizer, self.parameters, self.factor = optimizer, parameters, Rows(1, 1)
        optimizer.setup(block, parameters, 1)

    def ascend(self, alpha: float, gradient: Any) -> None:
        """Take a step of size alpha up the gradient."""
        self.factor[0] = 1.0
        self.optimizer.step(self.parameters, alpha, self.factor, gradient)
