"""Several agents that share one reward, each choosing its own part of the action.

Their weights are stored as one policy over joint actions, whose preference is the sum of the
agents' own. Its softmax is the product of theirs, and its greedy action is each one's greedy part.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from pipeline.component import Spec
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.sparse import Real
from pipeline.learners.block import Block, Transition
from pipeline.spaces import Space


def views(environment: Environment, sees: str) -> tuple[list[Space], int]:
    """What each agent observes, and how far one's part of the observation lies from the last's."""
    agents, space = len(environment.action_parts), environment.space
    if agents < 2:
        raise UserError(
            f"`agents` needs an environment whose actions have a part for each agent "
            f"(MultiDiscrete or Tuple); {environment.name} has plain actions"
        )
    if sees == "all":
        return [space] * agents, 0
    if space.dimensions % agents:
        raise UserError(
            f"the {space.dimensions} dimensions of an observation cannot be shared equally between "
            f"{agents} agents; use `agents: all`"
        )
    stride = space.dimensions // agents
    return [space.part(slice(n * stride, (n + 1) * stride)) for n in range(agents)], stride


class TeamFeatures(Features):
    """The agents' features, end to end."""

    binary = False

    def __init__(self, environment: Environment, sees: str, spec: Spec) -> None:
        spaces, self.stride = views(environment, sees)
        self.members = tuple(Features.over(space, spec) for space in spaces)
        self.size = sum(member.size for member in self.members)
        self.active, self.cells = sum(member.active for member in self.members), 0
        self.seen, self.part = np.zeros(spaces[0].dimensions), self.members[0].vector()

    def in_run(self, seed: int, run: int) -> Self:
        for member in self.members:
            member.in_run(seed, run)
        return self

    def vector(self) -> Real:
        return Real(self.active, self.size)

    def encode(self, observation: Observation, x: Any) -> None:
        first, entry = 0, 0
        for n in range(len(self.members)):
            for d in range(len(self.seen)):
                self.seen[d] = observation[n * self.stride + d]
            self.members[n].encode(self.seen, self.part)
            for own in range(self.part.active):
                x.indices[entry] = first + self.part.indices[own]
                x.values[entry] = self.part.value(own)
                entry += 1
            first += self.members[n].size


def without_constants(part: Any) -> None:
    """Make its constants plain numbers, so that its type is the same whatever their values."""
    if isinstance(part, tuple):
        for member in part:
            without_constants(member)
    elif isinstance(part, Struct):
        for name, value in vars(part).items():
            if isinstance(value, Constant):
                setattr(part, name, int(value))
            without_constants(value)


class Team(Struct):
    """Stands in for one learner in the loops."""

    def __init__(
        self, environment: Environment, sees: str, block: Block, agent: Callable[..., Any]
    ) -> None:
        spaces, self.stride = views(environment, sees)
        sizes, self.dimensions = environment.action_parts, spaces[0].dimensions
        self.agents = tuple(
            agent(space, block.share(actions, space.dimensions))
            for space, actions in zip(spaces, sizes, strict=True)
        )
        if len(set(sizes)) > 1:  # compiled code can index a tuple of one type only
            without_constants(self.agents)
        self.looks_ahead = self.agents[0].looks_ahead
        self.parts = np.array(np.unravel_index(np.arange(block.actions), sizes))
        self.joint = block.rows(block.actions)
        self.own_probability = np.ones(self.parts.shape)

    def behave(self, observation: Observation) -> Rows:
        for n in range(len(self.agents)):
            probabilities = self.agents[n].behave(self.seen_by(observation, n))
            for action in range(self.parts.shape[1]):
                self.own_probability[n, action] = probabilities[self.parts[n, action]]
                self.joint[action] = self.own_probability[n, action] * (
                    self.joint[action] if n else 1.0
                )
        return self.joint

    def seen_by(self, observation: Observation, n: int) -> Observation:
        return observation[n * self.stride : n * self.stride + self.dimensions]

    def update(self, joint: Transition) -> None:
        for n in range(len(self.agents)):
            own = Transition(
                self.seen_by(joint.observation, n),
                self.parts[n, joint.action],
                self.own_probability[n, joint.action],
                joint.reward,
                self.seen_by(joint.next_observation, n),
                joint.terminated,
                joint.first,
                -1 if joint.next_action < 0 else self.parts[n, joint.next_action],
            )
            self.agents[n].update(own)

    def save(self, lane: int, out: np.ndarray) -> None:
        first = 0
        for n in range(len(self.agents)):
            weights = self.agents[n].weights
            for action in range(len(out)):
                for feature in range(weights.size):
                    row = feature * weights.stride + self.parts[n, action]
                    out[action, first + feature] = weights.rows[row, lane]
            first += weights.size
