"""A new environment: `plugins: [examples/river.py]`, then `environment: {name: river, current: 0.02}`."""

from pipeline.plugin import Environment, NonNegative, Space, clip


class River(Environment):
    """Swim up a choppy river. Actions: drift, swim."""

    name = "river"
    actions = 2
    space = Space(low=(0.0,), high=(1.0,), names=("position",))
    branch_free = True  # `step` has no `if`, so evaluation can run episodes side by side

    current: NonNegative = 0.02  # an annotation makes a parameter

    def start(self, rng):
        return (rng.uniform(0.0, 0.1),)

    def noise(self, rng):
        return (0.01 * rng.standard_normal(),)

    def step(self, state, action, noise):
        position = clip(state[0] + 0.06 * action - self.current + noise[0], 0.0, 1.0)
        return (position,), -1.0, position >= 1.0
