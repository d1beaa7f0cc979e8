"""Plain stochastic gradient ascent."""

from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights
from pipeline.learners.optimizers.base import Optimizer


class Sgd(Optimizer):
    """w += alpha g"""

    name = "sgd"

    def step(self, w: Weights, alpha: Lanes, gradient: Rows, x: FeatureVector) -> None:
        for k in range(w.outputs):
            gradient[k] *= alpha
        w.add_each(gradient, x)
