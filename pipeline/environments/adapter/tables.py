"""Whether an environment's transition table `P` can stand in for its `step`."""

import collections
import itertools
import math
from typing import Any

import numpy as np
from gymnasium import Env, spaces

from pipeline.environments.adapter.making import PASSIVE, layers
from pipeline.environments.adapter.probes import play

TABLE_STEPS = 10_000
SURPRISE = 25.0
"""By Chernoff's bound, an honest table's outcome is this far off less than once in 10^10."""


def has_table(inner: Any) -> bool:
    """Whether it offers `P`, and nothing in sight changes the episodes: a wrapper, a subclass's
    own `step`, or Taxi's fickle passenger.
    """
    *wrappers, core = layers(inner)
    owners = [vars(owner) for owner in (core, *type(core).__mro__) if owner is not Env]
    return (
        isinstance(getattr(core, "P", None), dict)
        and hasattr(core, "initial_state_distrib")
        and not getattr(core, "fickle_passenger", False)
        and all(type(wrapper) in PASSIVE for wrapper in wrappers)
        and all(sum(name in owner for owner in owners) == 1 for name in ("reset", "step"))
        and all(
            isinstance(s, spaces.Discrete) and s.start == 0
            for s in (core.observation_space, core.action_space)
        )
    )


def follows_table(core: Any, time_limit: int | None) -> bool:
    """Whether `reset` and `step` give the table's outcomes, about as often as it says.

    Where the state is `s`, as in Gymnasium's own tables, rare states are set and tried too.
    """
    seen: dict[Any, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    probabilities: dict[Any, dict[Any, float]] = {None: dict(enumerate(core.initial_state_distrib))}
    try:
        state, visited = None, 0
        for action, reached, *rest in play(core, TABLE_STEPS, limit=time_limit or 1000):
            if action is None:
                seen[None][reached] += 1
            else:
                seen[state, action][reached, *rest] += 1
            state, visited = reached, visited + 1
        if visited <= TABLE_STEPS:
            return False
        if getattr(core, "s", None) == state:
            for state, action in itertools.product(reachable(core), range(core.action_space.n)):
                core.reset()
                core.s = state
                seen[state, action][tuple(core.step(action)[:4])] += 1
        for state, action in seen.keys() - {None}:
            listed = probabilities[state, action] = collections.defaultdict(float)
            for probability, *outcome in core.P[state][action]:
                listed[*outcome, False] += probability
    except Exception:  # stepped in Python, it will be told what is wrong
        return False
    return all(_plausible(counts, probabilities[key]) for key, counts in seen.items())


def reachable(core: Any) -> set[int]:
    """The states of a table in which an episode can take a step."""
    found = set(waiting := np.flatnonzero(core.initial_state_distrib).tolist())
    while waiting:
        outcomes = itertools.chain(*core.P[waiting.pop()].values())
        new = {
            state for probability, state, _, ends in outcomes if probability > 0 and not ends
        } - found
        found |= new
        waiting += new
    return found


def _plausible(counts: collections.Counter[Any], probabilities: dict[Any, float]) -> bool:
    total = counts.total()
    for outcome, count in counts.items():
        probability = probabilities.get(outcome, 0.0)
        if probability <= 0:
            return False
        rest = total - count
        surprise = count * math.log(count / (total * probability))
        surprise += rest and rest * math.log(rest / (total * max(1 - probability, 1e-300)))
        if surprise > SURPRISE:
            return False
    return True
