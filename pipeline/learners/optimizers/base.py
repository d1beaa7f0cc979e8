"""What an optimizer provides."""

from pipeline.component import Component
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.sparse import Binary
from pipeline.kernels.weights import Weights
from pipeline.learners.block import Block


class Optimizer(Component):
    """Turns an actor's gradient into a change of its weights. Write `step`."""

    package = "pipeline.learners.optimizers"
    nested = True

    def setup(self, block: Block, features: Features, outputs: int) -> None:
        """Allocate, for weights from `block.weights(features, outputs)`."""

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: Binary) -> None:
        """Move w up a gradient that is gradient[k] x for output k. It may overwrite `gradient`."""
        raise NotImplementedError
