"""The members of a team: agents that share one reward, each choosing its own part of the action.

Compiled code can index only a tuple of one type. So neighbours that are alike form a tuple, which
is compiled once, and each such group passes every call on to the `next`.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.features.base import Observation
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.learners.base import Recipe
from pipeline.learners.block import Block, Transition
from pipeline.spaces import Space

AGENT = re.compile(r"agent_\d+")
"""The key of an agent's section. Its parameters are then known as `agent_1.alpha` and so on."""


class Member(NamedTuple):
    learner: Any
    """Its class."""
    recipe: Recipe
    columns: list[int]
    """Where its real parameters lie among the team's."""
    space: Space
    start: int
    """The first dimension of the observation that it sees."""
    actions: int


def prefixes(keys: Iterable[str]) -> list[str]:
    """The prefixes ("agent_1." and so on) of the agents whose learners these keys name."""
    count = sum(key.endswith(".name") and bool(AGENT.match(key)) for key in keys)
    return [f"agent_{number}." for number in range(1, count + 1)]


def recipes(team: Recipe) -> list[tuple[Recipe, list[int]]]:
    """Each agent's recipe, with its columns of the values. Empty if all are copies of one learner."""
    found = []
    for prefix in prefixes(team.classes):
        classes = _seen_by(prefix, team.classes)
        roles = {"name", *classes["name"].parameters()}
        classes = {role: owner for role, owner in classes.items() if role in roles}
        columns = _seen_by(prefix, {name: n for n, name in enumerate(team.names)})
        fixed = _seen_by(prefix, team.fixed) | {"agents": None}
        found.append((Recipe(classes, fixed, list(columns)), list(columns.values())))
    return found


def _seen_by(prefix: str, team: Mapping[str, Any]) -> dict[str, Any]:
    """One agent's entries: those that the team shares, overridden by those with its prefix."""
    own = {key.removeprefix(prefix): item for key, item in team.items() if key.startswith(prefix)}
    return {key: item for key, item in team.items() if not AGENT.match(key)} | own


def members(team: Recipe, environment: Environment) -> list[Member]:
    """The team's members, one for each part of the environment's actions."""
    sizes, space = environment.action_parts, environment.space
    if len(sizes) < 2:
        raise UserError(
            f"`agents` needs an environment whose actions have a part for each agent "
            f"(MultiDiscrete or Tuple); {environment.title} has plain actions"
        )
    own = recipes(team) or [(team, list(range(len(team.names))))] * len(sizes)
    if len(own) != len(sizes):
        raise UserError(
            f"the team has {len(own)} agents, but the actions of {environment.title} have "
            f"{len(sizes)} parts; give agent_1 to agent_{len(sizes)}"
        )
    if team.fixed["agents"] == "own" and space.dimensions % len(sizes):
        raise UserError(
            f"the {space.dimensions} dimensions of an observation cannot be shared equally between "
            f"{len(sizes)} agents; use `agents: all`"
        )
    stride = space.dimensions // len(sizes) if team.fixed["agents"] == "own" else 0
    found = []
    for n, ((recipe, columns), actions) in enumerate(zip(own, sizes, strict=True)):
        seen = space.part(slice(n * stride, (n + 1) * stride)) if stride else space
        found.append(Member(recipe.classes["name"], recipe, columns, seen, n * stride, actions))
    return found


class Agents(Struct):
    """Stands in for one learner in the loops. It saves the weights of a `policies.joint` policy."""

    def __init__(self, members: Sequence[Member], learners: list[Any], block: Block) -> None:
        self.learners, self.joint = learners, block.rows(block.actions)
        self.actions = Constant(block.actions)
        self.looks_ahead = Constant(any(learner.looks_ahead for learner in learners))
        parts = np.unravel_index(np.arange(block.actions), [member.actions for member in members])
        agents, column = [], 0
        for member, learner, own in zip(members, learners, parts, strict=True):
            early = block.online and self.looks_ahead and not learner.looks_ahead
            agents.append((_Early if early else _Agent)(learner, member, own, column))
            column += learner.features.size
        kinds = [(id(m.recipe), m.actions, m.space.low, m.space.high) for m in members]
        self.first: Any = _Nobody()
        for _, alike in itertools.groupby(reversed(range(len(agents))), kinds.__getitem__):
            self.first = _Alike(tuple(agents[n] for n in sorted(alike)), self.first)

    def behave(self, observation: Observation) -> Rows:
        for action in range(self.actions):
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
        self.learner, self.parts, self.column = learner, parts.astype(np.uint32), column
        self.actions, self.joint_actions = Constant(member.actions), Constant(len(parts))
        self.start, self.stop = member.start, member.start + member.space.dimensions
        self.latest, self.earlier = np.ones(member.actions), np.ones(member.actions)
        self.saved = np.zeros((member.actions, learner.features.size))

    def behave(self, observation: Observation, joint: Rows) -> None:
        """Multiply each joint action's probability by that of its own part."""
        probabilities = self.learner.behave(observation[self.start : self.stop])
        for own in range(self.actions):
            self.earlier[own], self.latest[own] = self.latest[own], probabilities[own]
        for action in range(self.joint_actions):
            joint[action] *= self.latest[self.parts[action]]

    def update(self, joint: Transition) -> None:
        action, chose_again = int(self.parts[joint.action]), joint.next_action >= 0
        own = Transition(
            joint.observation[self.start : self.stop],
            action,
            self.earlier[action] if chose_again else self.latest[action],
            joint.reward,
            joint.next_observation[self.start : self.stop],
            joint.terminated,
            joint.first,
            int(self.parts[joint.next_action]) if chose_again else -1,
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
