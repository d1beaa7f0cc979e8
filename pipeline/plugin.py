"""What a plugin imports: the base class of each kind of component, and the tools to write one.

Annotate a parameter with a plain type, or with `Unit` (0 to 1), `Decay` (0 to below 1), `Positive`,
`NonNegative` or `Count` (a whole number from 1). The maths functions work on floats and on lanes.
"""

from pipeline.component import ANY_ACTIONS, CONTINUOUS, Count, Decay, NonNegative, Positive, Unit
from pipeline.environments.base import Environment
from pipeline.environments.finite import FiniteMdp
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.distances.base import Distance
from pipeline.experience.target import Target
from pipeline.features.base import Features
from pipeline.kernels.compiled import compiled
from pipeline.kernels.maths import (
    clip,
    cos,
    exp,
    floor,
    log,
    maximum,
    minimum,
    sin,
    sqrt,
    tanh,
    where,
)
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.parts import Actor, Critic, Emphasis, Interest
from pipeline.learners.agent import Agent
from pipeline.learners.network_learner import NetworkLearner
from pipeline.learners.neural.nets.base import Net, Sizes
from pipeline.learners.optimizers.adam import Adam
from pipeline.learners.optimizers.base import Optimizer
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.learners.stepwise import StepLearner
from pipeline.objectives.base import Objective, Scores
from pipeline.objectives.rollouts import Rollouts
from pipeline.policies.gaussian import Deviation, LinearGaussianFamily
from pipeline.policies.linear import Greedy, Softmax
from pipeline.spaces import Space

__all__ = [
    "ANY_ACTIONS", "Actor", "Adam", "Agent", "Behaviour", "CONTINUOUS", "Count", "Critic", "Decay",
    "Deviation", "Distance", "Emphasis", "Environment", "Features", "FiniteMdp", "Greedy",
    "Interest", "LinearGaussianFamily", "Net", "NetworkLearner", "NonNegative", "Objective",
    "Optimizer", "Positive", "Rollouts", "Schedule", "Scores", "Sizes", "Softmax", "Space",
    "StepLearner", "Target", "Unit", "UserError", "clip", "clock", "compiled", "cos", "exp", "floor", "log",
    "maximum", "metric", "minimum", "sin", "sqrt", "tanh", "where",
]  # fmt: skip
