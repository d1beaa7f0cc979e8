"""A new critic: `plugins: [examples/retrace.py]`, then `critic: retrace` in an ace learner."""

from pipeline.plugin import Critic, NonNegative, Positive, Unit, minimum


class Retrace(Critic):
    """TD(lambda) with clipped importance ratios.

    z = min(ceiling, rho) (g lambda z + x);  w += alpha_critic delta z
    """

    name = "retrace"

    alpha_critic: NonNegative  # an annotation makes a parameter, which a config can sweep
    lambda_: Unit = 0.0
    ceiling: Positive = 1.0

    def setup(self, block, features, policy):
        self.alpha = features.per_feature(self.alpha_critic)
        self.w, self.z = block.weights(features), block.trace(features, summed=False)

    def update(self, step, followon):
        delta = step.reward + step.next_g * self.w.dot(step.next_x) - self.w.dot(step.x)
        ratio = minimum(step.rho, self.ceiling)
        self.z.decay(ratio * step.g * self.lambda_)
        self.z.add(ratio, step.x)
        self.w.add_trace(self.alpha * delta, self.z)
        return delta
