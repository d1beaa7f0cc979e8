"""Moving averages of a sparse gradient and of its square, as RMSProp and Adam keep them."""

from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import fma, sqrt, watch
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.trace import Trace
from pipeline.kernels.weights import ShrinkingWeights, Weights


class Moments(Struct):
    """m and v for weights of one shape. Every entry decays at every step, but lazily.

    m is a trace in units of `epsilon`, so what it drops as negligible would have moved a weight by
    less than 2e-16 of the step size. A step then costs as much as the rows with recent gradients.
    """

    def __init__(
        self, size: int, outputs: int, active: int, nan_flag: Rows, epsilon: float
    ) -> None:
        self.m, self.epsilon = Trace(size, outputs, active, nan_flag), epsilon
        self.v = ShrinkingWeights(Weights(size, outputs, nan_flag))

    def update(self, beta1: float, beta2: float, gradient: Rows, x: FeatureVector) -> None:
        """With g[k] = gradient[k] x:  m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2"""
        m, v = self.m, self.v.unscaled
        m.decay(beta1)
        self.v.shrink(beta2)
        share = (1.0 - beta2) / self.v.scale[0]
        for k in range(v.outputs):
            m.add((1.0 - beta1) / self.epsilon * gradient[k], x, k)
            for entry in range(x.active):
                feature, g = x.indices[entry], gradient[k] * x.value(entry)
                v.set(feature, fma(share * g, g, v.get(feature, k)), k)

    def move(self, w: Weights, step: Lanes, correction: float) -> None:
        """w += step m / (sqrt(correction v) + epsilon)"""
        m, v, brief, nan_flag = self.m, self.v.unscaled, self.m.is_brief(), 0.0
        w.check_trace(m)
        step, scale = step * self.epsilon * m.scale[0], correction * self.v.scale[0]
        for position in range(m.length(brief)):
            row, mean = m.entry(position, brief)
            w.rows[row] = fma(step, mean / (sqrt(scale * v.rows[row]) + self.epsilon), w.rows[row])
            nan_flag = watch(nan_flag, w.rows[row])
        w.nan_flag[0] = watch(w.nan_flag[0], nan_flag)
