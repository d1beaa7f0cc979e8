"""Who is in a team: each agent's learner, what it observes, and how many actions it has."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.learners.base import Recipe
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
    """For the agents whose learners are named among these keys: "agent_1." and so on."""
    count = sum(key.endswith(".name") and bool(AGENT.match(key)) for key in keys)
    return [f"agent_{number}." for number in range(1, count + 1)]


def recipes(team: Recipe) -> list[tuple[Recipe, list[int]]]:
    """Each agent's own, with its columns. Empty where all are copies of one learner."""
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
    """What is shared, under what the agent has of its own."""
    own = {key.removeprefix(prefix): item for key, item in team.items() if key.startswith(prefix)}
    return {key: item for key, item in team.items() if not AGENT.match(key)} | own


def members(team: Recipe, environment: Environment) -> list[Member]:
    """One for each part of the environment's actions."""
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
