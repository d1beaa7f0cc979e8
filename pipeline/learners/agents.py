"""Several agents that share one reward, each choosing its own part of the action.

Compiled code can index only a tuple of one type. So neighbours that are alike form a tuple, which
is compiled once, and each such group passes every call on to the `next`.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.features.base import Observation
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.learners.block import Block, Transition
from pipeline.learners.members import Member


class Agents(Struct):
    """Stands in for one learner in the loops. It saves the weights of a `policies.joint` policy."""

    def __init__(self, members: Sequence[Member], learners: list[Any], block: Block) -> None:
        self.learners, self.joint = learners, block.rows(block.actions)
        self.looks_ahead = any(learner.looks_ahead for learner in learners)
        parts = np.unravel_index(np.arange(block.actions), [member.actions for member in members])
        agents, column = [], 0
        for member, learner, own in zip(members, learners, parts, strict=True):
            early = block.online and self.looks_ahead and not learner.looks_ahead
            agents.append((_Early if early else _Agent)(learner, member, own.copy(), column))
            column += learner.features.size
        kinds = [(id(m.recipe), m.actions, m.space.low, m.space.high) for m in members]
        self.first: Any = _Nobody()
        for _, alike in itertools.groupby(reversed(range(len(agents))), kinds.__getitem__):
            self.first = _Alike(tuple(agents[n] for n in sorted(alike)), self.first)

    def behave(self, observation: Observation) -> Rows:
        for action in range(len(self.joint)):
            self.joint[action] = 1.0
        self.first.behave(observation, self.joint)
        return self.joint

    def update(self, joint: Transition) -> None:
        self.first.update(joint)

    def save(self, lane: int, out: np.ndarray) -> None:
        self.first.save(lane, out)


class _Nobody(Struct):
    """Comes after the last agent."""

    def behave(self, observation: Observation, joint: Rows) -> None:
        pass

    def update(self, joint: Transition) -> None:
        pass

    def save(self, lane: int, out: np.ndarray) -> None:
        pass


class _Alike(Struct):
    def __init__(self, agents: tuple["_Agent", ...], after: Any) -> None:
        self.agents, self.next = agents, after

    def behave(self, observation: Observation, joint: Rows) -> None:
        for n in range(len(self.agents)):
            self.agents[n].behave(observation, joint)
        self.next.behave(observation, joint)

    def update(self, joint: Transition) -> None:
        for n in range(len(self.agents)):
            self.agents[n].update(joint)
        self.next.update(joint)

    def save(self, lane: int, out: np.ndarray) -> None:
        for n in range(len(self.agents)):
            self.agents[n].save(lane, out)
        self.next.save(lane, out)


class _Agent(Struct):
    """`parts[a]` is its own part of the joint action a, and its features start at `column`."""

    def __init__(self, learner: Any, member: Member, parts: np.ndarray, column: int) -> None:
        self.learner, self.parts, self.column = learner, parts, column
        self.start, self.stop = member.start, member.start + member.space.dimensions
        self.latest, self.earlier = np.ones(member.actions), np.ones(member.actions)
        self.saved = np.zeros((member.actions, learner.features.size))

    def behave(self, observation: Observation, joint: Rows) -> None:
        """Multiply each joint action's probability by that of its own part."""
        probabilities = self.learner.behave(observation[self.start : self.stop])
        for own in range(len(self.latest)):
            self.earlier[own], self.latest[own] = self.latest[own], probabilities[own]
        for action in range(len(self.parts)):
            joint[action] *= self.latest[self.parts[action]]

    def update(self, joint: Transition) -> None:
        action, chose_again = self.parts[joint.action], joint.next_action >= 0
        own = Transition(
            joint.observation[self.start : self.stop],
            action,
            self.earlier[action] if chose_again else self.latest[action],
            joint.reward,
            joint.next_observation[self.start : self.stop],
            joint.terminated,
            joint.first,
            self.parts[joint.next_action] if chose_again else -1,
        )
        self.recall(own.observation)
        self.learner.update(own)

    def recall(self, observation: Observation) -> None:
        pass

    def save(self, lane: int, out: np.ndarray) -> None:
        self.learner.save(lane, self.saved)
        for action in range(len(out)):
            for feature in range(self.saved.shape[1]):
                out[action, self.column + feature] = self.saved[self.parts[action], feature]


class _Early(_Agent):
    """Has to choose its next action before its update, since another agent looks ahead."""

    def recall(self, observation: Observation) -> None:
        """Its `update` counts on having just acted at this observation."""
        self.learner.behave(observation)
