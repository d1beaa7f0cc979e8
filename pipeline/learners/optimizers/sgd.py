"""Plain stochastic gradient ascent."""

from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.sparse import Binary
from pipeline.kernels.weights import Weights
from pipeline.learners.optimizers.base import Optimizer


class Sgd(Optimizer):
    """w += alpha g"""

    name = "sgd"

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: Binary) -> None:
        for k in range(w.outputs):
            gradient[k] *= alpha
        w.add_each(gradient, x)
