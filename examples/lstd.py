"""Recursive off-policy LSTD(lambda) (Boyan, 2002; Xu, He and Hu, 2002), as a critic."""

from pipeline.plugin import Critic, Positive, Unit


class Lstd(Critic):
    """w solves (ridge I + sum of z d^T) w = sum of z r, where d = x - g' x'.

    z = rho (g lambda z + x)
    P, the inverse of that matrix, follows it by Sherman and Morrison's formula:
    w += delta P z / (1 + d.P z);  P -= P z d^T P / (1 + d.P z)
    """

    name = "lstd"

    lambda_: Unit = 0.0
    ridge: Positive = 1.0

    def setup(self, block, features, policy):
        self.w, self.z = block.weights(features), block.trace(features)
        self.inverse = block.matrix(features, diagonal=1 / self.ridge)
        self.pz, self.dp = block.weights(features), block.weights(features)

    def update(self, step, followon):
        delta = step.reward + step.next_g * self.w.dot(step.next_x) - self.w.dot(step.x)
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho, step.x)

        self.pz.clear()
        self.dp.clear()
        self.inverse.multiply(1.0, self.z, self.pz)
        self.inverse.multiply_transposed(1.0, step.x, self.dp)
        self.inverse.multiply_transposed(-step.next_g, step.next_x, self.dp)

        gain = 1.0 / (1.0 + self.pz.dot(step.x) - step.next_g * self.pz.dot(step.next_x))
        self.w.add_weights(gain * delta, self.pz)
        self.inverse.add_outer(-gain, self.pz, self.dp)
        return delta
